"""`wgpu-opgen lint`."""

import re
import shutil
from pathlib import Path

import pytest

from wgpu_opgen.audit.shader_limits import broken_limits
from wgpu_opgen.audit.wgsl_layout import Module
from wgpu_opgen.runtime.language.device_info import Limits

MANIFESTS = Path(__file__).parents[2] / "manifests"


@pytest.fixture
def lint(scale, opgen):
    def run(*options):
        result = opgen("lint", scale.write(), "--requests", 1000, *options)
        result.out = result.out.replace(f"{scale.root / 'op' / 'manifest.json'}: ", "")
        result.findings = result.out.splitlines()[:-2]
        return result

    return run


def test_the_seven_missing_combinations_of_the_published_skip(published, opgen):
    result = opgen("lint", published / "norm/com.microsoft.SkipLayerNormalization", "--plan-only")
    assert result.status == 1
    assert re.findall(r"no variant takes (.*) \[no-variant\]", result.out) == [
        "T=float16 with beta and input_skip_bias_sum",
        "T=float16 with bias",
        "T=float16 with bias and input_skip_bias_sum",
        "T=float16 with input_skip_bias_sum",
        "T=float32 with bias",
        "T=float32 with bias and input_skip_bias_sum",
        "T=float32 with input_skip_bias_sum",
    ]
    assert "never wins" not in result.out


def test_the_three_workgroups_of_the_published_mean_variance(published, opgen):
    source = published / "norm/ai.onnx.MeanVarianceNormalization"
    result = opgen("lint", source, "--plan-only", "--requests", 2000)
    assert result.status == 0
    assert re.search(r"only 3 workgroups.*\n    for x: float32\[32, 3, 224, 224\]\n", result.out)


@pytest.mark.parametrize("op", ["Attention", "EmbedLayerNormalization"])
def test_every_variant_of_an_op_with_many_constraints_is_reached_without_examples(
    op, opgen, tmp_path
):
    without_cases = shutil.ignore_patterns("test.json", "bench.json")
    shutil.copytree(MANIFESTS, tmp_path / "manifests", ignore=without_cases)
    result = opgen("lint", tmp_path / f"manifests/com.microsoft.{op}", "--plan-only")
    assert result.out.splitlines()[-2].startswith(f"com.microsoft.{op}: ")
    assert "never-wins" not in result.out


def test_a_sound_op_has_no_findings_and_the_search_repeats(lint):
    result = lint("--strict")
    assert (result.status, result.findings) == (0, [])
    assert lint().out == result.out


def test_a_variant_that_is_always_beaten(scale, lint):
    scale.scalar["priority"] = 30
    result = lint()
    assert result.status == 1
    assert result.findings == [
        "error: variants[vec4]: vec4 never wins: its requests go to scalar [never-wins]",
        "    for input: float32[1000]",
    ]


def test_a_shader_for_each_size_is_reported_unless_the_request_recurs(scale, lint):
    scale.shader = scale.shader.replace("params.count", "{{ limit }}")
    scale.manifest["derive"]["limit"] = "size"
    assert (
        lint()
        .findings[0]
        .endswith(
            "along axis 0 of input need more than 40 shaders; "
            "print a size only if device.exactSizes [many-shaders]"
        )
    )
    scale.manifest["derive"]["limit"] = "size if device.exactSizes else 'params.count'"
    assert lint().findings == []


def test_a_variant_that_accepts_nothing(scale, lint):
    scale.vec4["when"].append("size < 1000")
    assert lint().findings == [
        "warning: variants[vec4]: vec4 never wins: it gave a plan for no request that was tried"
        " [never-wins]"
    ]


def test_a_variant_for_one_size_on_one_kind_of_device_is_found_to_win(scale, lint):
    scale.vec4["when"] = [
        "size == 123456",
        "ranks.x == 3",
        "device.adapterInfo.subgroupMinSize == 128",
    ]
    assert lint("--requests", 3000).findings == []


def test_a_tie_is_a_warning_that_fails_only_if_strict(scale, lint):
    scale.scalar["priority"] = 20
    result = lint()
    assert (result.status, lint("--strict").status) == (0, 1)
    assert "vec4 and scalar both have priority 20" in result.findings[0]


def test_equal_priorities_that_never_meet_are_no_tie(scale, lint):
    scale.scalar |= {"priority": 20, "when": ["size % 4 != 0 or size < 1000"]}
    assert lint().findings == []


def test_a_dtype_with_no_variant_is_an_error_unless_the_op_refuses_it(scale, lint):
    for variant in (scale.vec4, scale.scalar):
        variant["when"].append("dtypes.T == 'f32'")
    assert lint().findings == [
        "error: no variant takes T=float16 with no optional tensor [no-variant]"
    ]
    scale.manifest["when"].append("dtypes.T == 'f32'")
    assert lint().findings == []


def test_a_gap_between_variants(scale, lint):
    scale.scalar["when"] = ["size < 1000"]
    warning, example = lint().findings
    assert warning.endswith("[gap]")
    assert example == "    for input: float32[1001]"


def test_a_grid_past_the_limit(scale, lint):
    scale.scalar["passes"][0]["dispatch"] = {"x": "ceilDiv(count, threads)"}
    result = lint()
    assert result.status == 1
    assert "the grid's x must be an integer from 0 to 65535" in result.findings[0]


def test_a_workgroup_past_the_limit(scale, lint):
    scale.manifest["tunables"]["THREADS"]["default"] = 512
    assert "its workgroup has 512 threads along x, past the limit of 256" in lint().findings[0]


def test_a_template_that_raises(scale, lint):
    scale.shader += "{% if T == 'f16' %}{{ raise_exception('not written yet') }}{% endif %}"
    error, example = lint().findings
    assert "not written yet" in error
    assert example.startswith("    for input: float16[")


def test_a_template_that_raises_for_one_size(scale, lint):
    scale.shader += "{% if count == 4321 %}{{ raise_exception('not this one') }}{% endif %}"
    error, example = lint().findings
    assert "not this one" in error
    assert example in ("    for input: float32[4321]", "    for input: float32[17284]")


def test_a_variant_for_a_limit_that_no_profile_has_is_found_to_win(scale, lint):
    scale.vec4["requires"] = {"limits": {"maxComputeWorkgroupStorageSize": 65536}}
    assert lint().findings == []


def test_workgroup_memory_held_in_structs(scale, lint):
    scale.shader = "struct S { a: f32, b: f32 }\nvar<workgroup> s: array<S, 100000>;\n" + (
        scale.shader.replace("  let i", "  s[0].a = 1.0;\n  let i")
    )
    assert "it takes 800000 bytes of workgroup memory" in lint().findings[0]


def test_a_derive_that_only_a_profile_reads_is_used(scale, lint):
    scale.manifest["derive"] |= {"traffic": "size * 8", "work": "size"}
    step = scale.scalar["passes"][0] | {"profile": {"bytes": "traffic", "more": {"n": ["work"]}}}
    scale.scalar["passes"] = [{"repeat": {"count": 1, "index": "turn"}, "passes": [step]}]
    assert lint().findings == []


def test_unused_names(scale, lint):
    scale.manifest["derive"]["spare"] = "size + 1"
    scale.manifest["tunables"]["SPARE"] = {"default": 1}
    scale.manifest["attributes"]["alpha"] = {"type": "float", "default": 1}
    scale.manifest["bindings"]["extra"] = {"arg": "x"}
    scale.vec4["intermediates"] = [{"id": "partials", "dtype": "float32", "shape": [1]}]
    unbound = [
        "warning: variants[vec4]: no pass binds the intermediate partials [unused]",
        "warning: bindings.extra: no pass lists the binding extra [unused]",
    ]
    assert lint().findings == [
        *unbound,
        "warning: derive.spare: nothing reads the derive spare [unused]",
        "warning: tunables.SPARE: nothing reads the tunable SPARE [unused]",
        "warning: attributes.alpha: nothing reads the attribute alpha [unused]",
    ]
    assert lint("--plan-only").findings == unbound


def test_a_manifest_that_does_not_compile(scale, lint):
    scale.vec4["when"] = ["sise > 0"]
    result = lint()
    assert result.status == 1
    assert "did you mean 'size'?" in result.err


@pytest.mark.parametrize(
    ("wgsl", "broken"),
    [
        ("const N = 16u; const M: u32 = N * 2u; @workgroup_size(N, M) fn main() {}", "512 threads"),
        ("@workgroup_size(max(2, 1), 1, 65) @compute fn main() {}", "65 threads along z"),
        ("const N = 513; var<workgroup> a: array<array<vec4<f32>, N>, 2>; a", "16416 bytes"),
        ("var<workgroup> a: array<vec4<f32>, 1024>; a", None),
        ("var<workgroup> never_used: array<f32, 99999>;", None),
        ("// @workgroup_size(999) fn\n@workgroup_size(unknown(9)) fn main() {}", None),
    ],
)
def test_shader_limits(wgsl, broken):
    found = list(broken_limits(wgsl, Limits()))
    assert [broken in fault for fault in found] == ([True] if broken else [])


@pytest.mark.parametrize(
    ("kind", "size"),
    [
        ("vec3<f32>", 12),
        ("array<vec3f, 2>", 32),
        ("array<vec2h, 0x10u,>", 64),
        ("array<atomic<u32>, 1u << 4u>", 64),
        ("array<array<bool, (N >> 1u)>, max(2, 3)>", 48),
        ("mat3x3<f32>", 48),
        ("mat4x2h", 16),
        ("Padded", 32),
        ("Packed", 16),
        ("Stated", 128),
        ("Nested", 112),
        ("array<Pair, N>", 512),
        ("array<Padded, unknown(3)>", 32),
        ("Endless", 1),
    ],
)
def test_sizes_follow_wgsl_layout_rules(kind, size):
    module = Module("""
        const N = 8u;
        alias Pair = array<Padded, 2>;
        struct Padded { a: f32, b: vec3<f32> }
        struct Packed { a: vec3<f32>, b: f32, }
        struct Stated { @size(N * 3) a: f32, b: f32, @align(64) c: f32 }
        struct Nested { a: f16, b: Pair, c: array<vec2<u32>, 3> }
        struct Endless { a: Endless }
    """)
    assert module.size_of(kind) == size


@pytest.mark.parametrize(("bound", "is_reported"), [("params.count", True), ("4u", False)])
def test_one_workgroup_is_too_few_only_if_it_may_walk_the_tensor(bound, is_reported, scale, lint):
    scale.scalar["passes"][0]["dispatch"] = {"x": 1}
    loop = f"for (var j = 0u; j < {bound}; j++)"
    scale.shader = scale.shader.replace("if (i < params.count)", loop)
    assert ("[few-workgroups]" in lint().out) == is_reported


def test_a_request_with_a_long_list_is_left_out(scale, lint):
    scale.manifest["when"].append("size <= 100000")
    scale.scalar["when"] = ["sum([0 for i in range(size)]) == 0", "size <= 300 or size > 100000"]
    assert "[gap]" not in lint().out
    scale.scalar["when"][1] = "size <= 200"
    assert "[gap]" in lint().out


@pytest.mark.parametrize("sampled", [False, True])
def test_a_sampled_input_does_not_make_a_request_large(sampled, scale, lint):
    scale.manifest["inputs"]["x"]["sampled"] = sampled
    scale.manifest["outputs"]["y"]["shape"] = [1]
    scale.scalar["passes"][0]["dispatch"] = {"x": 1}
    scale.shader = scale.shader.replace("if (i < params.count)", "while (i < params.count)")
    assert ("[few-workgroups]" in lint().out) != sampled


def test_a_comparison_of_a_tiny_number_does_not_stop_the_search(scale, lint):
    scale.vec4["when"].append("size * pow(2, -1070) < 5")
    assert lint("--strict").status == 0
