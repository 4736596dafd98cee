"""The oracle itself, against values worked out from the format's description."""

import json
import math

import pytest

from support import interpreter
from support.interpreter import UNDEFINED, EvaluationError, Refused, evaluate
from support.interpreter.helpers import helpers

SCOPE = {"s": [2, 3, 4], "m": {"a": 1}}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("8 / 4", 2),
        ("-1 / 0", -math.inf),
        ("0 / 0", math.nan),
        ("-7 // 2", -4),
        ("-7 % 2", -1),
        ("2 ** 3 ** 2", 64),
        ("-2 ** 2", 4),
        ("1 + 2 ~ 3 * 4", "312"),
        ("8 / 4 ~ true ~ 1 / 10000000 ~ 0.00001", "2true1e-70.00001"),
        ("3 == 3 == 1", True),
        ("'1' == 1 and m.b == none", True),
        ("[1] == [1]", False),
        ("true in [1]", False),
        ("1 not in m.b", True),
        ("not []", False),
        ("[] or 0 / 0 or 'x'", "x"),
        ("1 if false", UNDEFINED),
        ("m.b.c[3]", UNDEFINED),
        ("nothing is not defined", True),
        ("s[-1] + s[::-1][:2] | length", 6),
        ("dim(s, 4)", 3),
        ("dim([], 0)", None),
        ("max(1, none)", math.nan),
        ("[rows(s, 1), outer(s, 1), inner(s, 1), pow2ceil(5), log2ceil(8)]", [8, 2, 4, 8, 3]),
        ("prefix(s, -1) + suffix(s, 1) + moveAxis(s, 0, -1)", [3, 4, 3, 4, 2]),
        ("matmulShape([5, 1, 2, 3], [6, 3, 4]) + matmulShape(s, [4])", [5, 6, 2, 4, 2, 3]),
        ("axisValue([7, 8], [0, -1], 2, 3, 0)", 8),
        ("isUniqueIntList([-1, 2], -3, 3, 3)", False),
    ],
)
def test_value(text, expected):
    assert repr(evaluate(text, SCOPE)) == repr(expected)


@pytest.mark.parametrize(
    "text",
    [
        "1e3",
        "1 +",
        "1 < 2 < 3",
        "true + 1",
        "'a' ~ m.b",
        "'a' + none",
        "1 or nothing",
        "numel(m.b)",
    ],
)
def test_error(text):
    with pytest.raises(EvaluationError):
        evaluate(text, SCOPE)


def test_the_format_has_32_helpers_beside_our_own():
    ours = {"dtypeBits", "sizesAt", "concatShape", "splitShapes", "broadcastShapes"}
    ours |= {"range", "zip", "enumerate", "all", "any", "sum", "abs", "indexOf", "wordsOf"}
    assert len(helpers().keys() - ours) == 32


def test_plan_and_render(tmp_path):
    variant = {
        "id": "by_{width}",
        "priority": "{width}",
        "when": ["count % {width} == 0"],
        "passes": [
            {
                "shader": "main.wgsl.jinja",
                "derive": {"width": "{width}"},
                "bindings": [{"arg": "bias", "when": ["present.bias"]}, "y"],
                "dispatch": {"threads": "count", "workgroupSize": "width"},
            }
        ],
    }
    files = {
        "manifest.json": {
            "name": "Op",
            "include": [{"file": "shared.json", "with": {"port": "x"}}],
            "inputs": {"x": {"dtype": "T"}, "bias": {"dtype": "T", "optional": True}},
            "outputs": {"y": {"dtype": "T", "shape": ["count"]}},
            "typeConstraints": {"T": ["float16"]},
        },
        "shared.json": {
            "derive": {"count": "numel(shapes.{port})"},
            "variants": [{"cases": [{"width": 2}, {"width": 4}], "variants": [variant]}],
        },
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    (tmp_path / "head.wgsl.jinja").write_text("{{ env.wgsl.resourceDeclarations }}\n")
    (tmp_path / "main.wgsl.jinja").write_text(
        '{% include "head.wgsl.jinja" %}\n'
        "{{ source.width / 2 }} {{ T ~ true }}{{ none }} {{ -5 % 3 }}"
    )
    manifest = interpreter.load(tmp_path)

    plan = interpreter.plan(manifest, {"x": ((4, 65536), "float16")})
    assert (plan.variant, plan.outputs) == ("by_4", {"y": ((262144,), "float16")})
    assert plan.passes[0].dispatch == (65535, 2, 1)
    assert interpreter.render(plan.passes[0], [tmp_path]) == (
        "@group(0) @binding(0) var<storage, read_write> y: array<f16>;\n2.0 f16true -2"
    )
    with pytest.raises(Refused):
        interpreter.plan(manifest, {"x": ((3,), "float16")})
