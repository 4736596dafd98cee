"""Each node's fate, from the stages and the steps that a run uses."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ...errors import FeedError, RunError
from ..interface import Declared, NodeArg, refuse_unknown, stays_on_host
from ..nodes import name_in_file, op_id, subgraphs
from ..preparing.fusion.named_axes import NamedAxes
from ..preparing.loading import Source, load
from ..preparing.pipeline import prepare
from ..running.steps import make_block, steering_values
from .planning import DryRun
from .tables import table


class NodeFate(NamedTuple):
    name: str
    op_type: str
    fate: str
    """One of "runs", "fused", "folded", "dropped" and "waits"."""
    detail: str
    dispatches: int = 0


@dataclass(frozen=True)
class Explanation:
    """It prints as a table. The totals leave out the nodes that wait for values."""

    inputs: dict[str, str]
    """The dtype and the shape of each."""
    assumed: list[str]
    """The axes whose size was not given, and is taken as 1."""
    nodes: list[NodeFate]
    schedule: ops.Schedule
    weight_bytes: int

    def __str__(self) -> str:
        rows = [(n.name, n.op_type, n.fate, n.dispatches or "", n.detail) for n in self.nodes]
        counts, schedule = Counter(node.fate for node in self.nodes), self.schedule
        lines = [
            *table([("node", "type", "fate", "dispatches", "detail"), *rows], "<<<><"),
            "",
            "inputs: " + ", ".join(f"{name} {spec}" for name, spec in self.inputs.items()),
            *[_assumption(self.assumed)] * bool(self.assumed),
            "nodes: " + ", ".join(f"{count:,} {fate}" for fate, count in sorted(counts.items())),
            f"dispatches: {schedule.dispatches:,}",
            f"bytes: {self.weight_bytes:,} weights, {schedule.intermediate_bytes:,} intermediate, "
            f"{schedule.scratch_bytes:,} scratch, {schedule.result_bytes:,} result",
        ]
        if counts["waits"]:
            lines.append("The nodes that wait depend on values, and are not in these totals.")
        return "\n".join(lines)


def explain(
    path_or_bytes: Source,
    *,
    sizes: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    values: Mapping[str, Any] | None = None,
    outputs: Sequence[str] | None = None,
    device: ops.DeviceInfo | None = None,
    fused: bool = True,
) -> Explanation:
    """Tells what a run would do with each node. It needs no GPU.

    Args:
        path_or_bytes: An ONNX file, or its content.
        sizes: Of dynamic axes, by their names. Any other is 1.
        shapes: Of whole inputs, by their names.
        values: Of the inputs that decide a shape or a branch.
        outputs: Those to compute, by default all.
        device: By default WebGPU's default limits, with float16.
        fused: Whether to fuse nodes.
    """
    info = ops.DeviceInfo(features={"shader-f16"}) if device is None else device
    if not isinstance(info, ops.DeviceInfo):
        raise ops.ArgumentError(f"device must be a DeviceInfo, such as Device.info, got {info!r}")
    model = load(path_or_bytes)
    inputs = [value for value in model.graph.inputs if not value.is_initializer()]
    feed, assumed = _feed(inputs, sizes or {}, shapes or {}, values or {})
    names = [str(value.name) for value in model.graph.outputs]
    refuse_unknown("output", outputs or (), names)
    positions = [names.index(name) for name in outputs or names]
    file = _File(model.graph, [model.graph.outputs[at] for at in positions])

    trusts_names = NamedAxes(inputs).agree_in(feed)
    prepared = prepare(model, fused=fused, trusts_names=trusts_names, limits=info.limits)
    block = make_block(prepared, [prepared.outputs[at] for at in positions])
    graph, steering = ops.Graph(info), steering_values(block)
    specs = {name: ops.TensorSpec(a.shape, a.dtype.name) for name, a in feed.items()}
    items = {
        value: feed[name]
        if name in (values or ()) and stays_on_host(feed[name], value in steering)
        else graph.input(specs[name], name)
        for value, name in ((value, str(value.name)) for value in prepared.inputs)
    }
    try:
        run = DryRun(graph, block, items)
    except RunError as error:
        if not assumed:
            raise
        first, *rest = str(error).split("\n")
        raise RunError("\n".join([f"{first} ({_assumption(assumed)})", *rest])) from error
    described = {name: str(spec) for name, spec in specs.items()}
    fates = file.fates(prepared, run)
    return Explanation(described, assumed, fates, run.schedule, run.weight_bytes)


def _assumption(axes: Iterable[str]) -> str:
    return f"sizes not given, and taken as 1: {', '.join(axes)}"


def _feed(
    inputs: Sequence[ir.Value],
    sizes: Mapping[str, int],
    shapes: Mapping[str, Sequence[int]],
    values: Mapping[str, Any],
) -> tuple[dict[str, Any], list[str]]:
    """Arrays that take no memory where no values are given, and the axes that are assumed."""
    declared = [NodeArg.of(value) for value in inputs]
    refuse_unknown("input", [*shapes, *values], [each.name for each in declared])
    axes = dict.fromkeys(size for each in declared for size in each.shape if isinstance(size, str))
    refuse_unknown("axis", sizes, list(axes))
    feed: dict[str, Any] = {}
    assumed: list[str] = []
    for value, (name, shape) in zip(inputs, ((d.name, d.shape) for d in declared), strict=True):
        if not isinstance(value.type, ir.TensorType):
            raise FeedError(f"{name} is no tensor, and only models of tensors can be explained")
        if name in values:
            feed[name] = Declared(value).checked(values[name])
            continue
        if name not in shapes and value.shape is None:
            raise FeedError(f"the model states no rank for {name}, so its shape must be given")
        chosen = list(shapes.get(name, ()))
        for axis, size in enumerate(() if name in shapes else shape):
            known = sizes.get(size) if isinstance(size, str) else size
            if known is None:
                assumed.append(size if isinstance(size, str) else f"{name}[{axis}]")
                known = 1
            chosen.append(known)
        try:
            array = np.broadcast_to(np.zeros((), value.type.dtype.numpy()), chosen)
        except (ValueError, TypeError) as error:
            raise FeedError(f"{name} cannot have shape {chosen}") from error
        feed[name] = Declared(value).checked(array)
    return feed, list(dict.fromkeys(assumed))


class _File:
    """What is known of a model's nodes before preparing changes them."""

    def __init__(self, graph: ir.Graph, results: Iterable[ir.Value]) -> None:
        nodes = list(graph.all_nodes())
        self._types = {str(node.name): node.op_type for node in nodes}
        self._needed = {node.name for node in _leading_to(results)}
        self._constant = set[str | None]()
        for node in nodes:
            makers = (v.producer() for v in node.inputs if v and not v.is_initializer())
            if all(maker is not None and maker.name in self._constant for maker in makers):
                self._constant.add(node.name)

    def fates(self, prepared: ir.Graph, run: DryRun) -> list[NodeFate]:
        heirs, fused_into = defaultdict[str, list[ir.Node]](list), {}
        for node in prepared.all_nodes():
            heirs[name_in_file(node.name)].append(node)
            for name in node.meta.get("replaces", ()):
                fused_into[name_in_file(name)] = f"into {name_in_file(node.name)} ({node.op_type})"
        scheduled = set(run.schedule.nodes)
        fates = []
        for name, op_type in self._types.items():
            calls = [c for node in heirs[name] for c in run.calls.get(node, ()) if c in scheduled]
            if name not in self._needed:
                fate = "dropped", "no output needs it"
            elif calls:
                fate = "runs", "; ".join(map(repr, calls))
            elif name in fused_into and all(node.op_type == "Identity" for node in heirs[name]):
                fate = "fused", fused_into[name]
            else:
                fate = self._without_calls(name, heirs[name], run)
            fates.append(NodeFate(name, op_type, *fate, sum(call.dispatches for call in calls)))
        return fates

    def _without_calls(self, name: str, heirs: Sequence[ir.Node], run: DryRun) -> tuple[str, str]:
        for node in reversed(heirs):
            if cause := run.waiting.get(node):
                reason = "it depends on values" if cause == name else f"on {cause}"
                return "waits", f"{op_id(node)}, {reason}"
        if not run.not_taken.isdisjoint(heirs):
            return "dropped", "its branch is not taken"
        if calls := [call for node in heirs for call in run.calls.get(node, ())]:
            if any(call.created for call in calls):
                return "dropped", "only its shape is needed"
            return "folded", "a view of its input"
        if name in self._constant:
            return "folded", "at load"
        if not run.on_host.isdisjoint(heirs):
            return "folded", "on the host, for these shapes"
        if any(node in run.calls for node in heirs):
            return "folded", "it only passes tensors on"
        return "dropped", "the simplified graph does without it"


def _leading_to(results: Iterable[ir.Value]) -> Collection[ir.Node]:
    found = set[ir.Node]()
    pending: list[ir.Value | None] = list(results)
    while pending:
        value = pending.pop()
        if value is not None and (node := value.producer()) is not None and node not in found:
            found.add(node)
            pending += [*node.inputs, *(v for graph in subgraphs(node) for v in graph.outputs)]
    return found
