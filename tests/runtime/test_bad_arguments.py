"""What the public functions cannot take is an `ArgumentError` that names the argument."""

import numpy as np
import pytest


def released():
    view = memoryview(b"1234")
    view.release()
    return view


@pytest.mark.parametrize(
    "make",
    [
        lambda torch: torch.eye(2).to_sparse(),
        lambda torch: torch.zeros(2, dtype=torch.float8_e4m3fn),
        lambda torch: torch.zeros(2, device="meta"),
        lambda torch: [torch.zeros(2, device="meta")],
        lambda torch: [torch.eye(2).to_sparse()],
        lambda torch: torch.Tensor,
        lambda torch: np.float32,
        lambda torch: [np.float32],
        lambda torch: released(),
    ],
)
def test_data_that_cannot_be_read(ops, make):
    data = make(pytest.importorskip("torch"))
    for dtype in (None, "float32"):
        with pytest.raises(ops.ArgumentError, match=r"^data "):
            ops.tensor(data, dtype)
    with pytest.raises(ops.ArgumentError, match=r"^other "):
        ops.Add()([1.0], data)


@pytest.mark.parametrize(
    ("name", "use"),
    [
        ("data", lambda ops: ops.tensor(ops.Tensor)),
        ("other", lambda ops: ops.Add()([1], ops.Tensor)),
        ("adapter", lambda ops: ops.Device.open(3)),
        ("limits", lambda ops: ops.Device.open(limits={"a": 1})),
        ("limits", lambda ops: ops.Device.open(limits=ops.Limits)),
        ("max_bind_groups", lambda ops: ops.Device.open(limits=ops.Limits(max_bind_groups=-1))),
        ("max_buffer_size", lambda ops: ops.Device.open(limits=ops.Limits(max_buffer_size=1e9))),
        ("without", lambda ops: ops.Device.open(without=3)),
        ("without", lambda ops: ops.Device.open(without=[["subgroups"]])),
        ("path", lambda ops: ops.load_tuning(3.5)),
        ("path", lambda ops: ops.load_tuning(1)),
        ("function", lambda ops: ops.record(3, [1.0])),
        ("device", lambda ops: ops.memory_stats(3)),
        ("shape", lambda ops: ops.empty(3.5)),
        ("dtype", lambda ops: ops.tensor([1], 3)),
    ],
)
def test_the_error_names_the_argument(ops, name, use):
    with pytest.raises(ops.ArgumentError, match=f"{name} must"):
        use(ops)


def test_one_feature_needs_no_list(ops):
    assert "shader-f16" not in ops.Device.open(without="shader-f16").info.features


def test_a_host_example_of_the_wrong_dtype_says_what_to_pass(ops):
    weight = ops.tensor([1.0], "float16")

    def function(x):
        return ops.Add()(x, weight)

    with pytest.raises(ops.ArgumentError, match=r"input 0 .* pass a tensor of the wanted dtype"):
        ops.record(function, [1.0])
    assert ops.record(function, ops.tensor([1.0], "float16"))([2.0]).tolist() == [3]


def test_a_size_may_be_a_whole_float(ops):
    assert ops.TensorSpec((4.0, 2)) == ops.TensorSpec((4, 2))
    assert repr(ops.empty((4.0,)).reshape((2.0, -1.0)).shape) == "(2, 2)"
    for size in (4.5, float("inf"), float("nan")):
        with pytest.raises(ops.ArgumentError, match="shape must be a sequence of integers"):
            ops.empty((size,))
