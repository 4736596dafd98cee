"""Families: one table that defines many ops."""

import json

import pytest
from jsonschema import Draft202012Validator

from support.projects import Project, compiled, op, shaders, strategies, the_error
from support.tiny_ops import manifest, step, variant
from support.type_checks import assert_well_typed
from wgpu_opgen.cli import main

TABLE = "manifests/maps.family.json"
MAP = """\
{{ env.wgsl.resourceDeclarations }}
@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3<u32>) { let v = x[id.x]; y[id.x] = {{ formula }}; }
"""
ROWS = [
    {"name": "Negate", "description": "Changes the sign.", "derive": {"formula": "'-v'"}},
    {
        "name": "Scale",
        "sinceVersion": 3,
        "attributes": {"factor": {"default": 2.5}},
        "typeConstraints": {"T": ["float32"]},
        "tunables": {"LIMIT": {"default": 4}},
        "when": ["attrs.factor > 0"],
        "derive": {"formula": "'v * ' ~ attrs.factor"},
    },
    {
        "name": "Own",
        "use": ["maps"],
        "derive": {"formula": "'v'"},
        "variants": [
            variant("pair", when=["count == 2"], passes=[step(shader="own.wgsl.jinja")]),
        ],
    },
]
FAMILY = {
    "domain": "test",
    "inputs": {"x": {"dtype": "T", "onnx": "input"}},
    "outputs": {"y": {"dtype": "T", "shape": "broadcastShape(shapes.x, [1])"}},
    "args": {"seed": {"kind": "u32", "required": False}},
    "typeConstraints": {"T": ["float32", "float16"]},
    "needs": {"formula": "string"},
    "tunables": {"LIMIT": {"default": 100}},
    "derive": {"count": "numel(shapes.x)"},
    "when": ["count <= tunables.LIMIT"],
    "variants": [variant("each", passes=[step(name="Map", shader="map.wgsl.jinja")])],
    "ops": ROWS,
}
SINGLE = {key: manifest()[key] for key in ("inputs", "typeConstraints")} | {
    "outputs": {"y": {"dtype": "T"}},
    "variants": [variant("single", priority=1, when=["numel(shapes.x) == 1"])],
}
MAPS = (
    {TABLE: FAMILY, "manifests/test.Own/own.wgsl.jinja": "// own {{ formula }}"}
    | shaders(map=MAP)
    | strategies(maps=SINGLE)
)


@pytest.fixture(scope="module")
def maps(tmp_path_factory, build_package):
    return Project(tmp_path_factory.mktemp("maps"), MAPS, build_package)


@pytest.mark.parametrize(
    ("name", "chosen"),
    [
        ("Negate", ["each", "each", "each", None]),
        ("Scale", ["each", "each", None, None]),
        ("Own", ["single", "pair", "each", None]),
    ],
)
def test_rows_agree_with_the_interpreter(maps, name, chosen):
    assert [maps.agreed(name, {"x": (n,)}, args={"seed": 1}) for n in (1, 2, 5, 101)] == chosen


def test_rows_run(maps):
    assert maps.ops.Negate()([1.0, -2.0]).tolist() == [-1.0, 2.0]
    assert maps.ops.Scale(factor=3)(input=[1.0, -2.0]).tolist() == [3.0, -6.0]


def test_a_row_keeps_what_is_its_own(maps):
    assert maps.ops.Negate.__doc__.startswith("Changes the sign.")
    assert maps.plan("Scale", (2,)).passes[0].name == "Scale.Map"
    assert maps.agreed("Scale", {"x": (2,)}, attrs={"factor": -1}) is None
    half = maps.ops.TensorSpec((2,), "float16")
    with pytest.raises(maps.ops.Error, match="float16"):
        maps.ops.Scale().plan(half, device=maps.ops.DeviceInfo(features=["shader-f16"]))


def test_explain_points_into_the_family(maps):
    cause = maps.explain("Scale", (5,)).common_cause()
    assert cause.file.endswith("families/maps.py") and cause.expected == "count <= LIMIT"


def test_the_package_is_well_typed(maps, tmp_path, build_package):
    assert_well_typed(maps.ops)
    assert_well_typed(Project(tmp_path, MAPS, build_package, plan_only=True).ops)


def test_a_shape_that_cannot_be_computed_refuses_the_request(tmp_path, build_package):
    outputs = {"y": {"dtype": "T", "shape": "broadcastShape(shapes.x, [3])"}}
    built = Project(tmp_path, MAPS | {TABLE: FAMILY | {"outputs": outputs}}, build_package)
    assert built.agreed("Negate", {"x": (3,)}) == "each"
    assert built.agreed("Negate", {"x": (2,)}) is None


@pytest.mark.parametrize(
    ("source", "names"),
    [
        (TABLE, ["negate", "own", "scale"]),
        ("manifests/test.Own", ["own"]),
        ("manifests/test.Scale", ["scale"]),
        ("manifests/test.Scale/manifest.json", ["scale"]),
    ],
)
def test_a_source_is_the_table_or_a_rows_folder(tmp_path, source, names):
    files, whole = compiled(tmp_path, MAPS, [source]), compiled(tmp_path, MAPS)
    modules = [name for name in files if name.startswith("tiny/test/") and "_" not in name]
    assert modules == [f"tiny/test/{name}.py" for name in names]
    for name in (*modules, "tiny/families/maps.py", "tiny/families/maps_shaders.py"):
        assert files[name] == whole[name]


def test_a_new_row_changes_no_other_module(tmp_path):
    before = compiled(tmp_path, MAPS)
    row = {"name": "Abs", "derive": {"formula": "'abs(v)'"}}
    after = compiled(tmp_path, MAPS | {TABLE: FAMILY | {"ops": [row, *ROWS]}})
    changed = {name for name in after if name.endswith(".py") and before.get(name) != after[name]}
    assert changed == {"tiny/__init__.py", "tiny/test/__init__.py", "tiny/test/abs.py"}


def test_awkward_names(tmp_path, build_package):
    names = ["Maps", "MapsOp", "MapsOutputs", "Call", "Op", "Tensor", "maps_op_"]
    rows = [{"name": name, "derive": {"formula": "'v'"}} for name in names]
    files = MAPS | {TABLE: FAMILY | {"ops": rows[:-1]}}
    files["manifests/class.family.json"] = FAMILY | {"ops": [rows[-1] | {"name": "Class"}]}
    files["manifests/2 d.family.json"] = FAMILY | {"ops": [rows[-1] | {"name": "Flat"}]}
    built = Project(tmp_path, files, build_package)
    for name in (*names[:-1], "Class", "Flat"):
        assert built.agreed(name, {"x": (2,)}) == "each"
    assert_well_typed(built.ops)


def test_the_printed_schemas_tell_the_kinds_of_file_apart(capsys):
    files = {"manifest": manifest(), "strategy": SINGLE, "family": FAMILY}
    for kind in files:
        assert main(["schema", kind]) == 0
        validator = Draft202012Validator(json.loads(capsys.readouterr().out))
        assert [other for other, file in files.items() if validator.is_valid(file)] == [kind]
    assert not validator.is_valid(FAMILY | {"ops": [{"name": "A", "inputs": {}}]})


def with_rows(*rows):
    return MAPS | {TABLE: FAMILY | {"ops": list(rows)}}


NEGATE = ROWS[0]
ROW = "maps.family.json: ops[Negate]"
MISTAKES = {
    "no rows": (with_rows(), "maps.family.json: ops", ""),
    "not a table": (MAPS | {TABLE: "[]"}, "maps.family.json", "object"),
    "not JSON": (MAPS | {TABLE: "{"}, "maps.family.json: line 1", "not valid JSON"),
    "no name": (with_rows({}), "maps.family.json: ops[0]", "name"),
    "a path for a name": (with_rows({"name": "../A"}), "maps.family.json: ops[0].name", "a name"),
    "ports in a row": (with_rows(NEGATE | {"inputs": {}}), f"{ROW}.inputs", "unknown key"),
    "unmet need": (with_rows({"name": "Negate"}), ROW, "needs formula"),
    "wrong type": (with_rows(NEGATE | {"derive": {"formula": 1}}), ROW, "must be string"),
    "unknown name": (with_rows(NEGATE | {"when": ["cuont > 1"]}), f"{ROW}.when[0]", "count"),
    "row twice": (with_rows(NEGATE, NEGATE), ROW, "also defined by an earlier row"),
    "row and manifest": (MAPS | op("Negate"), ROW, "also defined by test.Negate/manifest.json"),
    "row in two tables": (
        MAPS | {"manifests/more.family.json": FAMILY | {"ops": [NEGATE]}},
        "more.family.json: ops[Negate]",
        "also defined by maps.family.json",
    ),
    "broken for all rows": (
        MAPS | {TABLE: FAMILY | {"when": ["nothing"]}},
        "maps.family.json: when[0]",
        "unknown name",
    ),
    "a strategy's port": (
        MAPS | strategies(maps=SINGLE | {"inputs": {"x": {"dtype": "T"}, "z": {"dtype": "T"}}}),
        "maps.family.json: ops[Own]",
        "needs the port z",
    ),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gives_one_error_with_its_place(tmp_path, mistake):
    files, place, words = MISTAKES[mistake]
    error = the_error(tmp_path, files)
    assert error.startswith(place) and words in error, error
