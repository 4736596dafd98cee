"""Helpers that the published format lacks take no name away from its manifests."""

from support.tiny_ops import manifest, write_op

NAMES = ["shapeOutline", "dtypeBits", "sizesAt", "concatShape", "splitShapes", "broadcastShapes"]


def test_a_derive_may_have_the_name_of_one(build_package, tmp_path):
    content = manifest(
        name="Named",
        derive={name: size for size, name in enumerate(NAMES, 1)},
        outputs={"y": {"dtype": "T", "shape": NAMES}},
    )
    write_op(tmp_path, content)
    ops = build_package(tmp_path)
    plan = ops.Named().plan(ops.TensorSpec([1]), device=ops.DeviceInfo())
    assert plan.outputs["y"].spec.shape == (1, 2, 3, 4, 5, 6)
