"""A decoder in the forms that onnxruntime-genai's builder gives with `-p int4 -e webgpu`."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray

from reference.onnx_graphs import model, node

from .shapes import BLOCK, EPSILON, POSITIONS, ROPE_BASE, Shape, levels, scales

PLAIN, CAPTURED, PRUNED = "plain.onnx", "captured.onnx", "pruned.onnx"
"""The builder's default; with no node on the CPU, for graph capture; with the last logits alone."""
_DATA = "weights.bin"


def caches(shape: Shape) -> dict[str, str]:
    """Each input of the cache, and its output."""
    names = [f"{layer}.{kind}" for layer in range(shape.layers) for kind in ("key", "value")]
    return {f"past_key_values.{name}": f"present.{name}" for name in names}


def write(shape: Shape, folder: Path) -> None:
    with (folder / _DATA).open("wb") as file:
        weights = _Weights(file)
        for form in (PLAIN, CAPTURED, PRUNED):
            onnx.save(_Builder(shape, weights).build(form), folder / form)


class _Weights:
    """One file of them, which all forms share."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.tensors: dict[str, onnx.TensorProto] = {}

    def add(self, name: str, data: NDArray[Any]) -> None:
        dtype = onnx.helper.np_dtype_to_tensor_dtype(data.dtype)
        tensor = onnx.TensorProto(name=name, data_type=dtype, dims=data.shape)
        tensor.data_location = onnx.TensorProto.EXTERNAL
        place = {"location": _DATA, "offset": self._file.tell(), "length": data.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self._file.write(data.data)
        self.tensors[name] = tensor


class _Builder:
    def __init__(self, shape: Shape, weights: _Weights) -> None:
        self._shape, self._weights = shape, weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, NDArray[Any]] = {}

    def build(self, form: str) -> onnx.ModelProto:
        shape = self._shape
        table, steps = self._matrix("table", shape.vocabulary, shape.width)
        rows = self._op("Reshape", table, self._constant([shape.vocabulary, shape.width // 2]))
        total = self._op(
            "com.microsoft.GatherBlockQuantized", rows, "input_ids", steps, bits=4, block_size=BLOCK
        )
        x = self._op("SimplifiedLayerNormalization", total, self._norm("first"), epsilon=EPSILON)
        shared = [*self._lengths(form), *self._rotary_tables()]
        for layer in range(shape.layers):
            x, total = self._add_and_norm(f"{layer}.middle", total, self._attend(layer, x, shared))
            x, total = self._add_and_norm(f"{layer}.last", total, self._feed_forward(layer, x))
        if form == PRUNED:
            x = self._op("Gather", x, self._constant(-1), axis=1)
            x = self._op("Unsqueeze", x, self._constant([1]))
        self._project("table" if shape.tied_head else "head", x, shape.vocabulary, shape.width)
        self._nodes[-1].output[0] = "logits"

        def spec(dtype: str, *sizes: int | str) -> SimpleNamespace:
            return SimpleNamespace(dtype=dtype, shape=("batch", *sizes))

        inputs = {"input_ids": spec("int64", "new"), "attention_mask": spec("int64", "total")}
        outputs = {"logits": spec("float16", 1 if form == PRUNED else "new", shape.vocabulary)}
        for past, present in caches(shape).items():
            inputs[past] = spec("float16", shape.kv_heads, "past", shape.head_size)
            outputs[present] = spec("float16", shape.kv_heads, "total", shape.head_size)
        built = model(self._nodes, inputs, outputs, self._constants, opset=22)
        built.graph.initializer.extend(self._weights.tensors.values())
        return built

    def _lengths(self, form: str) -> list[str]:
        """GroupQueryAttention's `seqlens_k` and `total_sequence_length`."""
        int32, one = onnx.TensorProto.INT32, self._constant([1])
        if form == CAPTURED:
            mask = self._op("Cast", "attention_mask", to=int32)
            count = self._op("ReduceSum", mask, one, keepdims=0)
            last = self._op("Sub", count, self._constant([1], "int32"))
            return [last, self._op("ReduceMax", count, keepdims=0)]
        last = self._op("Sub", self._op("ReduceSum", "attention_mask", one, keepdims=0), one)
        total = self._op("Gather", self._op("Shape", "attention_mask"), self._constant(1), axis=0)
        return [self._op("Cast", length, to=int32) for length in (last, total)]

    def _rotary_tables(self) -> list[str]:
        half = self._shape.head_size // 2
        angles = np.outer(np.arange(POSITIONS), ROPE_BASE ** (-np.arange(half) / half))
        self._constants |= {"cos": np.cos(angles).astype("f2"), "sin": np.sin(angles).astype("f2")}
        return ["cos", "sin"]

    def _attend(self, layer: int, x: str, shared: list[str]) -> str:
        shape = self._shape
        rows = sum(shape.matrices[name][0] for name in ("q", "k", "v"))
        qkv = self._project(f"{layer}.qkv", x, rows, shape.width)
        pasts, presents = zip(*list(caches(shape).items())[2 * layer :][:2], strict=True)
        heads = self._op(
            "com.microsoft.GroupQueryAttention",
            *(qkv, "", "", *pasts, *shared),
            num_heads=shape.heads,
            kv_num_heads=shape.kv_heads,
            scale=shape.head_size**-0.5,
            do_rotary=1,
        )
        self._nodes[-1].output.extend(presents)
        return self._project(f"{layer}.o", heads, *shape.matrices["o"])

    def _feed_forward(self, layer: int, x: str) -> str:
        sizes = self._shape.matrices
        gate, up = (self._project(f"{layer}.{name}", x, *sizes[name]) for name in ("gate", "up"))
        gated = self._op("Mul", self._op("Mul", gate, self._op("Sigmoid", gate)), up)
        return self._project(f"{layer}.down", gated, *sizes["down"])

    def _add_and_norm(self, name: str, total: str, x: str) -> tuple[str, str]:
        op = "com.microsoft.SkipSimplifiedLayerNormalization"
        normed = self._op(op, total, x, self._norm(name), epsilon=EPSILON)
        self._nodes[-1].output.extend(["", "", f"{name}.total"])
        return normed, f"{name}.total"

    def _project(self, name: str, x: str, rows: int, columns: int) -> str:
        return self._op(
            "com.microsoft.MatMulNBits",
            *(x, *self._matrix(name, rows, columns)),
            N=rows,
            K=columns,
            bits=4,
            block_size=BLOCK,
            accuracy_level=4,
        )

    def _matrix(self, name: str, rows: int, columns: int) -> tuple[str, str]:
        if name not in self._weights.tensors:
            self._weights.add(name, levels(rows, columns // BLOCK, BLOCK // 2))
            self._weights.add(f"{name}.scales", scales(rows, columns // BLOCK))
        return name, f"{name}.scales"

    def _norm(self, name: str) -> str:
        self._constants[name] = np.ones(self._shape.width, np.float16)
        return name

    def _constant(self, value: object, dtype: str = "int64") -> str:
        self._constants[name := f"{dtype} {value}"] = np.array(value, dtype)
        return name

    def _op(self, op: str, *inputs: str, **attributes: Any) -> str:
        output = f"value{len(self._nodes)}"
        self._nodes.append(
            node(op if "." in op else f"ai.onnx.{op}", inputs, [output], **attributes)
        )
        return output
