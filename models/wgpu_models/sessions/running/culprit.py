"""Finds the node in which the GPU met a bad value. The GPU itself tells only the op."""

from contextlib import suppress
from typing import Any

import wgpu_ops as ops

from .items import Items
from .runner import Cursor, Runner, advance, blaming
from .scopes import Eager
from .weights import Weights


class _Waiting(Eager):
    def call(self, op: Any, /, *inputs: Any, **keywords: Any) -> Any:
        results = super().call(op, *inputs, **keywords)
        self.weights.device.synchronize()
        return results


def blame_a_node(runner: Runner, items: Items, weights: Weights) -> None:
    """Runs the nodes one at a time, and raises `RunError` at the first that fails, if any does."""
    scope, cursor = _Waiting(items, weights), Cursor(runner.block)
    with suppress(ops.DeviceError):  # It keeps every value, for which there may be no memory.
        while step := (cursor := advance(scope, cursor)[0]).step:
            with blaming(step):
                step.run(scope, runner)
                weights.device.synchronize()
            cursor = cursor.next
