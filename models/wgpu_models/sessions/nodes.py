"""What every stage asks of a node."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

Array = NDArray[Any]
MEASURES = "ai.onnx.Shape", "ai.onnx.Size"
"""The ops that read no element."""


def op_id(node: ir.Node) -> str:
    return f"{node.domain or 'ai.onnx'}.{node.op_type}"


def label(node: ir.Node) -> str:
    """How errors name it."""
    return f"node {node.name or node.outputs[0].name!r} ({node.op_type})"


def name_in_file(name: str | None) -> str:
    """That of the file's node, also for a node that preparing added on its behalf."""
    return str(name).partition("#")[0]


def attributes(node: ir.Node) -> dict[str, Any]:
    """With arrays for tensors."""
    return {
        name: attribute.value.numpy()
        if attribute.type is ir.AttributeType.TENSOR
        else attribute.value
        for name, attribute in node.attributes.items()
    }


def subgraphs(node: ir.Node) -> Iterator[ir.Graph]:
    for attribute in node.attributes.values():
        if attribute.type is ir.AttributeType.GRAPH:
            yield attribute.as_graph()


def constant(value: ir.Value | None) -> Array | None:
    """Its array, if no run can change it."""
    return None if value is None or value.const_value is None else value.const_value.numpy()


def memory_of(array: Array) -> Hashable:
    """Equal for two living arrays that are the same elements in the same order."""
    layout = array.size if array.flags.c_contiguous else (array.shape, array.strides)
    return array.__array_interface__["data"][0], array.dtype, layout


def dtype_of(code: int) -> np.dtype[Any]:
    return ir.DataType(code).numpy()
