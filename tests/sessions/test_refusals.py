"""What a session refuses, and the external data that it must not."""

import gc
import os
import random

import numpy as np
import onnx
import onnx.parser
import pytest

import wgpu_ops as ops
from support.small_models import small_model
from wgpu_models import FeedError, InferenceSession, ModelError, explain
from wgpu_models.sessions.preparing import tensor_data
from wgpu_models.sessions.preparing.loading import load

ADD = small_model("y = Add(x, w)", {"x": ["n", 2]}, {"w": [1.0, 2.0]})
DATA = b"pad" + np.float32([5, 7]).tobytes()
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


def parsed(body, signature="(float[2] x) => (float[2] y)", opset=20, functions=()):
    opsets = f'opset_import: ["": {opset}, "f": 1]'
    text = f"<ir_version: 10, {opsets}> g {signature} {{{body}}}"
    text += "".join(f'<domain: "f", {opsets}> {function}' for function in functions)
    return onnx.parser.parse_model(text).SerializeToString()


def calling(levels, body):
    functions = [f"F{n} (x) => (y) {{{body.format(f'f.F{n + 1}')}}}" for n in range(levels)]
    return parsed("y = f.F0(x)", functions=[*functions, f"F{levels} (x) => (y) {{y = Neg(x)}}"])


def doubling_a_graph(levels):
    twice = "g = t () => (y) {y = If <then_branch: graph = @g, else_branch: graph = @g> (x)}"
    functions = [f"F{n} <g> (x) => (y) {{y = f.F{n + 1} <{twice}> (x)}}" for n in range(levels)]
    last = f"F{levels} <g> (x) => (y) {{y = If <then_branch: graph = @g> (x)}}"
    wide = " ".join(f"v{n} = Neg(x)" for n in range(4000))
    return parsed(f"y = f.F0 <g = t () => (v0) {{{wide}}}> (x)", functions=[*functions, last])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (ADD[:30], "it is truncated or damaged"),
        (LFS, "git-lfs pointer"),
        (b"<!DOCTYPE html><html>", "not an ONNX file"),
        (b"\x14\0\0\0ORTM\0\0", "ONNX Runtime's own format"),
        (b"PK\x03\x04", "not an ONNX file"),
        (parsed("[a] h = Neg(y) [b] y = Add(x, h)"), r"a cycle: node '[ab]' .* -> node '[ab]'"),
        (parsed("y = Add(x, y)"), "a cycle"),
        (parsed("y = Add(x, z)"), "reads 'z', which nothing computes"),
        (parsed("z = Neg(x)"), "nothing computes the output 'y'"),
        (parsed("y = Neg(x) y = Abs(x)"), "malformed"),
        (parsed("y = Add(x)"), "lacks its input B"),
        (parsed("y = Concat(x)"), "lacks its attribute axis"),
        (parsed("y = Softmax <axis = 1.0> (x)"), "FLOAT for axis, which must be INT"),
        (parsed("y = Neg(x)", opset=99), "opset 99, and the newest known is"),
        (parsed("y = PRelu(x, x)", opset=6), "has changed since opset 6"),
        (parsed("y = f.A(x)", functions=["A (x) => (y) {y = f.A(x)}"]), "a cycle: A -> A"),
        (calling(20, "h = {0}(x) y = {0}(h)"), "over 250,000 nodes"),
        (doubling_a_graph(7), "over 250,000 nodes"),
        (calling(2000, "y = {0}(x)"), "nest over 24 deep"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_bad_file(content, message, tmp_path, capfd):
    (path := tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ModelError, match=rf"^[^\n]*model\.onnx: [^\n]*{message}[^\n]*$"):
        InferenceSession(path)
    assert capfd.readouterr() == ("", "")


def test_every_truncation():
    for size in range(len(ADD)):
        with pytest.raises(ModelError):
            load(ADD[:size])


def test_damage_never_gives_an_error_that_is_not_ours():
    body = "s = Shape(x) m = MatMul(x, w) r = Reshape(m, s) y = Softmax <axis = 0> (r)"
    model, chance = small_model(body, {"x": ["n", 2]}, {"w": (2, 2)}), random.Random(0)
    refused = 0
    for _ in range(400):
        damaged = bytearray(model)
        damaged[chance.randrange(len(model))] = chance.choice([0, 1, 2, 8, 99, 120, 200, 255])
        try:
            explain(bytes(damaged))
        except ops.Error:
            refused += 1
    assert 100 < refused < 400


def test_what_is_no_file(tmp_path):
    for source, message in (tmp_path, "not a file"), (tmp_path / "a", "No such"), (3, "got int"):
        with pytest.raises(ModelError, match=message):
            InferenceSession(source)


def test_local_functions_run():
    session = InferenceSession(calling(2, "h = {0}(x) y = Add(h, h)"))
    assert session.run(None, {"x": [1, 2]})[0].tolist() == [-4, -8]


@pytest.mark.parametrize(
    "inputs", ["float[2] x, float[1] w = {1}", "float[n] x, float[n] w"], ids=["default", "names"]
)
def test_a_feed_that_needs_another_graph_gets_the_model_as_it_was_loaded(inputs, tmp_path):
    path, signature = tmp_path / "model.onnx", f"({inputs}) => (float[2] y)"
    write(path, parsed("y = Add(x, w)", signature))
    session = InferenceSession(path)
    write(path, parsed("y = Sub(x, w)", signature))
    assert session.run(None, {"x": [1, 2], "w": [5]})[0].tolist() == [6, 7]


def test_all_that_is_unsupported_is_listed():
    body = "[a] h = f.Odd(x) [b] y = Cast <to = 11> (h) [c] z = Sin(d)"
    with pytest.raises(ModelError) as caught:
        InferenceSession(parsed(body, "(float[2] x, double[2] d, string[1] s) => (double[2] y, z)"))
    starts = [
        "input 'd': it is float64",
        "input 's': it is string",
        "output 'y': it is float64",
        "output 'z': it is float64",
        "node 'a' (Odd): there is no op f.Odd",
        "node 'b' (Cast): it casts to float64",
        "node 'c' (Sin): input is float64, and may be",
    ]
    lines = str(caught.value).split("\n  ")[1:]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=True)] == starts


def test_shape_arithmetic_may_use_doubles():
    body = """s = Shape(x) d = Cast <to = 11> (s) k = Constant <value = double {1.5}> ()
        e = Mul(d, k) n = Cast <to = 7> (e) y = ConstantOfShape(n)"""
    session = InferenceSession(parsed(body, "(float[n] x) => (float[m] y)"))
    assert session.run(None, {"x": [1, 2]})[0].tolist() == [0, 0, 0]


def with_external_data(path, location="data"):
    model = onnx.load_model_from_string(ADD)
    (weight,) = model.graph.initializer
    onnx.external_data_helper.set_external_data(weight, location, offset=3, length=8)
    weight.ClearField("raw_data")
    return write(path, model.SerializeToString())


def write(path, content=DATA):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))
    return path


def assert_reads_its_data(path):
    assert InferenceSession(path).run(None, {"x": [[1, 1]]})[0].tolist() == [[6, 8]]


@pytest.mark.parametrize("mapped_from", [0, 100])
def test_external_data_that_is_a_hard_link(tmp_path, monkeypatch, mapped_from):
    monkeypatch.setattr(tensor_data, "_MAPPED_FROM", mapped_from)
    model = with_external_data(tmp_path / "a/model.onnx")
    os.link(write(tmp_path / "b/data"), tmp_path / "a/data")
    assert_reads_its_data(model)


@pytest.mark.parametrize("shared", ["", "model", "data", "model data"])
def test_external_data_in_the_hubs_cache(tmp_path, shared):
    """Large files are in a store that repositories share, behind a second link."""
    repository = tmp_path / "hub/models--a--b"
    for name, make in ("model", with_external_data), ("data", write):
        blob = repository / "blobs" / name
        link(blob, make(tmp_path / "hub/blobs" / name[:2] / name)) if name in shared else make(blob)
        link(tmp_path / "mine" / name, link(repository / "snapshots/1/onnx" / name, blob))
    assert_reads_its_data(repository / "snapshots/1/onnx/model")
    assert_reads_its_data(tmp_path / "mine/model")


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("absent", "is missing"),
        ("short", "is truncated: it has 4 bytes, and 'w' ends at 11"),
        ("pointer", "is a git-lfs pointer"),
        ("../secret", "is outside"),
        ("{}/secret", "is outside"),
        ("link", "is outside"),
        ("up/secret", "is outside"),
        ("blob", "is outside"),
    ],
)
def test_bad_external_data(tmp_path, location, message):
    folder = tmp_path / "model"
    link(folder / "link", write(tmp_path / "secret"))
    link(folder / "up", tmp_path)
    link(folder / "blob", write(tmp_path / "hub/models--a--b/blobs/1"))
    write(folder / "short", b"1234")
    write(folder / "pointer", LFS)
    with pytest.raises(ModelError, match=f"its external data '.*' {message}"):
        InferenceSession(with_external_data(folder / "model.onnx", location.format(tmp_path)))


def test_external_data_needs_a_path(tmp_path):
    with pytest.raises(ModelError, match="give the model's path"):
        InferenceSession(with_external_data(tmp_path / "model.onnx").read_bytes())


def test_the_arguments_of_onnxruntime_are_taken_and_no_others():
    InferenceSession(ADD, None, ["CPUExecutionProvider"], [{}], enable_fallback=0)
    with pytest.raises(ops.ArgumentError, match="no argument 'provider'"):
        InferenceSession(ADD, provider=[])
    with pytest.raises(ops.ArgumentError, match=r"device must be .* got 'cuda'"):
        InferenceSession(ADD, device="cuda")


@pytest.mark.parametrize(
    ("outputs", "feed", "message"),
    [
        (None, {}, "the feed lacks x"),
        (None, {"X": 1}, "no input 'X'; it has x"),
        (None, {"x": np.zeros((1, 2))}, "x must be float32, got float64"),
        (None, {"x": [1, 2]}, r"x must have shape \['n', 2\], got \[2\]"),
        (None, {"x": [[1], [1, 2]]}, "x cannot be read"),
        (None, {"x": None}, "x cannot be read"),
        (None, [[1, 2]], "a dict of inputs"),
        ("y", {"x": [[1, 2]]}, "a list of output names"),
        (["z"], {"x": [[1, 2]]}, "no output 'z'; it has y"),
    ],
)
def test_a_wrong_feed(outputs, feed, message):
    with pytest.raises(FeedError, match=message):
        InferenceSession(ADD).run(outputs, feed)


def test_a_tensor_of_another_device(minimal_device):
    with pytest.raises(FeedError, match="x is on another device"):
        InferenceSession(ADD).run(None, {"x": ops.zeros((1, 2), device=minimal_device)})


@pytest.mark.parametrize("collects", [True, False])
def test_a_failed_load_leaves_the_garbage_collector_as_it_was(collects, request):
    request.addfinalizer(gc.enable)
    if not collects:
        gc.disable()
    with pytest.raises(ModelError):
        InferenceSession(b"")
    assert gc.isenabled() == collects
