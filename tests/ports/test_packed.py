"""8-bit and 4-bit tensors, the ports that bind them as they are, and those that widen them."""

import copy
import pickle

import ml_dtypes
import numpy as np
import pytest

from support.port_ops import PACKED, STRATEGIES
from support.tiny_ops import manifest, refusal
from support.type_checks import assert_well_typed

each_dtype = pytest.mark.parametrize("dtype", PACKED)


def sample(dtype, count):
    bounds = ml_dtypes.iinfo(dtype)
    values = np.random.default_rng(count).integers(bounds.min, bounds.max + 1, count)
    values[:2] = [bounds.min, bounds.max][:count]
    return values.astype(dtype.replace("4", "8"))


def test_the_package_is_well_typed(ops):
    assert_well_typed(ops)


@each_dtype
@pytest.mark.parametrize("count", [0, 1, 7, 8, 4099])
def test_packed_data_comes_back_whole(ops, dtype, count):
    values = sample(dtype, count)
    t = ops.tensor(values, dtype)
    assert t.nbytes == len(t.tobytes()) == -(-count * int(dtype[-1]) // 8)
    for same in (
        t,
        copy.copy(t),
        pickle.loads(pickle.dumps(t)),
        ops.tensor(values.tolist(), dtype),
        ops.tensor(values.astype(dtype)),
        ops.tensor(t.tobytes(), dtype, shape=[count]),
        ops.CopyWords()(t),
    ):
        assert (same.dtype, same.tolist()) == (dtype, values.tolist())
        np.testing.assert_array_equal(np.asarray(same), values, strict=True)
    assert ops.tensor(t, "float32").tolist() == ops.Dequantize()(t).tolist() == values.tolist()


def test_the_low_half_of_a_byte_comes_first(ops):
    assert ops.tensor(b"\x21\x8f", "uint4").tolist() == [1, 2, 15, 8]
    assert ops.tensor(b"\x21\x8f", "int4").tolist() == [1, 2, -1, -8]
    assert ops.tensor(b"\x21\x8f", "int4", shape=[3]).tobytes() == b"\x21\x0f"
    with pytest.raises(ops.ArgumentError, match="4 elements cannot take the shape"):
        ops.tensor(b"\x21\x8f", "int4", shape=[2])
    with pytest.raises(ops.ArgumentError, match="holds 8, but int4 values must be from -8 to 7"):
        ops.tensor([8], "int4")


def test_a_large_weight_takes_its_own_size(ops):
    device, values = ops.Device.open(), sample("uint8", 2**22 + 1)
    t = ops.tensor(values, device=device)
    assert ops.memory_stats(device).tensor_bytes <= len(values) * 9 // 8
    assert np.array_equal(np.asarray(t), values)


@each_dtype
def test_a_packed_port_converts_nothing(ops, dtype, passes_of, agree):
    t = ops.tensor(sample(dtype, 9), dtype)
    for name in ("Dequantize", "CopyWords"):
        op = getattr(ops, name)()
        assert len(passes_of(op, t)) == 1
        assert "widened" not in str(op.explain(t))
        assert agree(name, {"x": ((9,), dtype)}) == "only"


def test_a_packed_port_takes_wide_dtypes_as_they_are(ops):
    assert ops.Dequantize()(ops.tensor([-70000, 3])).tolist() == [-70000, 3]


@each_dtype
def test_other_ports_see_a_word_for_each_element(ops, dtype):
    values = sample(dtype, 11)
    x, total = ops.tensor(values, dtype), ops.empty([11], dtype)
    y, _ = ops.Widened()(x, total)
    assert y.tobytes() == ops.tensor(np.trunc(values / 2), dtype).tobytes()
    assert total.tolist() == values.tolist()
    assert "x is widened on each call, to 44 bytes" in str(ops.Widened().explain(x, total))


def test_the_bytes_of_bfloat16_load_as_float32(ops):
    values = np.array([[1.5, -3e38], [np.inf, 2e-38]], ml_dtypes.bfloat16)
    for dtype in ("bfloat16", ml_dtypes.bfloat16):
        t = ops.tensor(values.tobytes(), dtype, shape=(2, 2))
        assert (t.dtype, t.tolist()) == ("float32", values.astype("float32").tolist())
    with pytest.raises(ops.ArgumentError, match="3 bytes, which is no whole number of bfloat16"):
        ops.tensor(bytes(3), "bfloat16")


def test_an_op_and_its_strategy_agree_on_the_layout(tmp_path):
    op = manifest(use=["words"], typeConstraints={"T": PACKED})
    del op["variants"]
    files = {"strategies/words.json": STRATEGIES["words"], "strategies/words.wgsl.jinja": ""}
    assert "words.json needs a packed input here" in refusal(tmp_path, op, files=files)
