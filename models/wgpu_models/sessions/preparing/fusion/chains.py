"""Joins elementwise nodes into chains, each of which is one dispatch."""

import itertools

import onnx_ir as ir

from ... import folding
from ...nodes import op_id
from .activations import as_activation
from .inference import Inference
from .rules import Match, is_float, number
from .shapes import shape_of

_BINARY = {f"ai.onnx.{name}" for name in ("Add", "Div", "Max", "Min", "Mul", "Pow", "PRelu", "Sub")}
_MOST_TENSORS = 7
_MOST_STEPS = 32

Step = tuple[str, list[ir.Value | float]]


def fuse_chains(model: ir.Model, inference: Inference) -> None:
    """A chain has any form and length, which no pattern can say. It grows from its last node."""
    nodes = list(model.graph.all_nodes())
    positions = {node: at for at, node in enumerate(nodes)}
    for last in reversed(nodes):
        if last.graph is not None and (step := _step(last)):
            chain = _grown({last: step}, positions)
            if len(chain) > 1:
                match = Match(last, inference, {})
                match.finish(_fused(match, chain))


def _step(node: ir.Node) -> Step | None:
    output = node.outputs[0]
    if not is_float(output) or _may_be_shape_arithmetic(output):
        return None
    inputs = [value for value in node.inputs if value is not None]
    if op_id(node) in _BINARY and [value.dtype for value in inputs] == [output.dtype] * 2:
        return node.op_type, [v if (given := number(v)) is None else given for v in inputs]
    if activation := as_activation(node):
        return activation[0], [inputs[0], *activation[1]]
    return None


def _may_be_shape_arithmetic(value: ir.Value) -> bool:
    """That must stay on the host, or each run would wait to read it back."""
    if value.meta.get("is_data"):
        return False
    if (shape := shape_of(value)) is None:
        return True
    return len(shape) < 2 and all(isinstance(n, int) and n <= folding.SMALL for n in shape)


def _grown(chain: dict[ir.Node, Step], positions: dict[ir.Node, int]) -> dict[ir.Node, Step]:
    """With the nodes that only it reads. They are in the graph's order."""
    graph = next(iter(chain)).graph
    while len(chain) < _MOST_STEPS:
        for value in _tensors(chain):
            node = value.producer()
            if node is None or node.graph is not graph or value.is_graph_output():
                continue
            step = all(reader in chain for reader in value.consumers()) and _step(node)
            if step and len(_tensors(chain | {node: step})) <= _MOST_TENSORS:
                chain[node] = step
                break
        else:
            break
    return {node: chain[node] for node in sorted(chain, key=positions.__getitem__)}


def _tensors(chain: dict[ir.Node, Step]) -> list[ir.Value]:
    read = (given for _, inputs in chain.values() for given in inputs)
    return [
        *dict.fromkeys(v for v in read if isinstance(v, ir.Value) and v.producer() not in chain)
    ]


def _fused(match: Match, chain: dict[ir.Node, Step]) -> ir.Value:
    tensors = _tensors(chain)
    read = [given for _, inputs in chain.values() for given in inputs]
    constants = [given for given in read if isinstance(given, float)]
    values = [*tensors, *[None] * len(constants), *(node.outputs[0] for node in chain)]
    next_constant = itertools.count(len(tensors))
    return match.add(
        "wgpu.ops.Elementwise",
        *tensors,
        steps=[name for name, _ in chain.values()],
        arguments=[next(next_constant) if isinstance(v, float) else values.index(v) for v in read],
        **({"constants": constants} if constants else {}),
    )
