"""One way into a graph: the outputs that are asked for, and those that replace an input."""

from collections.abc import Iterable, Mapping
from typing import Any

import onnx_ir as ir

import wgpu_ops as ops

from ...errors import FeedError
from ..interface import Declared, stays_on_host
from . import items
from .computing import Compute
from .runner import Runner
from .steps import make_block
from .weights import Weights


class Entry:
    def __init__(
        self,
        graph: ir.Graph,
        results: Iterable[tuple[str, ir.Value]],
        updates: Iterable[tuple[str, str]],
        weights: Weights,
    ) -> None:
        """`updates` has the names of outputs, each with an input whose tensor it is bound to."""
        named = list(results)
        block = make_block(graph, [value for _, value in named])
        self._device = weights.device
        self._inputs = {each.name: each for each in map(Declared, graph.inputs)}
        makers = {
            v: step for step in block.steps if isinstance(step, Compute) for v in step.outputs
        }
        outputs = dict(named)
        self.in_place = {
            name
            for name, source in updates
            if (value := outputs[name]) in makers and block.results.count(value) == 1
            if makers[value].update_in_place(self._inputs[source].value, value)
        }
        """The outputs that a run writes straight to their input's tensor."""
        self.runner = Runner(block, weights)

    def given(self, feed: Mapping[str, Any]) -> items.Items:
        device, steering, given = self._device, self.runner.steering, {}
        if missing := [n for n, v in self._inputs.items() if n not in feed and not v.is_optional]:
            raise FeedError(f"the feed lacks {', '.join(missing)}")
        for name, declared in self._inputs.items():
            item = declared.checked(feed.get(name), device)
            if not isinstance(item, ops.Tensor):
                stays = stays_on_host(item, declared.value in steering)
                item = item.copy() if stays else items.on_gpu(item, device)
            given[declared.value] = item
        return given

    def run(self, feed: Mapping[str, Any]) -> list[items.Item]:
        return self.runner.run(self.runner.block, self.given(feed))
