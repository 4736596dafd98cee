"""What every later stage takes for granted of a graph, whatever its ops are."""

import functools
import graphlib
from collections import Counter
from collections.abc import Iterator
from typing import cast

import onnx
import onnx_ir as ir

from ...errors import ModelError
from ..nodes import label, subgraphs

OLDEST_OPSET = 7
"""An older file runs if its ops have not changed since."""
_SHOWN_OF_A_CYCLE = 8


def sort_nodes(graph: ir.Graph) -> None:
    try:
        graph.sort()
    except ValueError:
        needs = {
            node: [*node.predecessors(), *(inner for each in subgraphs(node) for inner in each)]
            for node in graph.all_nodes()
        }
        try:
            graphlib.TopologicalSorter(needs).prepare()
        except graphlib.CycleError as error:
            names = [label(node) for node in error.args[1]]
            shown = names[:_SHOWN_OF_A_CYCLE] + ["..."] * (len(names) > _SHOWN_OF_A_CYCLE)
            raise ModelError(f"its nodes form a cycle: {' -> '.join(shown)}") from None
        raise


def name_nodes(graph: ir.Graph) -> None:
    """ONNX lets names be absent or repeated. Errors, explanations and profiles go by them."""
    seen = Counter[str]()
    for node in graph.all_nodes():
        output = next((value.name for value in node.outputs if value.name), node.op_type)
        name = stem = str(node.name or output).replace("#", "_")  # It marks the nodes we add.
        while seen[name]:
            seen[stem] += 1
            name = f"{stem}~{seen[stem]}"
        seen[name] += 1
        node.name = name


def refuse_malformed(model: ir.Model) -> None:
    opset = model.opset_imports.get("") or model.opset_imports.get("ai.onnx")
    if not model.graph.outputs:
        raise ModelError("it has no outputs")
    for graph in model.graphs():
        for value in filter(_is_undefined, graph.outputs):
            raise ModelError(f"nothing computes the output {value.name!r}")
        for node in graph:
            for fault in _faults(node, opset):
                raise ModelError(f"{label(node)} {fault}")


def _is_undefined(value: ir.Value) -> bool:
    return not (value.producer() is not None or value.is_graph_input() or value.is_initializer())


def _faults(node: ir.Node, opset: int | None) -> Iterator[str]:
    for value in node.inputs:
        if value is not None and _is_undefined(value):
            yield f"reads {value.name!r}, which nothing computes"
    if not node.outputs:
        yield "has no outputs"
    if node.domain:
        return
    if opset is None:
        yield "is of ai.onnx, and the model states no opset for that"
    elif schema := _schema(node.op_type, opset):
        later = _schema(node.op_type, max(opset, OLDEST_OPSET))
        if later and later.since_version > opset:
            yield f"has changed since opset {opset}, and the oldest known is {OLDEST_OPSET}"
        yield from _departures(node, schema)


def _departures(node: ir.Node, schema: onnx.defs.OpSchema) -> Iterator[str]:
    for at, formal in enumerate(schema.inputs[: schema.min_input]):
        is_optional = formal.option == onnx.defs.OpSchema.FormalParameterOption.Optional
        if at >= len(node.inputs) or (node.inputs[at] is None and not is_optional):
            yield f"lacks its input {formal.name}"
    if len(node.inputs) > schema.max_input:
        yield f"has {len(node.inputs)} inputs, and takes at most {schema.max_input}"
    for name, declared in schema.attributes.items():
        if (stated := node.attributes.get(name)) is None:
            if declared.required:
                yield f"lacks its attribute {name}"
        elif stated.type != (kind := ir.AttributeType(int(cast(int, declared.type)))):
            yield f"has {stated.type.name} for {name}, which must be {kind.name}"


@functools.lru_cache(1024)
def _schema(op_type: str, opset: int) -> onnx.defs.OpSchema | None:
    return onnx.defs.get_schema(op_type, opset) if onnx.defs.has(op_type, opset) else None
