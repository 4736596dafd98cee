"""Host data as people have it, to the GPU and back."""

import array
import copy
import ctypes
import math
import pickle
import re
import struct
import tracemalloc
import types

import ml_dtypes
import numpy as np
import pytest

from support.probe_ops import DTYPES


def extremes(dtype):
    if dtype == "bool":
        return np.array([True, False, True])
    info = (np.finfo if dtype.startswith("float") else np.iinfo)(dtype)
    return np.array([info.min, info.max, 1], dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("source", ["numpy", "list", "bytes", "buffer"])
def test_every_dtype_survives_an_op(ops, dtype, source):
    values = extremes(dtype)
    data = {
        "numpy": values,
        "list": values.tolist(),
        "bytes": values.tobytes(),
        "buffer": memoryview(values),
    }[source]
    y = ops.Identity()(ops.tensor(data, dtype))
    assert (y.shape, y.dtype) == ((3,), dtype)
    assert y.tolist() == values.tolist()
    assert y.tobytes() == values.tobytes()
    np.testing.assert_array_equal(np.asarray(y), values, strict=True)


@pytest.mark.parametrize("dtype", DTYPES[2:-1])
def test_shaders_see_narrow_integers_widened(ops, dtype):
    values = extremes(dtype)
    for data in (values, memoryview(values), ops.tensor(values.tolist(), dtype)):
        assert ops.ToFloat()(data).tolist() == values.astype("float32").tolist()


BASE = np.arange(24, dtype="float32").reshape(4, 6)


def by_interface(values):
    return types.SimpleNamespace(__array_interface__=values.__array_interface__, owner=values)


def by_dlpack(values):
    native = values.astype(values.dtype.newbyteorder("="), copy=False)
    return types.SimpleNamespace(__dlpack__=native.__dlpack__)


@pytest.mark.parametrize("through", [lambda values: values, memoryview, by_interface, by_dlpack])
@pytest.mark.parametrize(
    "values",
    [
        BASE[::2, 1::3],
        BASE.T,
        BASE[::-1],
        np.broadcast_to(BASE[0], (3, 6)),
        np.frombuffer(BASE.tobytes(), "float32"),
        BASE.astype(">f4"),
        BASE.astype(">f2").T,
        BASE.astype(">i8"),
        BASE.astype(">f8"),
        BASE.astype("uint16"),
        np.array(2.5, "float32"),
        np.zeros((4, 0), "float32"),
    ],
)
def test_any_layout(ops, values, through):
    t = ops.tensor(through(values))
    assert (t.shape, t.tolist()) == (values.shape, values.tolist())


@pytest.mark.parametrize(
    ("data", "dtype", "expected"),
    [
        ([[1.5, 2], [3, 4]], "float32", [[1.5, 2], [3, 4]]),
        (((1, 2), range(2)), "int32", [[1, 2], [0, 1]]),
        ([True, False], "bool", [True, False]),
        (2.5, "float32", 2.5),
        ([[], []], "float32", [[], []]),
        ([np.float16(1), np.float64(2)], "float32", [1, 2]),
        ([np.arange(2), [2, 3]], "int32", [[0, 1], [2, 3]]),
        (np.array([0.5]), "float32", [0.5]),
        (np.array([-7]), "int32", [-7]),
        (np.float32(3), "float32", 3),
        (array.array("f", [1, 2]), "float32", [1, 2]),
        (array.array("d", [1, 2]), "float32", [1, 2]),
        (array.array("q", [1, -2]), "int32", [1, -2]),
        (array.array("h", [1, -2]), "int16", [1, -2]),
        ((ctypes.c_int32.__ctype_be__ * 2)(1, -2), "int32", [1, -2]),
        (b"\x01\xff", "uint8", [1, 255]),
    ],
)
def test_default_dtypes(ops, data, dtype, expected):
    t = ops.tensor(data)
    assert (t.dtype, t.tolist()) == (dtype, expected)


def test_dlpack_before_version_1_and_its_bfloat16(ops):
    x = pytest.importorskip("torch").arange(6.0).reshape(2, 3).bfloat16().T[1:]
    old = types.SimpleNamespace(__dlpack__=lambda stream=None: x.__dlpack__())
    assert ops.tensor(old).tolist() == x.tolist()


def test_an_array_interface_over_bytes(ops):
    def image(**changes):
        interface = {"shape": (2, 2), "typestr": "|u1", "data": bytes(range(5)), "offset": 1}
        return types.SimpleNamespace(__array_interface__=interface | changes)

    assert ops.tensor(image()).tolist() == [[1, 2], [3, 4]]
    for changes, message in [
        ({"offset": 2}, "reaches outside its 5 bytes"),
        ({"strides": (-2, 1)}, "reaches outside"),
        ({"typestr": "<c8"}, "real numbers"),
        ({"mask": b"1"}, "has a mask"),
    ]:
        with pytest.raises(ops.ArgumentError, match=message):
            ops.tensor(image(**changes))


def test_bytes_take_a_shape_and_dtype(ops):
    t = ops.tensor(struct.pack("6e", *range(6)), "float16", shape=(2, -1))
    assert t.tolist() == [[0, 1, 2], [3, 4, 5]]


SOURCES = [list, np.array, lambda values: memoryview(np.array(values))]


@pytest.mark.parametrize("source", SOURCES)
def test_floats_round_as_ieee_says(ops, source):
    values = source([65519.0, 1e-9, -math.inf, math.nan])
    np.testing.assert_array_equal(ops.tensor(values, "float16"), [65504, 0, -math.inf, math.nan])
    largest = float(np.finfo("float32").max)
    values = source([largest * (1 + 2**-26), 0.1, math.inf])
    assert ops.tensor(values).tolist() == [largest, float(np.float32(0.1)), math.inf]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(
    ("value", "dtype"), [(65520.0, "float16"), (-70000, "float16"), (-3.5e38, "float32")]
)
def test_finite_data_never_becomes_infinite(ops, source, value, dtype):
    data, zeros = source([1, value]), ops.empty((2,), dtype)
    replay = ops.record(lambda other: ops.Add()(zeros, other), zeros)
    for use in (
        lambda: ops.tensor(data, dtype),
        lambda: ops.Add()(zeros, data),
        lambda: replay(data),
    ):
        with pytest.raises(ops.ArgumentError, match=re.escape(f"{value}, which is too large for")):
            use()


def test_a_cast_of_a_tensor_never_becomes_infinite(ops):
    with pytest.raises(ops.ArgumentError, match="too large for float16"):
        ops.tensor(ops.tensor([math.inf, 1e5]), "float16")


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("values", [[4000, 4001], [0.1, 1.0]])
def test_a_first_input_is_not_rounded_for_a_weight(ops, source, values):
    add, half, data = ops.Add(), ops.empty((2,), "float16"), source(values)
    replay = ops.record(lambda x: add(x.reshape(2), half), half)
    for use in (lambda x: add(x, half), lambda x: add(x, [0, 0], out=ops.tensor(half)), replay):
        with pytest.raises(ops.ArgumentError, match=r'rounded .* tensor\(data, "float16"\)'):
            use(data)
        np.testing.assert_array_equal(use(source([0.5, math.nan])), [0.5, math.nan])
    rounded = np.float16(values).tolist()
    assert add(ops.tensor(data, "float16"), half).tolist() == rounded
    assert add(half, data).tolist() == rounded
    assert ops.record(lambda weight: add(half, weight), half)(data).tolist() == rounded


@pytest.mark.parametrize(
    ("dtype", "data"),
    [
        ("float16", np.float32([1])),
        ("float32", np.float16([1])),
        ("float32", np.int32([1])),
        ("int32", [1.0]),
    ],
)
def test_a_replay_refuses_the_dtypes_that_a_call_refuses(ops, dtype, data):
    example = ops.empty((1,), dtype)

    def function(x):
        return ops.Histogram()(x) if dtype == "int32" else ops.Add()(example, x)

    for use in (function, ops.record(function, example)):
        with pytest.raises(ops.ArgumentError, match=f"must be {dtype}"):
            use(data)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int16"])
def test_narrow_integers_serve_alike_as_host_data_and_as_tensors(ops, dtype):
    values = extremes(dtype)
    for op in (ops.SaturatedInt(), ops.CheckedInt()):
        for _ in ("cold", "warm"):
            assert op(ops.tensor(values)).tolist() == op(values).tolist() == values.tolist()
    if values.min() < 0:
        with pytest.raises(ops.ArgumentError, match=f"got {dtype}"):
            ops.CheckedUint()(ops.tensor(values))


def test_the_truth_of_a_tensor_is_that_of_its_one_element(ops):
    values = [0.0, [[0]], False, math.nan, [2]]
    assert [bool(ops.tensor(value)) for value in values] == [False, False, False, True, True]
    for ambiguous in ([], [1, 1]):
        with pytest.raises(ops.ArgumentError, match="only a tensor of one element"):
            bool(ops.tensor(ambiguous))


def test_bfloat16_is_read_as_float32(ops):
    values = np.array([[1.5, -3e38], [0, 2]], ml_dtypes.bfloat16).T
    for data in (values, list(values), [list(row) for row in values]):
        t = ops.tensor(data)
        assert (t.dtype, t.tolist()) == ("float32", values.astype("float32").tolist())


def test_masked_elements_are_refused(ops):
    masked = np.ma.array([1.0, 2.0], mask=[False, True])
    for data in (masked, [masked], np.ma.masked):
        with pytest.raises(ops.ArgumentError, match=r"masked elements.*\.filled"):
            ops.tensor(data)
    assert ops.tensor(masked[:1]).tolist() == [1]


@pytest.mark.parametrize(
    "data",
    [
        [[0.0] * 10**5] * 10**5,
        [[[0] * 10**4] * 10**4] * 10**4,
        [np.broadcast_to(np.float32(0), 10**10)],
        [range(10**10)],
        range(10**10),
    ],
)
def test_too_much_data_is_refused_by_its_shape(ops, data):
    tracemalloc.start()
    try:
        for use in (ops.tensor, ops.Identity(), lambda data: ops.record(ops.Identity(), data)):
            with pytest.raises(ops.ArgumentError, match="past the device's binding limit"):
                use(data)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def cyclic():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[1, 2], [3]], {}, "ragged"),
        ([[1, 2], 3], {}, "ragged"),
        ([1, [2]], {}, "ragged"),
        ([[1, 2], np.zeros(3)], {}, "ragged"),
        ([np.zeros(2), [[1], [2]]], {}, "ragged"),
        ([1, np.zeros(1)], {}, "ragged"),
        ([[], [1]], {}, "ragged"),
        (range(10**30), {}, "cannot be read"),
        (cyclic(), {}, "nested more than"),
        (["1"], {}, "real numbers, got str"),
        ([1, None], {}, "real numbers, got NoneType"),
        ("12", {}, "got str"),
        (np.array([1j]), {}, "real numbers"),
        (np.array(["a"]), {}, "real numbers"),
        ([2**31], {}, "holds 2147483648, but int32 values must be from -2147483648 to 2147483647"),
        (np.array([-(2**31) - 1]), {}, "holds -2147483649"),
        (array.array("q", [2**40]), {}, "int32 values"),
        (np.array([2**63], "uint64"), {"dtype": "int64"}, "int64 values"),
        ([-1], {"dtype": "uint8"}, "from 0 to 255"),
        ([1.5], {"dtype": "int32"}, "whole numbers"),
        (np.array([np.nan]), {"dtype": "int32"}, "whole numbers"),
        (np.array([np.inf]), {"dtype": "int32"}, "holds inf"),
        ([10**400], {"dtype": "float32"}, "too large"),
        ([1], {"dtype": "float64"}, "dtype must be one of"),
        (b"12345", {"dtype": "float32"}, "5 bytes"),
        ([1, 2, 3], {"shape": (2, 2)}, r"3 elements cannot take the shape \[2, 2\]"),
    ],
)
def test_bad_data_is_refused(ops, data, options, message):
    with pytest.raises(ops.ArgumentError, match=message):
        ops.tensor(data, **options)


def test_host_inputs_follow_the_other_arguments(ops):
    add, half = ops.Add(), ops.tensor([1, 2], "float16")
    for other in ([1, 2], [1.0, 2.0], np.array([1.0, 2.0]), np.array([1, 2])):
        y = add(other, half)
        assert (y.dtype, y.tolist()) == ("float16", [2, 4])
    assert add([1, 2], np.float16([1, 2])).dtype == "float16"
    assert add([1, 2], [3, 4]).dtype == "float32"
    assert add([1, 2], [3, 4], out=half).tolist() == [4, 6]
    assert ops.Identity()([1, 2]).dtype == "int32"


def test_typed_floats_are_never_converted_unasked(ops):
    with pytest.raises(ops.ArgumentError, match="other must be float16 like x, got float32"):
        ops.Add()(np.float16([1]), np.float32([1]))
    with pytest.raises(ops.ArgumentError, match="x must be int32, got float32"):
        ops.Histogram()([0.5])
    with pytest.raises(ops.ArgumentError, match="other is ragged"):
        ops.Add()([1], [[1], 2])


@pytest.mark.parametrize("convert", [list, np.int64, np.int32, lambda ids: array.array("i", ids)])
def test_host_inputs_keep_to_their_range(ops, convert):
    histogram = ops.Histogram(bins=3)
    assert histogram(convert([0, 2, 2])).tolist() == [1, 0, 2]
    for bad in (-1, 3):
        with pytest.raises(ops.ArgumentError, match=f"x holds {bad}, .* from 0 to 2"):
            histogram(convert([0, bad, 2]))


def test_later_changes_to_host_data_do_not_reach_the_call(ops):
    x = np.ones(4, "float32")
    y = ops.Add()(x, x)
    x[:] = 9
    assert y.tolist() == [2] * 4


def test_large_transfers_span_staging_buffers(ops, fresh_device):
    values = np.random.default_rng(0).integers(0, 0x7C00, 2**25 + 3, "uint16").view("float16")
    t = ops.tensor(values, device=fresh_device)
    assert np.array_equal(np.asarray(t).view("uint16"), values.view("uint16"))


def test_arrays_that_come_back_are_the_callers_own(ops):
    t = ops.tensor([1.0, 2.0])
    first = np.asarray(t)
    first[0] = 9
    ops.tensor([3.0, 4.0]).tolist()
    assert (first.tolist(), t.tolist()) == ([9, 2], [1, 2])
    assert np.asarray(t, dtype="float64").dtype == "float64"
    assert np.from_dlpack(t).tolist() == [1, 2]


def test_a_large_result_is_overwritten_only_when_no_view_of_it_is_left(ops, fresh_device):
    tensors = [ops.tensor(np.full(2**20, n, "float32"), device=fresh_device) for n in range(3)]
    views = [np.asarray(tensors[0])[5:], memoryview(np.asarray(tensors[1]))]
    first = np.asarray(tensors[2]).ctypes.data
    spacer = np.ones(2**20, "float32")
    assert np.asarray(tensors[2]).ctypes.data == first != spacer.ctypes.data
    assert [np.unique(view).tolist() for view in views] == [[0], [1]]


def test_torch(ops):
    torch = pytest.importorskip("torch")
    x = torch.arange(6.0, requires_grad=True).reshape(2, 3).T
    assert torch.equal(torch.from_dlpack(ops.Add()(x, x.double())), 2 * x)
    assert ops.tensor(x.bfloat16()).tolist() == x.tolist()
    assert ops.tensor(x, torch.float16).dtype == "float16"
    assert ops.Histogram()(torch.tensor([3, 3])).tolist() == [0, 0, 0, 2]


def test_reshape_shares_memory(ops):
    t = ops.tensor(BASE)
    view = t.reshape(3, -1)
    assert view.memory is t.memory is not ops.tensor(t).memory
    ops.Add()(t, t, out=t)
    t.destroy()
    assert view.tolist() == (2 * BASE).reshape(3, 8).tolist()
    assert view.reshape(-1).shape == view.reshape([24]).shape == (24,)
    for shape in [(5, -1), (-1, -1), (-2, -12), (2.5, 12)]:
        with pytest.raises(ops.ArgumentError, match="shape"):
            view.reshape(shape)


def test_tensors_copy_and_pickle(ops, fresh_device):
    t = ops.tensor([[1, -2]], "int8", device=fresh_device)
    copies = [copy.deepcopy(t), ops.tensor(t), pickle.loads(pickle.dumps(t))]
    ops.Identity()([[0, 0]], out=t)
    assert [(each.dtype, each.tolist()) for each in copies] == [("int8", [[1, -2]])] * 3
    assert [each.device for each in copies] == [fresh_device, fresh_device, ops.default_device()]
    assert ops.tensor(copies[0], np.float16).tolist() == [[1.0, -2.0]]


def test_repr(ops):
    t = ops.tensor([[1, 2, 3]], "float16")
    assert repr(t) == f"<Tensor float16[1, 3] on {t.device.name}>"
    t.destroy()
    assert repr(t) == "<Tensor float16[1, 3] destroyed>"


@pytest.mark.parametrize("dtype", DTYPES)
def test_bytes_follow_the_byte_order_of_their_dtype(ops, dtype):
    values = extremes(dtype).astype(np.dtype(dtype).newbyteorder(">"))
    assert ops.tensor(values.tobytes(), values.dtype).tolist() == values.tolist()


def test_a_gpu_buffer_cannot_be_big_endian(ops):
    with pytest.raises(ops.ArgumentError, match="little-endian"):
        ops.wrap(ops.empty((1,)).gpu_buffer().buffer, (1,), np.dtype(">f4"))


def test_rounding_ignores_the_error_state_of_numpy(ops):
    with np.errstate(all="raise"):
        assert ops.tensor(np.array([1e-60])).tolist() == [0]
    with np.errstate(all="ignore"), pytest.raises(ops.ArgumentError, match="too large"):
        ops.tensor(np.array([1e300]))


def test_a_spec_takes_the_dtypes_that_a_tensor_takes(ops):
    for dtype in (np.float16, np.dtype("float16")):
        assert ops.TensorSpec((2,), dtype) == ops.TensorSpec((2,), "float16")
