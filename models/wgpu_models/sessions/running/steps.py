"""Makes the steps that lead to some of a graph's outputs, and finds the values that steer them."""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence

import onnx_ir as ir

import wgpu_ops as ops

from ..nodes import op_id
from . import control_flow, sequences
from .computing import Compute, Draw, HasElement, Measure, PassOn
from .step import Block, Step


def make_block(graph: ir.Graph, results: Sequence[ir.Value]) -> Block:
    wanted: set[ir.Value] = set(results)
    steps = []
    for node in reversed(graph):
        if not wanted.isdisjoint(node.outputs):
            steps.append(step := _kind(node)(node, wanted))
            wanted.update(filter(None, step.reads))
    return Block(steps[::-1], tuple(results))


def _kind(node: ir.Node) -> Callable[[ir.Node, Collection[ir.Value]], Step]:
    if op_id(node) in OWN_STEPS:
        return OWN_STEPS[op_id(node)]
    is_random = any(port.name == "draw" for port in ops.load(op_id(node)).definition.inputs)
    return Draw if is_random else Compute


def steering_values(block: Block) -> set[ir.Value]:
    """Those that a shape or a branch depends on through shape arithmetic alone.

    An input among them is best kept on the host, where it costs no read-back.
    """
    steps = list(_all_steps(block))
    sources: dict[ir.Value, list[ir.Value]] = {}
    on_gpu_only: set[ir.Value] = set()
    for step in steps:
        for output in step.outputs:
            needed = step.host_sources(output)
            sources[output] = list(filter(None, needed or ()))
            if needed is None or not on_gpu_only.isdisjoint(sources[output]):
                on_gpu_only.add(output)
    steering: set[ir.Value] = set()
    pending = [value for step in steps for value in step.steered_by if value]
    while pending:
        if (value := pending.pop()) not in steering and value not in on_gpu_only:
            steering.add(value)
            pending += sources.get(value, ())
    return steering


def _all_steps(block: Block) -> Iterator[Step]:
    for step in block.steps:
        for inner in step.blocks:
            yield from _all_steps(inner)
        yield step


_KINDS: dict[str, Callable[[ir.Node, Collection[ir.Value]], Step]] = {
    **dict.fromkeys(("Shape", "Size"), Measure),
    **dict.fromkeys(("Identity", "Optional", "OptionalGetElement"), PassOn),
    "OptionalHasElement": HasElement,
    **dict.fromkeys(sequences.FUNCTIONS, sequences.SequenceStep),
    **{
        kind.__name__: functools.partial(kind, make_block=make_block)
        for kind in (
            control_flow.If,
            control_flow.Loop,
            control_flow.Scan,
            control_flow.SequenceMap,
        )
    },
}
OWN_STEPS = {f"ai.onnx.{name}": kind for name, kind in _KINDS.items()}
"""By op id: the nodes that are no call of an op."""
