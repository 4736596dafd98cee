"""Random expressions have the same value, or the same failure, compiled as interpreted."""

import importlib
import math
import random

import pytest

from support import interpreter
from support.tiny_ops import manifest, step, variant, write_op
from support.type_checks import assert_well_typed

NUMBERS = ["0", "1", "2", "3", "4", "7", "0.5", "2.25", "65535", "attrs.count", "attrs.ratio"]
NUMBERS += ["ranks.x", "numel(shapes.x)", "tunables.TILE", "device.limits.maxBindGroups"]
LEAVES = {
    "number": NUMBERS,
    "bool": ["true", "false", "present.extra", "device.features.has('shader-f16')"],
    "string": ["'a'", "''", "'4'", "'f16'", "dtypes.T", "tensorDtypes.x", "attrs.mode"],
    "list": ["shapes.x", "[]", "[1, 2]", "attrs.axes", "[3, 1, 4]"],
    "odd": ["none", "ranks.extra", "shapes.extra", "attrs.unset", "attrs.anything"],
}
FORMS = {
    "number": [
        *(f"({{number}} {op} {{number}})" for op in ("+", "-", "*", "%")),
        *(f"{{number}} {op} {{number}}" for op in ("+", "-", "*", "%")),
        # Adding 0 turns JavaScript's negative zero, which Python's ints lack, into zero.
        *(
            "{number} / ({number} + 0)",
            "{number} // ({number} + 0)",
            "{number} / 4",
            "{number} // 2",
        ),
        "ceilDiv({number}, {number} + 0)",
        *(f"{name}({{number}})" for name in ("ceil", "floor", "pow2ceil", "log2ceil", "-")),
        *(f"{name}({{number}}, {{number}})" for name in ("min", "max")),
        *(f"{name}({{list}}, floor(ranks.x - 2))" for name in ("dim", "rows", "outer", "inner")),
        *("({number}) ** 2", "pow({number}, 3)", "numel({list})", "({list} | length)"),
        *("({list})[1]", "({list})[-1]", "dtypeBytes(dtypes.T)"),
        "({number} if {any} else {number})",
        "({number} or {number})",
        "({number} and {number})",
        "pick([[{bool}, {number}], [{any}, {number}]], {number})",
        "axisValue({list}, attrs.axes, 1, 3, {number})",
    ],
    "bool": [
        *(f"{{number}} {op} {{number}}" for op in ("<", "<=", ">", ">=", "==", "!=")),
        *("({any}) == ({any})", "({any}) != ({any})", "(not ({any}))", "({number}) % 4 == 0"),
        *("({bool} and {bool})", "({bool} or {bool})", "{bool} and {bool} or {bool}"),
        *("({number} in {list})", "({string} not in {string})", "({any}) is defined"),
        *("(false if {bool} else {bool})", "({bool} if {bool} else false)"),
        *("sameShape({list}, {list})", "broadcastable({list}, {list})", "f16Ok({string})"),
        *("hasAxis({list}, 1, 3)", "isUniqueIntList({list}, 0, 4)", "has(attrs, {string})"),
    ],
    "string": ["({string} ~ {number})", "({string} + {string})", "({bool}) ~ {string}"],
    "list": [
        *("({list} + {list})", "[{number}, {number}]", "({list} | reverse)", "({list})[1:]"),
        *("prefix({list}, ranks.x - 1)", "suffix({list}, 1)", "fill({number}, ranks.x)"),
        *("broadcastShape(shapes.x, {list})", "reversedAxes(ranks.x)", "moveAxis({list}, 0, -1)"),
        *("permuteShape({list}, [1, 0])", "matmulShape(shapes.x, {list})"),
    ],
    "odd": ["({any} if {any})", "({any} or {any})", "({any} and {any})", "({any}) + ({any})"],
}
ATTRIBUTES = {
    "count": {"type": "int", "default": 2},
    "ratio": {"default": 0.5},
    "mode": {"default": "mode"},
    "axes": {"default": [0, -1]},
    "unset": {},
    "anything": {},
}


def expression(rng, kind, depth, in_helper=False):
    """Mostly well-typed. The format does not say what helpers make of the wrong type."""
    if kind == "any" or (rng.random() < 0.08 and not in_helper):
        kind = rng.choice(list(LEAVES))
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(LEAVES[kind])
    form = rng.choice(FORMS[kind])

    class Parts(dict):
        def __missing__(self, part):
            return expression(rng, part, depth - 1, in_helper or form[0].isalpha() or "|" in form)

    return form.format_map(Parts())


def comparable(value, null):
    if isinstance(value, tuple | list):
        return [comparable(item, null) for item in value]
    if isinstance(value, bool | str):
        return repr(value)
    if isinstance(value, int | float):
        return "NaN" if math.isnan(value) else float(value)
    return "none" if value is null else "undefined"


@pytest.mark.parametrize("seed", range(2))
def test_random_expressions(seed, tmp_path, build_package):
    rng = random.Random(seed)
    texts = [expression(rng, "any", rng.randint(1, 4)) for _ in range(500)]
    source = manifest(
        inputs={"x": {"dtype": "T"}, "extra": {"dtype": "T", "optional": True}},
        attributes=ATTRIBUTES,
        tunables={"TILE": {"default": 16}},
        variants=[
            variant(f"v{i}", passes=[step(derive={"value": text}, dispatch={"x": 1})])
            for i, text in enumerate(texts)
        ],
    )
    package = build_package(write_op(tmp_path, source), plan_only=True)
    null = importlib.import_module(f"{package.__name__}._runtime.language.values").NULL
    loaded = interpreter.load(tmp_path / "manifest.json")
    evaluated = 0
    for shape, anything in (((), "4"), ((0, 5), [1, 2]), ((2, 3, 4), -2.5), ((3, 1), True)):
        attrs = {
            "count": rng.randint(-3, 3),
            "ratio": rng.choice([0, -1.5, 8]),
            "anything": anything,
        }
        inputs = {"x": (shape, "float32")} | (
            {"extra": (shape, "float32")} if shape == (3, 1) else {}
        )
        specs = {name: package.TensorSpec(*spec) for name, spec in inputs.items()}
        for index, text in enumerate(texts):
            try:
                plan = interpreter.plan(loaded, inputs, attrs=attrs, variant=f"v{index}")
                expected = comparable(plan.passes[0].context["value"], None)
                evaluated += 1
            except interpreter.Refused:
                expected = "fails"
            try:
                op = package.Tiny(**attrs, variant=f"v{index}")
                plan = op.plan(**specs, device=package.DeviceInfo())
                found = comparable(plan.passes[0].shader.values["value"], null)
            except package.PlanError:
                found = "fails"
            assert found == expected, (text, inputs, attrs)
    assert evaluated > 2 * len(texts)
    assert_well_typed(package)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-7 % ranks.x", -1),
        ("7 // -ranks.x", -4),
        ("ranks.x / 0 > 1000", True),
        ("'n' ~ 8 / ranks.x", "n4"),
        ("1 + ranks.x ~ 'px'", "3px"),
        ("ranks.x == 2 == 1", True),
        ("2 ** ranks.x ** 3", 64),
        ("-ranks.x ** 2", 4),
        ("not prefix(shapes.x, 0)", False),
        ("(ranks.x - 2) / 0 or 'NaN is false'", "NaN is false"),
        ("shapes.x == shapes.y", False),
        ("shapes.x == shapes.x", True),
        ("dim(shapes.x, 2)", 3),
        ("'' ~ ranks.x / 20000000", "1e-7"),
        ("'' ~ ranks.x / 200000", "0.00001"),
        ("'' ~ ranks.x * 170141173319264429905852091742258462720", "3.4028234663852886e+38"),
        ("ranks.x is defined if true else 0", True),
    ],
)
def test_where_javascript_differs_from_python(text, value, tmp_path, build_package):
    source = manifest(variants=[variant(passes=[step(derive={"value": text})])])
    package = build_package(write_op(tmp_path, source), plan_only=True)
    plan = package.Tiny().plan(package.TensorSpec((3, 5)), device=package.DeviceInfo())
    assert repr(plan.passes[0].shader.values["value"]) == repr(value)
