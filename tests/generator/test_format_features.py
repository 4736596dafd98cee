"""Each feature of the format, from a manifest to a result on an adapter."""

import numpy as np
import pytest

from support.feature_ops import FEATURE_OPS, write_feature_op
from support.type_checks import assert_well_typed


@pytest.fixture(scope="module")
def ops(build_package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    return build_package(*(write_feature_op(folder / name, name) for name in FEATURE_OPS))


@pytest.fixture
def put(ops, device):
    return lambda data, dtype=None: ops.tensor(data, dtype, device=device)


def test_the_package_is_well_typed(ops):
    assert_well_typed(ops)


def test_scalar_arguments(ops, put):
    op, x = ops.Args(), put([1.0, 2.0])
    assert op(x, shift=-3, flag=True, mode="plus").tolist() == [0, 2]
    assert op(x, shift=-3, flag=False, mode="minus", scale=0.5).tolist() == [3.5, 4]
    with pytest.raises(ops.ArgumentError, match="mode must be 'plus' or 'minus', got 'times'"):
        op(x, shift=0, flag=True, mode="times")
    with pytest.raises(ops.ArgumentError, match="shift must be an integer from"):
        op(x, shift=2**31, flag=True, mode="plus")


def test_requirements(ops, device, minimal_device):
    marks = [
        ops.Selection()(ops.tensor([[[0.0] * 3]], device=d)).tolist()
        for d in (device, minimal_device)
    ]
    assert marks == [[[[1.0] * 3]], [[[2.0] * 3]]]


def test_a_demoted_variant_wins_only_if_no_other_accepts(ops, put):
    assert [ops.Selection()(put([0.0] * n)).tolist()[0] for n in (3, 2, 1)] == [2, 3, 2]
    assert "demoted demoted\n  x has 2 elements" in str(ops.Selection().explain(put([0.0] * 2)))


def test_the_request_overrides_the_variants_tunables(ops, put):
    op = ops.Selection(tunables={"MARK": 5, "ONLY_HERE": 10})
    assert op(put([0.0, 1.0])).tolist() == [50, 51]


def test_the_storage_buffer_budget(ops, device, minimal_device):
    marks = [ops.Budget()(ops.tensor([0.0], device=d)).tolist() for d in (device, minimal_device)]
    assert marks == [[1], [2]]
    tiny = ops.DeviceInfo(limits=ops.Limits(max_storage_buffers_per_shader_stage=1))
    explanation = str(ops.Budget().explain([0.0], device=tiny))
    assert "expected device.limits.max_storage_buffers_per_shader_stage >= 9" in explanation
    assert "binds 2 storage buffers, and the device allows 1" in explanation


def test_families(ops, put):
    assert list(ops.Families.definition.variants) == ["rank1", "rank2", "r3n1", "r3n2", "r4n3"]
    shapes = [(1,), (1, 1), (1, 1, 1), (1, 1, 2), (1, 1, 1, 3)]
    marks = [np.asarray(ops.Families()(put(np.zeros(shape)))).flat[0] for shape in shapes]
    assert marks == [1, 2, 31, 32, 43]


def test_repeat_groups_zeroed_scratch_and_submit_after(ops, put):
    weights = sum(3 + inner for outer in range(3) for inner in range(outer + 1))
    for _ in range(2):
        assert ops.Repeat()(put([1.0, 2.0])).tolist() == [weights, 2 * weights]
    assert ops.Repeat(times=0)(put([1.0])).tolist() == [0]
    for times, message in ((-1, "a repeat count must be"), (600, "at most 131072 passes")):
        with pytest.raises(ops.PlanError, match=message):
            ops.Repeat(times=times)(put([1.0]))


def test_an_in_place_port(ops, put):
    x = put([1.0, 2.0])
    assert ops.InPlace()(x).tolist() == x.tolist() == [2, 3]


def test_a_pass_is_skipped_where_its_view_aliases(ops, put):
    x = put([1.0, 2.0])
    assert ops.Alias()(x).tolist() == [2, 3]
    assert ops.Alias()(x, out=x).tolist() == [1, 2]


def test_the_caller_gives_shape_and_dtype(ops, put):
    y = ops.Given()(put([5.0]), out=ops.TensorSpec((70_000,), "int32"))
    assert y.tolist() == list(range(5, 70_005))
    with pytest.raises(ops.ArgumentError, match=r"dtype of y .* does not follow .* pass out="):
        ops.Given()(put([5.0]))


def test_the_attribute_to_gives_the_dtype(ops, put):
    results = [ops.Convert(to=code)(put([[1.5, -2.0]])) for code in (10, 3)]
    assert [(y.dtype, y.tolist()) for y in results] == [("float16", [1.5, -2]), ("int8", [1, -2])]
    with pytest.raises(ops.ArgumentError, match=r"to must be 10 \(float16\) or 3 \(int8\), got 1"):
        ops.Convert(to=1)(put([1.0]))


@pytest.mark.parametrize(
    "dtype", ["float32", "float16", "int32", "int16", "int8", "uint32", "uint8", "bool", "int64"]
)
def test_every_dtype_comes_back_whole(dtype, ops, put):
    bounds = (
        np.finfo(dtype) if "float" in dtype else np.iinfo("uint8" if dtype == "bool" else dtype)
    )
    data = np.array([bounds.min, 1, bounds.max]).astype(dtype)
    np.testing.assert_array_equal(np.asarray(ops.Copy()(put(data, dtype))), data, strict=True)


def test_narrowed_and_packed_inputs(ops):
    x, clamped, packed = [1, 0, 0, 0, 0], [2**40, -(2**40), 0, 0, 0], [2, 0, 3, 4, 200]
    y = ops.Narrow()(x, clamped, packed)
    assert (y.dtype, y.tolist()) == ("int64", [2**31 - 4, -(2**31), -3, -4, -200])
    with pytest.raises(ops.ArgumentError, match=r"^x\b"):
        ops.Narrow()([-1, 0, 0, 0, 0], clamped, packed)
    with pytest.raises(ops.ArgumentError, match=r"^bytes\b"):
        ops.Narrow()(x, clamped, [0, 0, 0, 0, 201])


def test_conditional_bindings_and_passes_from_an_include(ops, put):
    op, x = ops.Optional(), put([1.0, 2.0])
    assert [t.tolist() for t in op(x=x)] == [[1, 2], [-1, -2]]
    assert op.run(x=x).doubled is None
    result = op.run([10.0, 20.0], x, outputs=["doubled"])
    assert (result.y.tolist(), result.doubled.tolist()) == ([11, 22], [20, 40])
    with pytest.raises(ops.ArgumentError, match="x is required"):
        op(x)
