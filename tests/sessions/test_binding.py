"""Outputs that go to the caller's tensors, through onnxruntime's io_binding."""

import numpy as np
import onnx.parser
import pytest

import wgpu_ops as ops
from wgpu_models import FeedError, InferenceSession, RunError
from wgpu_models.sessions import folding


def session_of(text, device, opset=20):
    header = f'<ir_version: 10, opset_import: ["": {opset}]> test'
    source = onnx.parser.parse_model(header + text).SerializeToString()
    return InferenceSession(source, device=device)


def bound(session, inputs, outputs):
    binding = session.io_binding()
    for name, given in inputs.items():
        is_tensor = isinstance(given, ops.Tensor)
        (binding.bind_ortvalue_input if is_tensor else binding.bind_cpu_input)(name, given)
    for name, target in outputs.items():
        binding.bind_output(name) if target is None else binding.bind_ortvalue_output(name, target)
    return binding


@pytest.mark.parametrize(
    ("body", "second"),
    [
        ("next = Add(state, x) y = Neg(next)", [-5, -6]),
        ("next = Add(state, x) y = Neg(state)", [-3, -4]),
        ("next = Add(state, x) y = Identity(state)", [3, 4]),
        ("sum = Add(state, x) next = Identity(sum) y = Neg(sum)", [-5, -6]),
        ("y = Neg(x) next = Sub(state, y)", [-2, -2]),
    ],
    ids=["read after", "old value read", "old value returned", "passed on", "last"],
)
def test_a_state_that_is_bound_both_ways_is_carried(body, second, device):
    ports = "(float[2] state, float[2] x) => (float[2] next, float[2] y)"
    session, state = (
        session_of(f"{ports} {{{body}}}", device),
        ops.tensor([1.0, 2.0], device=device),
    )
    binding = bound(session, {"state": state, "x": np.float32([2, 2])}, {"y": None, "next": state})
    for _ in range(2):
        session.run_with_iobinding(binding)
    assert binding.get_outputs()[1] is state
    assert [each.tolist() for each in binding.copy_outputs_to_cpu()] == [second, [5, 6]]


def test_two_states_may_swap(device):
    text = "(float[1] a, float[1] b) => (float[1] c, float[1] d) {c = Identity(b) d = Identity(a)}"
    session = session_of(text, device)
    a, b = (ops.tensor([n], device=device) for n in (1.0, 2.0))
    session.run_with_iobinding(bound(session, {"a": a, "b": b}, {"c": a, "d": b}))
    assert (a.item(), b.item()) == (2, 1)


def test_one_tensor_may_be_two_inputs_and_an_output(device):
    text = "(float[1] a, float[1] b) => (float[1] c, float[1] d) {c = Neg(a) d = Add(b, c)}"
    session, x = session_of(text, device), ops.tensor([3.0], device=device)
    session.run_with_iobinding(binding := bound(session, {"a": x, "b": x}, {"c": x, "d": None}))
    assert [each.item() for each in binding.get_outputs()] == [-3, 0]


def test_a_cache_is_not_copied(device):
    text = """(float[1, 4, 1] past, float[1, 1, 1] x, int64[1] at) => (
        float[1, 4, 1] present, int64[3] size
    ) {
        present = TensorScatter(past, x, at)
        size = Shape(past)
    }"""
    session, cache = session_of(text, device, 24), ops.zeros((1, 4, 1), device=device)
    at = np.array([0])
    binding = bound(session, {"past": cache, "x": [[[7]]], "at": at}, {"present": cache})
    for at[0] in (1, 3):
        with ops.profile() as profile:
            session.run_with_iobinding(binding)
    assert cache.reshape(4).tolist() == [0, 7, 0, 7]
    assert not [each.name for each in profile.passes if "copy" in each.name.lower()]


def test_a_shape_that_the_host_computes_goes_to_its_tensor(device):
    session = session_of("(float[n] x) => (int64[1] y) {y = Shape(x)}", device)
    y = ops.zeros(1, "int64", device=device)
    session.run_with_iobinding(bound(session, {"x": [1, 2, 3]}, {"y": y}))
    assert y.tolist() == [3]


def test_wrong_bindings_are_refused(device):
    text = "(float[n] x) => (float[m] y, float[n] z) {y = Concat<axis = 0>(x, x) z = Neg(y)}"
    session, x = session_of(text, device), ops.tensor([1.0], device=device)
    other = ops.zeros(3, device=device)
    for inputs, outputs, message in (
        ({"x": x}, {}, "have an output bound"),
        ({}, {"y": None}, "lacks x"),
        ({"w": x}, {"y": None}, "no input 'w'"),
        ({"x": x}, {"w": None}, "no output 'w'"),
        ({"x": x}, {"y": np.zeros(2)}, "y must be bound to a wgpu_ops.Tensor"),
        ({"x": x}, {"y": other}, r"y is bound to a tensor of float32\[3\], and is float32\[2\]"),
        ({"x": x}, {"y": other, "z": other}, "y and z are bound to the same tensor"),
    ):
        with pytest.raises(FeedError, match=message):
            session.run_with_iobinding(bound(session, inputs, outputs))
    with pytest.raises(RunError, match=r"must have shape \[2\], got \[1\]"):
        session.run_with_iobinding(bound(session, {"x": x}, {"y": x}))
    with pytest.raises(FeedError, match="no outputs until"):
        session.io_binding().get_outputs()


def test_a_reshape_of_a_state_is_read_before_the_state_changes(device):
    text = "(float[2] x, float[1, 2] row) => (y, z) {y = Neg(x) z = Add(row, y)}"
    session, state = session_of(text, device), ops.tensor([1.0, 2.0], device=device)
    binding = bound(session, {"x": state, "row": state.reshape(1, 2)}, {"y": state, "z": None})
    session.run_with_iobinding(binding)
    assert [each.tolist() for each in binding.copy_outputs_to_cpu()] == [[-1, -2], [[0, 0]]]


KEEPING = "body = step (float[2] old, float entry) => (float[2] new) {new = Identity(old)}"


@pytest.mark.parametrize("by_binding", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "y = Identity(x) z = Neg(x)",
        "y = Neg(x) z = Identity(y)",
        "shape = Shape(x) y = Reshape(w, shape) z = Neg(w)",
        f"y = Scan <num_scan_inputs = 1, {KEEPING}> (w, x) z = Neg(x)",
        "shape = Shape(x) list = SequenceConstruct(shape) y = SequenceAt(list, at) z = Neg(x)",
    ],
    ids=["input", "other output", "weight", "state of a scan", "shape"],
)
def test_writing_to_a_result_changes_nothing_else(body, by_binding, device, monkeypatch):
    monkeypatch.setattr(folding, "SMALL", 1)  # So that the weight is on the GPU.
    text = f"(float[n] x) => (y, z) <float[2] w = {{5, 6}}, int64 at = {{0}}> {{{body}}}"
    session, x = session_of(text, device), ops.tensor([1.0, 2.0], device=device)
    first = [each.tolist() for each in session.run(None, {"x": x})]
    if by_binding:
        session.run_with_iobinding(binding := bound(session, {"x": x}, {"y": None, "z": None}))
    y, z = binding.get_outputs() if by_binding else session.run_on_gpu(None, {"x": x})
    ops.Neg()(y, out=y)
    again = session.run(["y", "z"] if by_binding else None, {"x": x})
    assert (x.tolist(), z.tolist()) == ([1, 2], first[1])
    assert [each.tolist() for each in again] == first


def test_each_run_follows_what_is_bound_then(device):
    text = "(float[1] state, float[1] x) => (float[1] next) {next = Add(state, x)}"
    session = session_of(text, device)
    first, second = (ops.tensor([n], device=device) for n in (1.0, 10.0))
    binding = bound(session, {"state": first, "x": np.float32([1])}, {"next": first})

    def run():
        session.run_with_iobinding(binding)
        return first.item(), second.item()

    assert run() == (2, 10)
    binding.bind_cpu_input("x", np.float32([2]))
    assert run() == (4, 10)
    binding.bind_ortvalue_input("state", second)
    assert run() == (12, 10)
    binding.bind_ortvalue_output("next", second)
    assert run() == (12, 12)
    binding.bind_ortvalue_output("next", first)
    assert run() == (14, 12)
