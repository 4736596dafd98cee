"""GPU time by node. The steps of a run are made one at a time, each under a profile of its own."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import wgpu_ops as ops

from ..nodes import name_in_file
from ..running.items import Item, Items
from ..running.runner import Runner, blaming
from ..running.scopes import Eager
from ..running.step import Block, Step
from ..running.weights import Weights
from .tables import table


class NodeTime(NamedTuple):
    name: str
    op_type: str
    """What ran, which for a fused node is not what the file has."""
    dispatches: int
    seconds: float


@dataclass(frozen=True)
class Profile:
    """It prints as a table."""

    nodes: list[NodeTime]
    """Those that dispatch, slowest first. One in a loop has the total of all its trips."""

    @property
    def seconds(self) -> float:
        return sum(node.seconds for node in self.nodes)

    def __str__(self) -> str:
        total = NodeTime("total", "", sum(node.dispatches for node in self.nodes), self.seconds)
        rows = [
            (f"{seconds * 1e6:,.1f}", f"{seconds / (total.seconds or 1):.1%}", count, op, name)
            for name, op, count, seconds in (*self.nodes, total)
        ]
        return "\n".join(table([("µs", "share", "dispatches", "op", "node"), *rows], ">>><<"))


def profile(runner: Runner, weights: Weights, items: Items) -> Profile:
    # The first run compiles and uploads, which leaves the GPU idle and its clock low.
    _Timer(runner, weights).run(runner.block, items)
    (timer := _Timer(runner, weights)).run(runner.block, items)
    nodes = [NodeTime(*key, count, timer.seconds[key]) for key, count in timer.counts.items()]
    return Profile(sorted((n for n in nodes if n.dispatches), key=lambda node: -node.seconds))


class _Timer:
    """Takes a runner's place, also for the steps that run a body."""

    def __init__(self, runner: Runner, weights: Weights) -> None:
        self.steering, self._weights = runner.steering, weights
        self.counts = Counter[tuple[str, str]]()
        self.seconds: dict[tuple[str, str], float] = {}
        self._timed = 0, 0.0

    def run(self, block: Block, items: Items) -> list[Item]:
        scope = Eager(dict(items), self._weights)
        last_readers = {value: step for step in block.steps for value in step.reads}
        for step in block.steps:
            before = self._timed
            with ops.profile() as found, blaming(step):
                branch = step.run(scope, self)
            self._add(step, found.passes, before)
            if branch:
                step.set_outputs(scope, self.run(branch, scope.items))
            for value in filter(None, step.reads):
                if last_readers[value] is step and value not in block.results:
                    scope.items.pop(value, None)
        return [scope[value] for value in block.results]

    def _add(self, step: Step, passes: Iterable[ops.PassTime], before: tuple[int, float]) -> None:
        """A loop's passes include those of its body, which have been counted since `before`."""
        times = [each.seconds for each in passes]
        count, seconds = before[0] + len(times), before[1] + sum(times)
        key = name_in_file(step.node.name), step.node.op_type
        self.counts[key] += count - self._timed[0]
        self.seconds[key] = self.seconds.get(key, 0) + max(seconds - self._timed[1], 0)
        self._timed = count, seconds
