"""Tensors behave as numpy's arrays do."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import wgpu_ops as ops
from support.projects import Project, op, the_error

ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
BITS = ["and_", "or_", "xor"]
LEFT, RIGHT = np.array([[7, -7, 2], [0, 3, -1]]), np.array([2, 3, 2])


def assert_same(tensor, expected):
    """numpy's float64 is float32 here."""
    expected = np.asarray(expected)
    expected = expected.astype(np.float32) if expected.dtype == np.float64 else expected
    assert isinstance(tensor, ops.Tensor)
    if expected.dtype.kind == "f":
        rtol = 1e-3 if expected.dtype == np.float16 else 1e-6
        np.testing.assert_allclose(tensor.numpy(), expected, rtol, strict=True)
    else:
        np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)


@pytest.fixture
def on_gpu(device):
    return lambda array: ops.tensor(array, array.dtype, device=device)


@pytest.mark.parametrize(
    ("dtype", "names"),
    [
        ("float32", ARITHMETIC + COMPARISONS),
        ("int32", [*ARITHMETIC, *COMPARISONS, *BITS, "lshift", "rshift"]),
        ("int8", ["add", "pow", "floordiv", "lt"]),
        ("bool", ["add", "mul", "eq", "lt", "floordiv", "lshift", *BITS]),
    ],
)
def test_binary_operators(on_gpu, dtype, names):
    a, b = LEFT.astype(dtype), RIGHT.astype(dtype)
    for function in (getattr(operator, name) for name in names):
        assert_same(function(on_gpu(a), on_gpu(b)), function(a, b))


def test_unary_operators_and_products(on_gpu):
    a, flags = LEFT.astype(np.float32), LEFT > 0
    for function, array in [
        (operator.neg, a),
        (operator.pos, a),
        (abs, a),
        (operator.neg, LEFT.astype(np.uint8)),
        (operator.invert, flags),
        (abs, flags),
        (lambda x: x @ x.T, flags),
        (operator.invert, LEFT),
        (lambda x: x @ x.T, a),
        (lambda x: x[0].T, a),
    ]:
        assert_same(function(on_gpu(array)), function(array))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("int8", "uint8"),
        ("uint32", "int32"),
        ("bool", "int16"),
        ("int8", "float16"),
        ("int16", "float16"),
        ("float16", "float32"),
        ("int64", "float32"),
    ],
)
def test_two_dtypes_meet_as_in_numpy(on_gpu, left, right):
    a, b = np.abs(LEFT).astype(left), RIGHT.astype(right)
    assert_same(on_gpu(a) + on_gpu(b), a + b)


def test_host_data_on_either_side(on_gpu):
    halves, integers = LEFT.astype(np.float16), LEFT.astype(np.int32)
    for function, array in [
        (lambda x: 0.1 * x - 3, halves),
        (lambda x: 10 - x, integers),
        (lambda x: x * 0.5, integers),
        (lambda x: 1 / (x + 9), integers),
        (lambda x: x + 2**40, LEFT),
        (lambda x: 2 < x, integers),  # noqa: SIM300
        (lambda x: x - np.float32([1, 2, 3]), halves),
        (lambda x: np.float32(2) * x, halves),
    ]:
        assert_same(function(on_gpu(array)), function(array))
    assert_same(on_gpu(halves) + [1, 2, 3], halves + np.float16([1, 2, 3]))  # noqa: RUF005
    with pytest.raises(ops.ArgumentError, match=r"the operand of \+ holds 300"):
        on_gpu(LEFT.astype(np.int8)) + 300


@pytest.mark.parametrize("other", [np.array([123, 300]), np.int64(123), np.uint16([123, 300])])
def test_an_array_of_wider_integers_does_not_wrap_to_the_tensor(on_gpu, other):
    pixels = np.uint8([5, 200])
    assert (on_gpu(pixels) * other).tolist() == (pixels.astype(np.int64) * other).tolist()
    assert (other - on_gpu(pixels)).tolist() == (other - pixels.astype(np.int64)).tolist()


@pytest.mark.parametrize(
    ("dtype", "number"), [("uint8", 256), ("uint32", -1), ("int32", 2**31), ("float16", 1e5)]
)
def test_a_comparison_takes_a_number_that_the_tensor_cannot_hold(on_gpu, dtype, number):
    values = np.array([0, 255], dtype)
    for function in (operator.lt, operator.ne):
        assert function(on_gpu(values), number).tolist() == [function(v, number) for v in (0, 255)]


def test_augmented_assignment_narrows_within_a_kind(on_gpu):
    for array, other in [
        (np.int32([7, -7]), np.array([2**40, 2])),
        (np.float16([7, -7]), np.float32([1e6, 2])),
    ]:
        x = on_gpu(array)
        x //= other
        array //= other
        assert_same(x, array)


def test_membership_and_divmod(on_gpu):
    x = on_gpu(LEFT)
    assert (3 in x, 4 in x, None in x) == (True, False, False)
    for function in (lambda x: divmod(x, 3), lambda x: divmod(9, x + 8)):
        for ours, numpys in zip(function(x), function(LEFT), strict=True):
            assert_same(ours, numpys)
    assert_same(x.astype(float).astype(int) + range(3), LEFT + range(3))


def test_augmented_assignment_is_in_place(on_gpu):
    x = on_gpu(LEFT.astype(np.int32))
    same, flat = x, x.reshape(-1)
    x += RIGHT.astype(np.int8)
    x *= x
    assert x is same
    assert flat.tolist() == ((LEFT + RIGHT) ** 2).ravel().tolist()
    with pytest.raises(ops.ArgumentError, match="/= gives float32, and the tensor is int32"):
        x /= 2
    with pytest.raises(ops.ArgumentError, match="must have shape"):
        x += np.ones((2, 2, 3), np.int32)


def test_assignment_through_an_index_changes_all_or_nothing(on_gpu):
    x = on_gpu(np.float32([1, 2]))
    x[:] += 1
    with pytest.raises(ops.ArgumentError, match="no assignment to an index"):
        x[0] += 1
    with pytest.raises(ops.ArgumentError, match="no assignment to an index"):
        x[:] = 0
    assert x.tolist() == [2, 3]


def test_an_array_on_the_left_stays_on_the_host(on_gpu):
    array = same = np.ones(2, np.float32)
    array += on_gpu(np.float32([1, 2]))
    assert array is same
    assert array.tolist() == [2, 3]


def test_an_upload_waits_for_work_that_a_finalizer_queues_on_its_block(device, monkeypatch):
    pool, held = device._engine.pool, [ops.tensor([1.0, 2.0], device=device)]
    result, reuse = ops.zeros(2, device=device), pool.reuse
    device.synchronize()

    def reuse_after_a_collection(shelf):
        if held:
            ops.Neg()(held.pop(), out=result)
        return reuse(shelf)

    monkeypatch.setattr(pool, "reuse", reuse_after_a_collection)
    assert ops.tensor([7.0, 7.0], device=device).tolist() == [7, 7]
    assert result.tolist() == [-1, -2]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data())
def test_basic_indexing(device, data):
    array = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
    index = data.draw(basic_indices(array.shape, allow_newaxis=True))
    assert_same(ops.tensor(array, device=device)[index], array[index])


@pytest.mark.parametrize(
    "index", [np.s_[::-1], np.s_[-9::-1], np.s_[:, 9:], np.s_[:, :: 2**70], np.s_[:, 2::-2], ()]
)
def test_slices_at_their_edges(on_gpu, index):
    assert_same(on_gpu(LEFT)[index], LEFT[index])


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        (2, IndexError, "index 2 is out of range for axis 0 of size 2"),
        ((0, 0, 0), IndexError, "rank 2 cannot take 3 indices"),
        ((..., ...), IndexError, "one ellipsis"),
        *((bad, ops.ArgumentError, "an index holds") for bad in ([0], 0.5, True, np.s_[::0])),
    ],
)
def test_bad_indices(on_gpu, index, error, message):
    with pytest.raises(error, match=message):
        on_gpu(LEFT)[index]


def test_the_other_methods(on_gpu, device):
    x = on_gpu(np.float32([[1.9, -1.9, 300]]))
    assert x.astype("int32").tolist() == [[1, -1, 300]]
    assert x.astype(np.float32).gpu_buffer().buffer is not x.gpu_buffer().buffer
    assert (len(x), [row.shape for row in x]) == (1, [(3,)])
    assert (x[0, 2].item(), int(x[0, 0]), float(x[0, 2])) == (300.0, 1, 300.0)
    assert ops.zeros(2, "int8", device=device).tolist() == [0, 0]
    assert (x == None, x != "x", {x: 1}[x]) == (False, True, 1)  # noqa: E711
    with pytest.raises(TypeError, match="rank 0 has no length"):
        len(x[0, 0])
    with pytest.raises(ops.ArgumentError, match="one element"):
        x.item()
    with pytest.raises(ops.ArgumentError, match="no op of wgpu_ops serves & on float32"):
        x & x


def test_operators_are_recorded(on_gpu):
    def function(x):
        return ((x.T[1:] * 2 + 1) @ x > 0).astype("float32") - x[0]

    a = LEFT.astype(np.float32)
    function(on_gpu(a))
    recorded = ops.record(function, on_gpu(a))
    assert_same(recorded(on_gpu(-a)), function(-a))


def test_a_package_serves_what_its_manifests_say(tmp_path, build_package):
    own = Project(tmp_path, op(serves={"abs": {}}), build_package).ops
    assert abs(own.tensor([1.0, 2.0])).tolist() == [1.0, 2.0]
    with pytest.raises(own.ArgumentError, match=rf"no op of {own.__name__} serves \+$"):
        own.tensor([1.0]) + 1


def test_an_operator_sets_only_the_ops_attributes(tmp_path):
    assert "unknown attribute 'to'" in the_error(tmp_path, op(serves={"astype": {"to": "$dtype"}}))
