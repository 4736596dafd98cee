"""Hard inputs of the ops that copy, and of those that make tensors."""

import numpy as np
import pytest

import wgpu_ops as ops
from onnx_ops.requests.copies import exact, int64s
from reference.nodes import Node
from reference.sampling import threefry
from support.drawing import Draw

INT64_MAX = 2**63 - 1
WIDTHS = ["uint4", "uint8", "float16", "float32", "int64"]


def run(name, device, *inputs, **attributes):
    return Node(f"ai.onnx.{name}", inputs, attributes).run(device)[0]


@pytest.mark.parametrize(
    ("start", "end", "step", "expected"),
    [
        (-1, INT64_MAX, -1, []),
        (-1, -INT64_MAX - 1, -1, [3, 2, 1]),
        (INT64_MAX, -INT64_MAX - 1, -INT64_MAX - 1, [3]),
        (-INT64_MAX - 1, INT64_MAX, INT64_MAX, [1]),
        (2, 1, 1, []),
    ],
)
def test_slice_clamps_its_ends(start, end, step, expected, device):
    x = ops.tensor([1, 2, 3], device=device)
    assert ops.Slice()(x, [start], [end], [0], [step]).tolist() == expected


def test_expand_plans_for_each_shape(device):
    expand, one = ops.Expand(), ops.tensor([1], device=device)
    assert [expand(one, [count]).tolist() for count in (2, 3)] == [[1, 1], [1, 1, 1]]


@pytest.mark.parametrize(("dtype", "scale"), [("float16", 1), ("float32", 1), ("uint8", 16)])
def test_more_pieces_than_bindings(dtype, scale, minimal_device):
    sizes = [scale * (i % 4) for i in range(20)]
    draw = Draw("ai.onnx.Concat")
    pieces = [draw.data((3, size), dtype) for size in sizes]
    exact(draw, *pieces, axis=1).check(minimal_device)
    whole = np.concatenate(pieces, 1)
    exact(Draw("ai.onnx.Split"), whole, int64s(sizes), axis=1, outputs=20).check(minimal_device)


def test_split_gives_an_empty_piece(device):
    pieces = ops.Split()(ops.tensor([1, 2], device=device), [2, 0])
    assert [piece.tolist() for piece in pieces] == [[1, 2], []]


@pytest.mark.parametrize("dtype", WIDTHS)
@pytest.mark.parametrize(
    ("shape", "perm"),
    [
        ((320, 72), (1, 0)),
        ((263, 67), (1, 0)),
        ((2, 25, 45, 3), (0, 3, 1, 2)),
        ((5, 3, 37, 9, 2), (3, 1, 0, 2, 4)),
        ((3,) * 8, (7, 6, 5, 4, 3, 2, 1, 0)),
    ],
)
def test_transposes_of_several_tiles(shape, perm, dtype, device):
    draw = Draw("ai.onnx.Transpose")
    exact(draw, draw.data(shape, dtype), perm=perm).check(device, "tiled")


@pytest.mark.parametrize(("dtype", "bits"), [("float16", "uint16"), ("float32", "uint32")])
def test_nan_payloads_and_subnormals_move_exactly(dtype, bits, device):
    infinity = np.array(np.inf, dtype).view(bits)
    patterns = np.arange(1, 58, dtype=bits).reshape(19, 3)
    x = (patterns | np.array([infinity, 0, ~infinity ^ 63], bits)).view(dtype)
    rows = int64s(range(18, -1, -1))
    for moved, expected in [
        (run("Transpose", device, x), x.T),
        (run("Gather", device, x, rows), x[::-1]),
        (run("ScatterND", device, x, rows[:, None], x), x[::-1]),
        (run("Pad", device, x, int64s([0, 1, 0, 0]), x[0, 0])[:, 0], x[[0] * 19, 0]),
        (run("ScatterND", device, x, rows[:1, None], x[:1], reduction="mean")[:18], x[:18]),
    ]:
        np.testing.assert_array_equal(moved.view(bits), expected.view(bits))


@pytest.mark.parametrize("shape", [(3, 3), (37, 3)])
def test_a_packed_result_ends_in_zeros(shape, device):
    moved = ops.Transpose()(ops.tensor(np.full(shape, 255, np.uint8), device=device))
    binding = moved.gpu_buffer()
    words = bytes(device.gpu.queue.read_buffer(binding.buffer, binding.offset))
    count = shape[0] * shape[1]
    assert words[: count + -count % 4] == b"\xff" * count + bytes(-count % 4)


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
@pytest.mark.parametrize("size", [1, 3])
def test_pads_longer_than_their_axis(mode, size, device):
    x = np.arange(1, size + 1, dtype=np.int32)
    padded = run("Pad", device, x, int64s([7, 9]), mode=mode)
    np.testing.assert_array_equal(padded, np.pad(x, (7, 9), mode))


def test_padding_what_was_cropped_away(device):
    x, seven = np.ones((2, 2), np.int32), np.int32(7)
    assert run("Pad", device, x, int64s([-3, 0, 2, 0]), seven).tolist() == [[7, 7]]
    assert run("Pad", device, x[:0], int64s([1, 0, 0, 0]), seven).tolist() == [[7, 7]]


@pytest.mark.parametrize("k", [INT64_MAX, 2**32, -(2**32), -INT64_MAX - 1])
def test_a_diagonal_far_outside_the_matrix(k, device):
    x = np.ones((3, 4), np.float32)
    assert run("Trilu", device, x, np.int64(k)).sum() == 12 * (k < 0)
    assert run("Trilu", device, x, np.int64(k), upper=0).sum() == 12 * (k > 0)
    assert run("EyeLike", device, x, k=k).sum() == 0


@pytest.mark.parametrize(
    "bounds", [(0, 3, 1), (0, 2**62 + 1, 2**61), (INT64_MAX, -INT64_MAX, -(2**62) - 1)]
)
def test_range_has_all_64_bits(bounds, device):
    counted = run("Range", device, *map(np.int64, bounds))
    assert (counted.dtype, counted.tolist()) == (np.int64, list(range(*bounds)))


def test_the_reference_for_dropout_gives_threefrys_known_answer():
    assert threefry(np.arange(1), (0, 0)).tolist() == [[0x6B200159, 0x99BA4EFE]]


X = ops.TensorSpec([2, 3, 4])


@pytest.mark.parametrize(
    ("name", "attributes", "inputs", "named"),
    [
        ("Transpose", {"perm": [0, 0, 1]}, [X], "perm"),
        ("Slice", {}, [X, [0], [1, 2]], "ends"),
        ("Slice", {}, [X, [0, 0], [1, 1], [2, -1]], "axes"),
        ("Slice", {}, [X, [0], [1], [0], [0]], "steps"),
        ("Expand", {}, [X, [5, 4]], "shape"),
        ("Tile", {}, [X, [1, -2, 1]], "repeats"),
        ("SpaceToDepth", {"blocksize": 2}, [ops.TensorSpec([1, 1, 3, 4])], "blocksize"),
        ("Concat", {"axis": 3}, [[X, X]], "axis"),
        ("Concat", {"axis": 0}, [[X, ops.TensorSpec([2, 2, 4])]], "inputs"),
        ("Split", {}, [X, [1, 2]], "split"),
        ("Split", {}, [X], "num_outputs"),
        ("Pad", {}, [X, [1, 1]], "pads"),
        ("Pad", {"mode": "edge"}, [X, [-2, 0, 0, 1, 0, 0]], "mode"),
        ("Reshape", {}, [X, [5, -1]], "shape"),
        ("Reshape", {"allowzero": 1}, [X, [0, -1]], "shape"),
        ("Squeeze", {}, [X, [0]], "axes"),
        ("Unsqueeze", {}, [X, [4]], "axes"),
        ("Range", {}, [0, 1, 0], "delta"),
        ("Constant", {"value_int": 1, "value_float": 1.0}, [], "value_int"),
        ("Dropout", {}, [X, 1.0, True], "ratio"),
    ],
)
def test_a_refusal_names_the_argument(name, attributes, inputs, named):
    with pytest.raises(ops.NoVariantError, match=rf"^ai.onnx.{name}: .*\b{named}\b"):
        getattr(ops, name)(**attributes).plan(*inputs, device=ops.DeviceInfo())


@pytest.mark.parametrize(("name", "sizes"), [("Expand", [2**60]), ("Pad", [0, 2**60])])
def test_a_result_past_any_grid_is_refused_for_its_size(name, sizes):
    with pytest.raises(ops.ArgumentError, match=r"output takes \d+ bytes, past the device's"):
        getattr(ops, name)().plan(ops.TensorSpec([1], "float32"), sizes, device=ops.DeviceInfo())
