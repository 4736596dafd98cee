"""JSON has one kind of number, so a manifest may write any 4 as 4.0."""

import json

import pytest

from support.tiny_ops import manifest, step, variant, write_op

TEMPLATE = """{{ env.wgsl.resourceDeclarations }}
const SIZES = array({{ attrs.axis }}, {{ attrs.count }}, {{ attrs.mode }}, {{ attrs.pads[1] }},
  {{ attrs.scale }}, {{ four }}, {{ listed[0] }}, {{ tunables.LANES }}, {{ own }}, {{ stamped }},
  {{ tunables.LANES * four }}, {{ shapes.x[attrs.axis] }}, {{ listed[attrs.mode] }});
{% for i in range(four) %}// {{ i }} {{ listed }}
{% endfor %}"""
PASS = step(
    derive={"own": 3, "stamped": "{n}"},
    bindings=[
        {"arg": "x", "length": 4},
        "y",
        "partial",
        {"name": "params", "struct": [{"name": "n", "type": "u32", "value": 7}]},
    ],
    dispatch={"threads": 130, "workgroupSize": 64},
    subgroupCollectivesWidth=32,
)
VARIANT = variant(
    "of{n}",
    priority=2,
    intermediates=[{"id": "partial", "dtype": "float32", "shape": [2, "four"]}],
    passes=[{"repeat": {"count": 2, "index": "i"}, "passes": [PASS]}],
)
MANIFEST = manifest(
    sinceVersion=13,
    inputs={"x": {"dtype": "T", "rank": 1}},
    outputs={"y": {"dtype": "T", "shape": [4, "four", "tunables.LANES"]}},
    attributes={
        "axis": {"default": -1},
        "count": {"type": "int", "default": 4},
        "mode": {"default": 1},
        "pads": {"type": "ints", "default": [0, 2]},
        "scale": {"default": 2},
    },
    attributeConstraints={"mode": {"values": [0, 1]}},
    tunables={"LANES": {"default": 64}},
    derive={"four": 4, "listed": [5, 6]},
    requires={"limits": {"maxBindGroups": 1}},
    variants=[{"cases": [{"n": 8}], "variants": [VARIANT]}],
)


@pytest.fixture(scope="module")
def packages(build_package, tmp_path_factory):
    text = json.dumps(MANIFEST)
    return [
        build_package(
            write_op(tmp_path_factory.mktemp("whole"), json.loads(text, parse_int=kind), TEMPLATE)
        )
        for kind in (int, float)
    ]


@pytest.mark.parametrize("settings", [{}, {"count": 5.0, "tunables": {"LANES": 32.0}}])
def test_the_plan_is_the_same(packages, settings):
    def planned(package):
        op = package.Tiny(**settings)
        plan = op.plan(package.TensorSpec((8,)), device=package.DeviceInfo())
        passes = [(each.dispatch, each.wgsl, each.bindings[3].data) for each in plan.passes]
        return plan.variant, plan.outputs["y"].shape, plan.scratch[0].nbytes, passes, op.axis

    whole, written_as_floats = map(planned, packages)
    assert repr(written_as_floats) == repr(whole)


def test_a_tunable_with_a_decimal_point_still_takes_fractions(packages):
    assert "0.5" in repr(packages[1].Tiny(tunables={"LANES": 0.5}))
