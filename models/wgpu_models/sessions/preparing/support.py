"""Finds everything in a graph that cannot run, so that one error lists it all."""

from collections.abc import Iterator

import onnx_ir as ir

import wgpu_ops as ops

from ...errors import ModelError
from ..kernels import Kernel
from ..nodes import label, op_id
from ..running.steps import OWN_STEPS


def refuse_unsupported(model: ir.Model) -> None:
    faults = [f"{label(n)}: {fault}" for n in model.graph.all_nodes() for fault in _faults(n)]
    if faults:
        raise ModelError("\n  ".join(["the model needs what is not supported:", *faults]))


def _faults(node: ir.Node) -> Iterator[str]:
    if op_id(node) in OWN_STEPS:
        return
    if op_id(node) not in ops.OPS:
        yield f"there is no op {op_id(node)}"
        return
    try:
        kernel = Kernel(node, ())
    except ops.ArgumentError as error:
        yield str(error)
        return
    for port, value in zip(kernel.ports, node.inputs, strict=False):
        allowed = kernel.op.definition.allowed_dtypes(port)
        if (
            value is not None
            and value.dtype
            and not port.host
            and (name := value.dtype.numpy().name) not in allowed
        ):
            yield f"{port.name} is {name}, and may be {', '.join(allowed)}"
