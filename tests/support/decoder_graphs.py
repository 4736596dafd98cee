"""ONNX decoders in the form that onnxruntime-genai's builder gives, and two ways to run one."""

import subprocess
import sys

import numpy as np
import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from onnx import helper, numpy_helper

import wgpu_ops as ops

HIDDEN, HEADS, KEY_HEADS, HEAD_SIZE, INNER, VOCABULARY, POSITIONS = 32, 2, 1, 16, 64, 40, 16


def built_decoder(cache, name, precision):
    """The path of a Hub model's file for WebGPU, which is built once."""
    pytest.importorskip("onnxruntime_genai")
    folder = cache.mkdir(f"{name.replace('/', '--')}-{precision}")
    if not (folder / "genai_config.json").exists():
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "webgpu"]
        command += ["-m", name, "-p", precision, "-o", folder, "-c", HF_HUB_CACHE]
        command += ["--extra_options", "hf_token=false"]
        subprocess.run(command, check=True, capture_output=True)
    return folder / "model.onnx"


class _Builder:
    def __init__(self, dtype, quantized):
        self.nodes, self.weights = [], []
        self.dtype, self.quantized, self.random = dtype, quantized, np.random.default_rng(0)

    def constant(self, data):
        data = np.asarray(data)
        data = data.astype(self.dtype) if data.dtype.kind == "f" else data
        self.weights.append(numpy_helper.from_array(data, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def add(self, op, *inputs, outputs=(), **attributes):
        domain, _, op_type = op.rpartition(".")
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = outputs or [f"v{len(self.nodes)}"]
        self.nodes.append(helper.make_node(op_type, names, outputs, domain=domain, **attributes))
        return outputs[0]

    def matrix(self, rows, depth):
        if not self.quantized:
            return [self.constant(self.random.normal(0, depth**-0.5, (depth, rows)))]
        codes = self.random.integers(0, 256, (rows, depth // 32, 16), np.uint8)
        scales = self.random.uniform(-0.3, 0.3, codes.shape[:2]) * depth**-0.5
        return [self.constant(codes), self.constant(scales)]

    def project(self, x, rows, depth, matrix=None, **more):
        matrix = matrix or self.matrix(rows, depth)
        if not self.quantized:
            return self.add("MatMul", x, *matrix, **more)
        return self.add(
            "com.microsoft.MatMulNBits", x, *matrix, K=depth, N=rows, bits=4, block_size=32, **more
        )

    def embed(self, matrix):
        if not self.quantized:
            return self.add("Gather", self.add("Transpose", *matrix), "input_ids")
        table = self.add("Reshape", matrix[0], [VOCABULARY, HIDDEN // 2])
        op = "com.microsoft.GatherBlockQuantized"
        return self.add(op, table, "input_ids", matrix[1], bits=4, block_size=32)

    def scale(self):
        return self.random.uniform(0.5, 1.5, HIDDEN)

    def add_and_norm(self, x, skip):
        outputs = [f"normed{len(self.nodes)}", "", "", f"sum{len(self.nodes)}"]
        op = "com.microsoft.SkipSimplifiedLayerNormalization"
        self.add(op, x, skip, self.scale(), outputs=outputs, epsilon=1e-5)
        return outputs[0], outputs[3]


def tiny_decoder(dtype="float32", quantized=True, layers=2):
    """With random weights, and an embedding that is tied to the last product."""
    b = _Builder(dtype, quantized)
    count = b.add("ReduceSum", "attention_mask", [1], keepdims=0)
    last = b.add("Cast", b.add("Sub", count, [1]), to=6)
    total = b.add("Cast", b.add("Gather", b.add("Shape", "attention_mask"), 1), to=6)
    angles = np.outer(np.arange(POSITIONS), 0.5 ** np.arange(HEAD_SIZE // 2))
    tables = [b.constant(np.cos(angles)), b.constant(np.sin(angles))]
    embedding = b.matrix(VOCABULARY, HIDDEN)
    x = b.embed(embedding)
    normed = b.add("SimplifiedLayerNormalization", x, b.scale(), epsilon=1e-5)
    caches = [f"{layer}.{kind}" for layer in range(layers) for kind in ("key", "value")]
    for own in zip(caches[::2], caches[1::2], strict=True):
        qkv = b.project(normed, (HEADS + 2 * KEY_HEADS) * HEAD_SIZE, HIDDEN)
        heads = b.add(
            "com.microsoft.GroupQueryAttention",
            *(qkv, "", "", *(f"past_key_values.{name}" for name in own), last, total, *tables),
            outputs=[f"heads.{own[0]}", *(f"present.{name}" for name in own)],
            num_heads=HEADS,
            kv_num_heads=KEY_HEADS,
            do_rotary=1,
        )
        normed, x = b.add_and_norm(x, b.project(heads, HIDDEN, HEADS * HEAD_SIZE))
        gate, up = (b.project(normed, INNER, HIDDEN) for _ in range(2))
        inner = b.add("Mul", b.add("Mul", gate, b.add("Sigmoid", gate)), up)
        normed, x = b.add_and_norm(x, b.project(inner, HIDDEN, INNER))
    b.project(normed, VOCABULARY, HIDDEN, embedding, outputs=["logits"])

    port, element = helper.make_tensor_value_info, helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    inputs = [port("input_ids", 7, ["batch", "new"]), port("attention_mask", 7, ["batch", "total"])]
    outputs = [port("logits", element, ["batch", "new", VOCABULARY])]
    for name in caches:
        inputs += [port(f"past_key_values.{name}", element, ["batch", KEY_HEADS, "past", "size"])]
        outputs += [port(f"present.{name}", element, ["batch", KEY_HEADS, "total", "size"])]
    graph = helper.make_graph(b.nodes, "decoder", inputs, outputs, b.weights)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def _caches(session, length, head_size):
    """By input: its output, shape and dtype."""
    for each in session.get_inputs()[2:]:
        dtype = "float16" if "16" in each.type else "float32"
        present = each.name.replace("past_key_values", "present")
        yield each.name, present, (1, each.shape[1], length, head_size), dtype


def logits_with_a_growing_cache(session, steps, head_size=HEAD_SIZE):
    """Each step has some ids. It serves onnxruntime's sessions too."""
    caches = list(_caches(session, 0, head_size))
    past, length = {name: np.zeros(shape, dtype) for name, _, shape, dtype in caches}, 0
    for ids in steps:
        length += len(ids)
        feed = {"input_ids": np.array([ids]), "attention_mask": np.ones((1, length), np.int64)}
        logits, *present = session.run(["logits", *(c[1] for c in caches)], feed | past)
        past = dict(zip(past, present, strict=True))
        yield logits


def logits_with_a_bound_cache(session, steps, device, head_size=HEAD_SIZE, capacity=POSITIONS):
    binding, mask = session.io_binding(), np.zeros((1, capacity), np.int64)
    binding.bind_output("logits")
    binding.bind_cpu_input("attention_mask", mask)
    for past, present, shape, dtype in _caches(session, capacity, head_size):
        binding.bind_ortvalue_input(past, cache := ops.zeros(shape, dtype, device=device))
        binding.bind_ortvalue_output(present, cache)
    for ids in steps:
        mask[0, : mask.sum() + len(ids)] = 1
        binding.bind_cpu_input("input_ids", np.array([ids]))
        session.run_with_iobinding(binding)
        yield binding.get_outputs()[0].numpy()
