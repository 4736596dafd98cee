"""Ops as ONNX models, for ONNX Runtime to run."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from reference.problems import OP_IDS, Problem

OPSET = 23
_OLDEST_OPSET = 7
"""That ONNX Runtime loads."""
_DOMAINS = {"ai.onnx": "", "com.microsoft": "com.microsoft"}


class NoSuchOpError(Exception):
    """The op is of a domain that ONNX Runtime does not have."""


def node(
    op_id: str, inputs: Sequence[str], outputs: Sequence[str], **attributes: Any
) -> onnx.NodeProto:
    """A node of an op such as "ai.onnx.Softmax". An absent input or output is named ""."""
    domain, _, name = op_id.rpartition(".")
    if domain not in _DOMAINS:
        raise NoSuchOpError(op_id)
    made = helper.make_node(name, inputs, outputs, domain=_DOMAINS[domain])
    for key, value in attributes.items():
        kind = onnx.AttributeProto.INTS if isinstance(value, list | tuple) and not value else None
        if isinstance(value, np.ndarray):
            value = onnx.numpy_helper.from_array(value)
        made.attribute.append(helper.make_attribute(key, value, attr_type=kind))
    return made


def opsets(op_id: str, since: int | None = None) -> list[int]:
    """The opsets of ai.onnx that changed the op, from the newest down to `since`."""
    domain, _, name = op_id.rpartition(".")
    if domain != "ai.onnx" or not onnx.defs.has(name):
        return [OPSET]
    versions = range(max(since or 0, _OLDEST_OPSET), onnx.defs.onnx_opset_version() + 1)
    schemas = (onnx.defs.get_schema(name, v) for v in versions if onnx.defs.has(name, v))
    changes = {max(each.since_version, _OLDEST_OPSET) for each in schemas if not each.deprecated}
    return sorted(changes, reverse=True) or [onnx.defs.get_schema(name).since_version - 1]


def model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    weights: Mapping[str, NDArray[Any]] | None = None,
    opset: int = OPSET,
) -> onnx.ModelProto:
    """A model of `nodes`. Each input and output is given by anything with `shape` and `dtype`.

    An output of `None` is left for ONNX Runtime to infer.
    """

    def described(tensors: Mapping[str, Any]) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_empty_tensor_value_info(name)
            if tensor is None
            else helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(np.dtype(tensor.dtype)), tensor.shape
            )
            for name, tensor in tensors.items()
        ]

    constants = [onnx.numpy_helper.from_array(data, name) for name, data in (weights or {}).items()]
    graph = helper.make_graph(nodes, "graph", described(inputs), described(outputs), constants)
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=11)


def port_names(ports: Iterable[Any], present: Collection[str]) -> list[str]:
    """A node's inputs or outputs, up to the last that is present."""
    listed = [port.name if port.name in present else "" for port in ports]
    return listed[: max(map(listed.index, present)) + 1]


def onnx_graph(problem: Problem, outputs: Collection[str]) -> onnx.ModelProto:
    only = node(
        OP_IDS[problem.op],
        port_names(problem.definition.inputs, problem.inputs),
        port_names(problem.definition.outputs, outputs),
        **problem.attrs,
    )
    return model([only], problem.inputs, dict.fromkeys(outputs))
