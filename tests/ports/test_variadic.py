"""Ports that are lists of tensors, on a device that binds eight buffers."""

import numpy as np
import pytest

from support.tiny_ops import manifest, refusal


def lists(tensors):
    return [tensor.tolist() for tensor in tensors]


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("count", [1, 2, 7, 8, 20])
def test_any_number_of_inputs(ops, count, dtype):
    arrays = [np.full(((i + 1) % 3, 2), i, dtype) + np.uint8([0, 100]) for i in range(count)]
    tensors = [ops.tensor(array) for array in arrays]
    for given in (tensors, tuple(tensors), arrays, [tensors[0], *arrays[1:]]):
        assert ops.Concat()(given).tolist() == np.concatenate(arrays).tolist()
    assert len(ops.Concat().plan(tensors).passes) == -(-count // 7)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("sizes", [[2], [2, 0], [1, 2, 0] * 7])
def test_any_number_of_outputs(ops, sizes, dtype):
    values = -np.arange(sum(sizes), dtype=dtype)
    x, expected = ops.tensor(values), lists(np.split(values, np.cumsum(sizes)[:-1]))
    for _ in ("cold", "warm"):
        assert lists(ops.Split()(x, sizes)) == lists(ops.Split().run(x, sizes).parts) == expected
        out = [ops.empty([size], dtype) for size in sizes]
        assert ops.Split()(x, sizes, out=out) == out
        assert lists(out) == expected


def test_a_tensor_may_be_given_twice_and_overwritten(ops):
    x, none = ops.tensor([1.0, 2.0]), ops.empty([0])
    assert ops.Concat()([x] * 9).tolist() == [1, 2] * 9
    assert ops.Concat()([none, x, none], out=x).tolist() == [1, 2]


def test_a_warm_call_sorts_out_no_arguments(ops, monkeypatch):
    x = ops.tensor([1.0, 2.0])
    out = [ops.empty([1]), ops.empty([1])]

    def swapped():
        return ops.Concat()(ops.Split()(x, [1, 1], out=out)[::-1]).tolist()

    swapped()
    monkeypatch.setattr(f"{ops.__name__}._runtime.api.calls.Arguments", None)
    assert swapped() == [2, 1]


def test_optional_lists(ops, agree):
    op, x = ops.Extras(), ops.tensor([3])
    for _ in ("cold", "warm"):
        assert (op(x).tolist(), op.run(x).copies) == ([3], None)
        assert op(x, [x, ops.tensor([5])], [True]).tolist() == [2]
        assert lists(op.run(x, outputs=["copies"]).copies) == [[3], [6]]
    inputs = {"x": ((1,), "int32"), "terms": ([(1,), ()], "int32")}
    assert agree("Extras", inputs, outputs={"copies": None}) == "only"
    assert agree("Extras", {"x": inputs["x"]}) == "only"


def test_each_tensor_keeps_to_the_range(ops):
    for bad in ([10], ops.tensor([10])):
        with pytest.raises(ops.ArgumentError, match=r"terms\[1\] holds 10, but values must be"):
            ops.Extras()([1], [[1], bad]).tolist()


def test_a_replay(ops):
    replay = ops.record(lambda x: ops.Concat()(ops.Split()(x, [1] * 10)[::-1]), np.zeros(10))
    assert replay(np.arange(10.0)).tolist() == list(range(10))[::-1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ops, x: ops.Concat()(x), "inputs must be a list of one or more .* got a Tensor"),
        (lambda ops, x: ops.Concat()([]), "inputs must be a list of one or more .* got none"),
        (lambda ops, x: ops.Concat()(None), "inputs is required"),
        (lambda ops, x: ops.Concat()([x, None]), r"inputs\[1\] must be a Tensor"),
        (
            lambda ops, x: ops.Concat()([x, ops.tensor([1])]),
            r"inputs\[1\] must be float32 like inputs\[0\], got int32",
        ),
        (lambda ops, x: ops.Concat()([x, [[1.0]]]), r"\[2\] and \[1, 1\] cannot be joined"),
        (lambda ops, x: ops.Split()(x, [1, 2]), r"sizes \[1, 2\] do not add up to 2"),
        (lambda ops, x: ops.Split()([], []), "cannot compute parts: it has no tensor"),
        (lambda ops, x: ops.Split()(x, [1, 1], out=[x]), "out for parts must have 2 tensors"),
        (lambda ops, x: ops.Split()(x, [1, 1], out=[x, x]), r"parts\[0\] must have shape"),
        (lambda ops, x: ops.Split()(x, [1, 1], out=[ops.empty([1])] * 2), "share memory"),
        (lambda ops, x: ops.Split()(x, [2, 0], out=[x, x.spec]), "must list only tensors"),
        (lambda ops, x: ops.Split()(x, [2], out={"parts[0]": x}), "unknown output"),
    ],
)
def test_bad_lists_are_named(ops, call, message):
    with pytest.raises(ops.ArgumentError, match=message):
        call(ops, ops.tensor([1.0, 2.0]))


@pytest.mark.parametrize(
    ("shapes", "variant"),
    [([(2, 3), (0, 3)], "two"), ([(1,)] * 20, "any"), ([(1, 2), (1, 3)], None), ([()], None)],
)
def test_the_interpreter_agrees(agree, shapes, variant):
    assert agree("Concat", {"inputs": (shapes, "int32")}) == variant
    sizes = ((len(shapes),), "int64", [1] * len(shapes))
    assert agree("Split", {"x": ((20, 2), "float32"), "sizes": sizes}) == (
        "only" if len(shapes) == 20 else None
    )


def test_a_binding_says_which_tensors(tmp_path):
    op = manifest(inputs={"x": {"dtype": "T", "variadic": True}})
    assert "has items if, and only if, its port is variadic" in refusal(tmp_path, op)
