"""Finds everything in a graph that cannot run, so that one error lists it all."""

from collections.abc import Collection, Iterator
from typing import Any

import onnx_ir as ir

import wgpu_ops as ops

from ...errors import ModelError
from .. import folding
from ..kernels import Kernel
from ..nodes import MEASURES, attributes, label, op_id
from ..running.steps import OWN_STEPS


def refuse_unsupported(model: ir.Model) -> None:
    graph = model.graph
    on_host = _shape_arithmetic(graph)
    faults = [
        f"{kind} {value.name!r}: it is {_name(value.dtype)}, which no GPU tensor holds"
        for kind, values in (("input", graph.inputs), ("output", graph.outputs))
        for value in values
        if value.dtype and not _fits_a_tensor(value.dtype) and not _stays_on_host(value, on_host)
    ]
    for node in graph.all_nodes():
        if on_host.isdisjoint(node.outputs) and (found := list(dict.fromkeys(_faults(node)))):
            faults.append(f"{label(node)}: {'; '.join(found)}")
    if faults:
        raise ModelError("\n  ".join(["the model needs what is not supported:", *faults]))


def _shape_arithmetic(graph: ir.Graph) -> set[ir.Value]:
    """The values that the host computes from shapes and small constants, in any dtype."""
    values = set[ir.Value]()
    for node in graph.all_nodes():
        folds = op_id(node) == "ai.onnx.Identity" or folding.folder(node)
        known = (v in values or _is_small_constant(v) for v in node.inputs if v is not None)
        if op_id(node) in MEASURES or (folds and all(known)):
            values.update(node.outputs)
    return values


def _is_small_constant(value: ir.Value) -> bool:
    tensor = value.const_value
    if tensor is None or tensor.dtype is ir.DataType.STRING:
        return False
    return tensor.size <= folding.SMALL


def _stays_on_host(value: ir.Value, on_host: Collection[ir.Value]) -> bool:
    if not value.is_graph_input():
        return value in on_host or _is_small_constant(value)
    return bool(value.uses()) and all(_is_host_input(*use) for use in value.uses())


def _is_host_input(node: ir.Node, position: int) -> bool:
    ports = ops.load(op_id(node)).definition.inputs if op_id(node) in ops.OPS else ()
    return position < len(ports) and bool(ports[position].host)


def _faults(node: ir.Node) -> Iterator[str]:
    if op_id(node) in OWN_STEPS:
        return
    if op_id(node) not in ops.OPS:
        yield f"there is no op {op_id(node)}"
        return
    if op_id(node) == "ai.onnx.Cast":
        target = {each.value: each for each in ir.DataType}.get(code := attributes(node)["to"])
        if not target or not _fits_a_tensor(target):
            yield f"it casts to {_name(target) if target else code}, which no GPU tensor holds"
            return
    try:
        kernel = Kernel(node, ())
    except ops.ArgumentError as error:
        yield str(error)
        return
    definition = kernel.op.definition
    inputs = [pair for pair in zip(kernel.ports, node.inputs, strict=False) if not pair[0].host]
    outputs = [
        (port, value)
        for port, value in zip(definition.outputs, node.outputs, strict=False)
        if value.uses() or value.is_graph_output()
    ]
    # A wrong input makes the outputs wrong, which tells nothing more.
    yield from _wrong_dtypes(definition, inputs) or _wrong_dtypes(definition, outputs)


def _wrong_dtypes(definition: Any, pairs: Collection[tuple[Any, ir.Value | None]]) -> list[str]:
    return [
        f"{port.name} is {_name(value.dtype)}, and may be {', '.join(allowed)}"
        for port, value in pairs
        if value is not None and value.dtype
        if _name(value.dtype) not in (allowed := definition.allowed_dtypes(port))
    ]


def _name(dtype: ir.DataType) -> str:
    return "string" if dtype is ir.DataType.STRING else dtype.numpy().name


def _fits_a_tensor(dtype: ir.DataType) -> bool:
    try:
        return ops.TensorSpec((), _name(dtype)).dtype == _name(dtype)
    except ops.ArgumentError:
        return False
