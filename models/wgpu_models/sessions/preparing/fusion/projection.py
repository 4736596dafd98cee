"""A product with constant weights, however it is spelt, in the form of Linear and LinearNBits."""

from dataclasses import dataclass, field, replace
from typing import Any

import onnx_ir as ir

from ...nodes import Array, attributes, constant, op_id
from .rules import ANY_BINDING, Match, is_float, operand
from .shapes import rank_of, shape_of

_PORTS = {
    "wgpu.ops.Linear": ("weight", "bias", "norm_scale", "residual"),
    "wgpu.ops.LinearNBits": ("weight", "scales", "bias", "norm_scale", "residual", "zero_points"),
}
"""Those after `x`."""
_QUANTIZED_PORTS = ("weight", "scales", "zero_points", "g_idx", "bias")
_PRODUCTS = ("ai.onnx.MatMul", "ai.onnx.Gemm", "com.microsoft.FusedMatMul")
OP_TYPES = " ".join([*_PRODUCTS, "com.microsoft.MatMulNBits", *_PORTS]).replace("ai.onnx.", "")


@dataclass(frozen=True)
class Projection:
    x: ir.Value
    rows: dict[str, Array]
    """By port: the constants, each with a row for each output before any gate."""
    options: dict[str, Any] = field(default_factory=dict)
    norm_scale: ir.Value | None = None
    residual: ir.Value | None = None

    @property
    def is_quantized(self) -> bool:
        return "scales" in self.rows

    @property
    def is_plain(self) -> bool:
        """Whether its result is the product, with any bias."""
        return self.residual is None and not self.options.get("gated")

    def gating(self, m: Match, up: "Projection") -> "Projection | None":
        """One that gives silu(this) * up."""
        ours, theirs = ({k: (v.shape, v.dtype) for k, v in p.rows.items()} for p in (self, up))
        if (self.x, self.options, ours) != (up.x, up.options, theirs) or not self.is_plain:
            return None
        if self.norm_scale is not up.norm_scale or not up.is_plain:
            return None
        if any(2 * each.nbytes > ANY_BINDING for each in self.rows.values()):
            return None
        rows = {name: m.joined([data, up.rows[name]], 0) for name, data in self.rows.items()}
        return replace(self, rows=rows, options=self.options | {"gated": 1})

    def add_to(self, m: Match) -> ir.Value:
        op = "wgpu.ops.LinearNBits" if self.is_quantized else "wgpu.ops.Linear"
        given = {**self.rows, "norm_scale": self.norm_scale, "residual": self.residual}
        return m.add(op, self.x, *map(given.get, _PORTS[op]), **self.options)


def projection_of(value: ir.Value) -> Projection | None:
    """None also for a node that is wrong, so that a run says how."""
    node = value.producer()
    if node is None or (x := operand(value, 0)) is None or not is_float(x):
        return None
    if ports := _PORTS.get(op_id(node)):
        given = dict(zip(ports, node.inputs[1:], strict=False))
        norm_scale, residual = given.pop("norm_scale", None), given.pop("residual", None)
        rows = _constants(given)
        return Projection(x, rows, attributes(node), norm_scale, residual) if rows else None
    if op_id(node) == "com.microsoft.MatMulNBits":
        return _quantized(node, x)
    return _of_floats(node, x) if op_id(node) in _PRODUCTS else None


def _of_floats(node: ir.Node, x: ir.Value) -> Projection | None:
    options = attributes(node)
    rows = _constants(dict(zip(("weight", "bias"), node.inputs[1:], strict=False)))
    is_turned = options.pop("transB", 0)
    is_usual = all(value == (name in ("alpha", "beta")) for name, value in options.items())
    if not (is_usual and "weight" in rows and rows["weight"].ndim == 2 and rank_of(x) >= 2):
        return None
    rows["weight"] = weight = rows["weight"] if is_turned else rows["weight"].T
    if operand(node.outputs[0], 1).dtype != x.dtype or (
        "bias" in rows and rows["bias"].shape != (len(weight),)
    ):
        return None
    return Projection(x, rows)


def _quantized(node: ir.Node, x: ir.Value) -> Projection | None:
    options = attributes(node)
    rows = _constants(dict(zip(_QUANTIZED_PORTS, node.inputs[1:], strict=False)))
    count, depth = options.pop("N", 0), options.pop("K", 0)
    if options.pop("weight_prepacked", 0) or "g_idx" in rows or not {"weight", "scales"} <= {*rows}:
        return None
    if not count or (shape_of(x) or ())[-1:] != (depth,) or rows["weight"].shape[:1] != (count,):
        return None
    for name in rows.keys() & {"scales", "zero_points"}:
        if not rows[name].size or rows[name].size % count:
            return None
        rows[name] = rows[name].reshape(count, -1)
    return Projection(x, rows, options)


def _constants(values: dict[str, ir.Value | None]) -> dict[str, Array]:
    """Of those that are present. Empty unless all are constants."""
    present = {name: value for name, value in values.items() if value is not None}
    arrays = {name: data for name, v in present.items() if (data := constant(v)) is not None}
    return arrays if len(arrays) == len(present) else {}
