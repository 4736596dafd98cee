"""Shaders that are written for WebGPU mean the same here."""

import math

import pytest

from support import tiny_ops
from wgpu_opgen.runtime.planning.shader import for_wgpu

MAIN = "@compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3<u32>)"
EACH = "for (var i = 0u; i < 96u; i++)"

# Name: the declarations, and how element `i` of 96 is read and written.
MEMORY = {
    "array": ("var<workgroup> t: array<f32, 96>;", "t[i]"),
    "scalar": ("var<workgroup> t: i32;", "t"),
    "nested": ("var<workgroup> t: array<array<vec3u, 8>, 4>;", "t[i / 24][i / 3 % 8][i % 3]"),
    "matrices": ("var<workgroup> t: array<mat3x2<f32>, 16>;", "t[i / 6][i / 2 % 3][i % 2]"),
    "halves": ("var<workgroup> t: array<vec2h, 48>;", "t[i / 2][i % 2]"),
    "bools": ("var<workgroup> t: array<bool, 96>;", "t[i]"),
    "atomics": ("var<workgroup> t: array<atomic<u32>, 96>;", "&t[i]"),
    "atomics_in_structs": (
        "struct Cell { pad: vec2f, @align(16) counts: array<atomic<i32>, 3>, }\n"
        "struct Grid { @size(32) first: f32, cells: array<Cell, 32> };\n"
        "var<workgroup> t: Grid;",
        "&t.cells[i / 3].counts[i % 3]",
    ),
    "aliases": (
        "var<workgroup> t: Rows;\nalias Rows = array<Row, 12>;\nalias Row = array<vec2<S>, 4>;\n"
        "alias S = Real; alias Real = f32;",
        "t[i / 8][i / 2 % 4][i % 2]",
    ),
    "computed_sizes": (
        "const N = 3;\nvar<workgroup> t: array<array<f32, 1u << 5>, max((N * 4) >> 2, 1),>;",
        "t[i / 32][i % 32]",
    ),
    "overridable_size": ("override n = 96u;\nvar<workgroup> t: array<f32, n>;", "t[i]"),
    "comments": (
        "/* /* nested */ var<workgroup> t: f32; // @uninitialized\n*/ // fn main() {\n"
        "var /* ; */ < workgroup >\n  t : array<f32, /* > */ 96>;\n// @uninitialized",
        "t[i]",
    ),
    "beside_unused": (
        "var<workgroup> t: array<f32, 96>;\nvar<workgroup> spare: array<f32, 99999>;\n"
        "fn never_called() { spare[0] = 1.0; }",
        "t[i]",
    ),
}
# Name: the entry point's head, and the group's number and the test for its first invocation.
ENTRIES = {
    "local_index": (
        "@compute @workgroup_size(7)\nfn main(@builtin(workgroup_id) group: vec3u,\n"
        "  @builtin( local_invocation_index ) thread: u32,)",
        "group.x, thread == 0u",
    ),
    "struct_parameter": (
        "struct Ids { @builtin(workgroup_id) group: vec3u,\n"
        "  @builtin(local_invocation_index) n: u32 }\n"
        "@compute @workgroup_size(256) fn main(ids: Ids)",
        "ids.group.x, ids.n == 0u",
    ),
    "three_axes": (
        "const W = 6;\n@workgroup_size(W >> 1, min(5, W), 2,) @compute\n"
        "fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) id: vec3u)",
        "group.x, all(id == vec3u())",
    ),
    "among_entry_points": (
        "@compute @workgroup_size(64) fn other() {}\n"
        "@compute @workgroup_size(1) fn main(@builtin(workgroup_id) group: vec3u)",
        "group.x, true",
    ),
}
GROUP_OF_32 = (MAIN, "id.x / 32u, id.x % 32u == 0u")


def summing(declarations, element, head, arguments):
    """Each workgroup adds up what it finds in `t`, and leaves ones there for the next."""
    read, write = f"f32({element})", f"{element} = 1;"
    if element.startswith("&"):
        read, write = f"f32(atomicLoad({element}))", f"atomicStore({element}, 1);"
    if "bool" in declarations:
        write = f"{element} = true;"
    return f"""{declarations}
fn run(group: u32, is_first: bool) {{
  if (!is_first) {{ return; }}
  var total = x[group];
  {EACH} {{ total += {read}; }}
  y[group] = total;
  if (group < 1000u) {{ {EACH} {{ {write} }} }}
}}
{head} {{ run({arguments}); }}"""


SHADERS = {
    **{name: summing(*memory, *GROUP_OF_32) for name, memory in MEMORY.items()},
    **{name: summing(*MEMORY["array"], *entry) for name, entry in ENTRIES.items()},
    "falsely_marked": summing(
        "var<workgroup> t: array<f32, 96>;  // @uninitialized", "t[i]", *GROUP_OF_32
    ),
    "elect": """
@compute @workgroup_size(4)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(subgroup_invocation_id) lane: u32) {
  if (lane >= group.x % 4u) {
    if (subgroupElect()) { y[group.x] = x[group.x] + f32(subgroupAdd(lane)); }
  }
}""",
    "width": """
@compute @workgroup_size(128)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(subgroup_size) width: u32) {
  y[group.x] = f32(width);
}""",
    "language_features": """
@compute @workgroup_size(1) fn main(@builtin(workgroup_id) group: vec3u) {
  var pair = vec2(dot4I8Packed(pack4xI8(vec4(1, -2, 3, 4)), 0x02020202u + u32(x[group.x])), 0);
  let pointer = &pair;
  y[group.x] = f32(pointer.x);
}""",
}
REQUIRES = (
    "{% for name in ['packed_4x8_integer_dot_product', 'pointer_composite_access', 'subgroup_id',"
    " 'readonly_and_readwrite_storage_textures'] if device.wgslLanguageFeatures.has(name) %}"
    "requires {{ name }};\n{% endfor %}"
)
SIZED = {
    "printed": "@compute @workgroup_size({{ lanes }}) fn main() {}",
    "suffixed": "const N = {{ lanes }}u;\n" + MAIN + " {}",
    "floored": "const N = {{ lanes | int }};\n" + MAIN + " {}",
    "infinite": "var<workgroup> t: array<f32, {{ endless }}>;\n" + MAIN + " {}",
    "only_tested": "// {{ lanes }}\nconst NaN = {{ 1 if lanes > 32 else 2 }};\n" + MAIN + " {}",
    "computed": "const N = {{ ceilDiv(ranks.x, ranks.x - 1) }};\n" + MAIN + " {}",
}


@pytest.fixture(scope="module")
def package(build_package, tmp_path_factory):
    templates = {
        name: REQUIRES + "{{ env.wgsl.resourceDeclarations }}\n" + shader
        for name, shader in (SHADERS | SIZED).items()
    }
    manifest = tiny_ops.manifest(
        derive={
            "lanes": "min(256, device.adapterInfo.subgroupMaxSize)",
            "endless": "ranks.x / (ranks.x - 1)",
        },
        variants=[
            tiny_ops.variant(name, passes=[tiny_ops.step(shader=f"{name}.wgsl.jinja")])
            for name in templates
        ],
    )
    files = {f"{name}.wgsl.jinja": text for name, text in templates.items()}
    return build_package(
        tiny_ops.write_op(tmp_path_factory.mktemp("webgpu"), manifest, files=files)
    )


@pytest.fixture(scope="module")
def run(package):
    device = package.Device.open(poison=True)

    def run(variant, count=8):
        zeros = package.tensor([0.0] * count, device=device)
        return package.Tiny(variant=variant)(zeros).tolist()

    run.info = device.info
    return run


@pytest.mark.parametrize("variant", [*MEMORY, *ENTRIES])
def test_workgroup_memory_starts_at_zero(run, variant):
    assert run(variant, 200) == [0.0] * 200


def test_a_poisoning_device_shows_an_untrue_mark(run):
    assert all(map(math.isnan, run("falsely_marked")))


def test_a_marked_variable_costs_nothing():
    assert for_wgpu(SHADERS["falsely_marked"]) == SHADERS["falsely_marked"]


def test_the_lowest_active_invocation_is_elected(run):
    # Inside the second `if`, the sum is over the elected invocation alone.
    assert run("elect") == [0, 1, 2, 3] * 2


def test_the_reported_subgroup_sizes_hold_the_real_one(run):
    adapter, (width,) = run.info.adapter_info, run("width", 1)
    assert adapter.subgroup_min_size <= width <= adapter.subgroup_max_size
    if adapter.is_fallback_adapter:
        assert adapter.subgroup_min_size == adapter.subgroup_max_size


def test_the_reported_language_features_work(run):
    assert "packed_4x8_integer_dot_product" in run.info.wgsl_language_features
    assert run("language_features", 1) == [12]


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ("printed", r"`@compute @workgroup_size\(NaN\) .*` needs a finite number; lanes is nan"),
        ("suffixed", "`const N = NaNu;` needs a finite number; lanes is nan"),
        ("floored", "needs a finite number; lanes is nan"),
        ("infinite", "needs a finite number; endless is inf"),
    ],
)
def test_no_plan_has_a_size_that_is_not_finite(package, variant, message):
    with pytest.raises(package.PlanError, match=f"variant {variant}, pass main: .*{message}"):
        package.Tiny(variant=variant).plan(package.TensorSpec((4,)), device=package.DeviceInfo())


def test_a_size_that_the_template_computes_is_checked_too(package, run):
    with pytest.raises(package.PlanError, match="`const N = Infinity;` needs a finite number"):
        run("computed")


def test_a_template_may_test_nan(package):
    op = package.Tiny(variant="only_tested")
    plan = op.plan(package.TensorSpec((4,)), device=package.DeviceInfo())
    assert "const NaN = 2;" in plan.passes[0].wgsl
