"""A bool takes a byte, and the ops that make and take masks use it as it is."""

import pickle

import numpy as np
import pytest

import wgpu_ops as ops


def mask_of(*shape):
    return np.random.default_rng(0).random(shape) < 0.7


@pytest.mark.parametrize("count", [0, 1, 7, 4096])
def test_a_bool_tensor_is_a_byte_an_element(count):
    mask = mask_of(count)
    t = ops.tensor(mask)
    assert (t.nbytes, t.tobytes()) == (count, mask.tobytes())
    for same in (t, pickle.loads(pickle.dumps(t)), ops.tensor(mask.tolist(), "bool")):
        assert same.tolist() == mask.tolist()
        np.testing.assert_array_equal(np.asarray(same), mask, strict=True)


def test_a_buffer_of_words_becomes_bools_by_astype():
    words = np.array([1, 0, 0, 1, 1], "uint32")
    buffer = ops.default_device().gpu.create_buffer_with_data(data=words, usage="STORAGE")
    mask = ops.wrap(buffer, [5], "uint32").astype("bool")
    assert mask.tobytes() == bytes(words.tolist())
    assert mask.astype("uint32").tobytes() == words.tobytes()


def test_no_port_for_masks_is_widened():
    ports = {
        f"{op_id} {port.name}"
        for op_id in ops.OPS
        for definition in [ops.load(op_id).definition]
        for port in (*definition.inputs, *definition.outputs)
        if "bool" in (allowed := definition.allowed_dtypes(port))
        if len(allowed) == 1 or "mask" in port.name
        if not (port.packed or getattr(port, "host", False))
    }
    assert ports == set()


@pytest.mark.parametrize("width", [5, 6, 8])
@pytest.mark.parametrize("dtype", ["bool", "int8"])
def test_reductions_read_bytes_at_any_alignment(device, width, dtype):
    values = mask_of(7, width) if dtype == "bool" else np.arange(-20, 7 * width - 20, dtype=dtype)
    values = values.reshape(7, width)
    t = ops.tensor(values, device=device)
    for axis in (0, 1):
        least = ops.ReduceMin(keepdims=0)(t, [axis])
        np.testing.assert_array_equal(np.asarray(least), values.min(axis), strict=True)
    assert ops.NonZero()(t).tolist() == np.array(values.nonzero()).tolist()
