"""Inputs whose values guards and shapes read."""

import numpy as np
import pytest

from support.tiny_ops import manifest, refusal


def test_each_set_of_values_has_its_own_plan(ops):
    op, x = ops.Repeat(), ops.tensor([1.0])
    for _ in ("cold", "warm"):
        for shape in ([2], (3,), np.array([2, 3]), np.int32([3, 2]), [], [0, 2], range(1, 3)):
            assert op(x, shape).tolist() == np.ones(shape).tolist()
    shape = [2]
    op(x, shape)
    shape[0] = 4
    assert op(x, shape, out=ops.empty([4])).tolist() == [1] * 4


def test_a_warm_call_sorts_out_no_arguments(ops, monkeypatch):
    x = ops.tensor([1.0])
    calls = [
        lambda: ops.Repeat()(x, [2]),
        lambda: ops.Repeat()(x, np.array([2])),
        lambda: ops.Range()(1, 3),
    ]
    expected = [call().tolist() for call in calls]
    monkeypatch.setattr(f"{ops.__name__}._runtime.api.calls.Arguments", None)
    assert [call().tolist() for call in calls] == expected == [[1, 1], [1, 1], [1, 2]]


def test_values_take_their_dtype_together(ops):
    op = ops.Range()
    assert op(1, 2**63 - 1).tolist() == [1, 2, 3, 4]
    assert op(1, 2.5).tolist() == [1, 2]
    assert op(0, 2.00000001).tolist() == [0, 1]  # As float32, the limit is 2.
    assert op(1, -(2**63)).tolist() == []


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        (lambda ops: ops.tensor([2]), r"must be host data.* Tensor: read it with shape.tolist"),
        (lambda ops: ops.TensorSpec([1], "int64"), "TensorSpec: give the values"),
        (lambda ops: [1.5], "shape must be int64, got float32"),
        (lambda ops: [2**70], "shape holds 1180591620717411303424, but int"),
        (lambda ops: [1000], "shape holds 1000, but values must be from 0 to 999"),
        (lambda ops: [-2], r"shape holds \[-2\].* non-negative"),
        (lambda ops: [1] * 65537, "shape may have at most 65536 values"),
        (lambda ops: None, "shape is required"),
    ],
)
def test_bad_values_are_named(ops, shape, message):
    with pytest.raises(ops.ArgumentError, match=message):
        ops.Repeat()(ops.tensor([1.0]), shape(ops))


def test_explain_shows_the_values(ops):
    text = str(ops.Repeat().explain(ops.TensorSpec([3]), [2, 3]))
    assert "shape: int64[2] = [2, 3]" in text
    assert "passed over pairs\n  shape holds [2, 3]" in text


def test_a_recording_keeps_its_values(ops):
    shape = [2]
    replay = ops.record(lambda x: ops.Repeat()(x, shape), [1.0])
    assert replay([5.0]).tolist() == [5, 5]
    shape[0] = 3
    with pytest.raises(ops.ArgumentError, match="has changed"):
        replay([5.0])


@pytest.mark.parametrize(("sizes", "variant"), [([3, 2], "pairs"), ([2, 3], "any"), ([4], None)])
def test_the_interpreter_agrees(agree, sizes, variant):
    inputs = {"x": ((3,), "float32"), "shape": ((len(sizes),), "int64", sizes)}
    assert agree("Repeat", inputs) == variant
    assert agree("Range", {"start": ((), "float32", [0.5]), "limit": ((), "float32", sizes[:1])})


def test_a_host_input_cannot_be_bound(tmp_path):
    op = manifest(inputs={"x": {"dtype": "T", "host": True}})
    assert "no buffer to bind: pass hostValues.x in a uniform" in refusal(tmp_path, op)
