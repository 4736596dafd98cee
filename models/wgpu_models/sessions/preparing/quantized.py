"""Spells out the com.microsoft ops that ONNX Runtime's quantizer writes, in ops that we have."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import onnx_ir as ir

from ...errors import ModelError
from ..nodes import attributes, label
from .editing import Editor

Operand = ir.Value | None


def spell_out_quantized(model: ir.Model) -> None:
    """The new nodes are of the model's own opset, so this comes before upgrading."""
    for node in list(model.graph.all_nodes()):
        if node.domain == "com.microsoft" and node.op_type in _REWRITES:
            form, rewrite = _REWRITES[node.op_type]
            rewrite(Editor(node), *_inputs(node, form))


def _inputs(node: ir.Node, form: str) -> list[Operand]:
    """`form` has a ! for each required input and a ? for each optional one. A * is any triples."""
    given = list(node.inputs)
    form = form.replace("*", "!!!" * max(len(given) // 3, 1))
    if len(given) > len(form):
        raise ModelError(f"{label(node)} has {len(given)} inputs, and takes at most {len(form)}")
    given += [None] * (len(form) - len(given))
    for at, (kind, value) in enumerate(zip(form, given, strict=True)):
        if kind == "!" and value is None:
            raise ModelError(f"{label(node)} lacks its input at position {at}")
    return given


def _on_floats(
    editor: Editor, operands: Sequence[Operand], result: Sequence[Operand], *plain: Operand
) -> None:
    """An operand is three inputs: integers, a scale and a zero point. `result` is the last two."""
    stated = attributes(editor.node)
    opset = stated.pop("opset", None)
    if not stated.get("channels_last"):  # Otherwise it stays, to be refused.
        stated.pop("channels_last", None)
    starts = range(0, len(operands), 3)
    floats = (editor.add("DequantizeLinear", *operands[at : at + 3]) for at in starts)
    y = editor.add(editor.node.op_type.removeprefix("QLinear"), *plain, *floats, **stated)
    if opset and (softmax := y.producer()):
        softmax.meta["opset"] = opset
    editor.replace_with(_quantized(editor, y, result[0], result[1], like=operands[0]))


def _quantized(
    editor: Editor, y: ir.Value, scale: Operand, zero: Operand, like: Operand
) -> ir.Value:
    zero = zero or editor.add("CastLike", np.uint8(0), like)
    return editor.add("QuantizeLinear", y, scale, zero)


def _linear(editor: Editor, *inputs: Operand) -> None:
    _on_floats(editor, inputs[:-2], inputs[-2:])


def _concat(editor: Editor, *inputs: Operand) -> None:
    _on_floats(editor, inputs[2:], inputs[:2])


def _where(editor: Editor, condition: Operand, *inputs: Operand) -> None:
    _on_floats(editor, inputs[:-2], inputs[-2:], condition)


def _softmax(editor: Editor, *inputs: Operand) -> None:
    editor.set_attribute("axis", attributes(editor.node).get("axis", -1))
    _linear(editor, *inputs)


def _scaled(editor: Editor, sums: ir.Value, a_scale: Operand, b_scale: Operand) -> ir.Value:
    floats = editor.add("Cast", sums, to=ir.DataType.FLOAT)
    return editor.add("Mul", floats, editor.add("Mul", a_scale, b_scale))


def _product(editor: Editor, *inputs: Operand) -> None:
    a, b, a_scale, b_scale, a_zero, b_zero, bias = inputs
    y = _scaled(editor, editor.add("MatMulInteger", a, b, a_zero, b_zero), a_scale, b_scale)
    editor.replace_with(y if bias is None else editor.add("Add", y, bias))


def _dynamic_product(editor: Editor, x: Operand, *inputs: Operand) -> None:
    b, b_scale, b_zero, bias = inputs
    a, a_scale, a_zero = editor.add_outputs(3, "DynamicQuantizeLinear", x)
    _product(editor, a, b, a_scale, b_scale, a_zero, b_zero, bias)


def _gemm(editor: Editor, *inputs: Operand) -> None:
    a, a_scale, a_zero, b, b_scale, b_zero, bias, scale, zero = inputs
    stated = attributes(editor.node)
    a = editor.add("Transpose", a) if stated.get("transA") else a
    b = editor.add("Transpose", b) if stated.get("transB") else b
    sums = editor.add("MatMulInteger", a, b, a_zero, b_zero)
    sums = sums if bias is None else editor.add("Add", sums, bias)
    a_scale = editor.add("Mul", a_scale, np.float32(stated.get("alpha", 1)))
    y = _scaled(editor, sums, a_scale, b_scale)
    editor.replace_with(y if scale is None else _quantized(editor, y, scale, zero, like=a))


def _floats(editor: Editor, integers: Operand, scale: Operand, zero: Operand) -> Operand:
    """Unlike DequantizeLinear, this broadcasts, and is computed at load for a weight."""
    if integers is None:
        return None
    as_floats = functools.partial(editor.add, "Cast", to=ir.DataType.FLOAT)
    x = as_floats(integers)
    return editor.add("Mul", x if zero is None else editor.add("Sub", x, as_floats(zero)), scale)


def _attention(editor: Editor, *inputs: Operand) -> None:
    x, weight, bias, x_scale, weight_scale, mask, x_zero, weight_zero, past = inputs
    x = _floats(editor, x, x_scale, x_zero)
    weight = _floats(editor, weight, weight_scale, weight_zero)
    editor.become("com.microsoft.Attention", x, weight, bias, mask, past)


def _embedding(editor: Editor, ids: Operand, segments: Operand, *inputs: Operand) -> None:
    weights, mask, scales, zeros = inputs[:5], inputs[5], inputs[6:11], inputs[11:]
    floats = (_floats(editor, *each) for each in zip(weights, scales, zeros, strict=True))
    editor.become("com.microsoft.EmbedLayerNormalization", ids, segments, *floats, mask)


def _lstm(editor: Editor, x: Operand, w: Operand, r: Operand, *inputs: Operand) -> None:
    """ONNX Runtime also rounds the input and each step's state to 8 bits. Here they stay floats."""

    def matrices(integers: Operand, *scale_and_zero: Operand) -> ir.Value:
        by_direction = (editor.add("Reshape", each, [0, 1, -1]) for each in scale_and_zero)
        return editor.add("Transpose", _floats(editor, integers, *by_direction), perm=[0, 2, 1])

    editor.become("LSTM", x, matrices(w, *inputs[5:7]), matrices(r, *inputs[7:]), *inputs[:5])


def _standard(editor: Editor, *inputs: Operand) -> None:
    editor.become(editor.node.op_type, *inputs)


_REWRITES: dict[str, tuple[str, Callable[..., None]]] = {
    "DequantizeLinear": ("!!?", _standard),
    "DynamicQuantizeLSTM": ("!!!?????!!!!", _lstm),
    "DynamicQuantizeMatMul": ("!!!??", _dynamic_product),
    "MatMulIntegerToFloat": ("!!!!???", _product),
    "QAttention": ("!!!!!????", _attention),
    "QEmbedLayerNormalization": ("!?!!?!!?!!?!!!!?!!", _embedding),
    "QGemm": ("!!!!!!???", _gemm),
    "QLinearAdd": ("!!?!!?!?", _linear),
    "QLinearAveragePool": ("!!?!?", _linear),
    "QLinearConcat": ("!!*", _concat),
    "QLinearGlobalAveragePool": ("!!!!!", _linear),
    "QLinearLeakyRelu": ("!!?!?", _linear),
    "QLinearMul": ("!!?!!?!?", _linear),
    "QLinearSigmoid": ("!!?!?", _linear),
    "QLinearSoftmax": ("!!?!!", _softmax),
    "QLinearWhere": ("!!!!!!!!!", _where),
    "QuantizeLinear": ("!!?", _standard),
}
