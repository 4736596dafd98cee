"""Inputs and outputs that stay bound from run to run, as in onnxruntime's class of this name."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import wgpu_ops as ops

from ..errors import FeedError
from .interface import refuse_unknown
from .running import items

_Updates = tuple[tuple[str, str], ...]


class IOBinding:
    """What `session.io_binding()` gives. Tensors stand for OrtValues. It serves one thread."""

    def __init__(self, inputs: Iterable[str], outputs: Iterable[str], device: ops.Device) -> None:
        self._input_names, self._output_names = list(inputs), list(outputs)
        self._device = device
        self.feed: dict[str, Any] = {}
        self.targets: dict[str, ops.Tensor | None] = {}
        """By output, in the order of binding. None where each run makes a new tensor."""
        self.results: list[Any] | None = None
        self._updates: _Updates | None = None

    @property
    def updates(self) -> _Updates:
        """Each output whose tensor is an input, with that input, if no other shares its memory."""
        if (found := self._updates) is None:
            found = _find_updates(self.feed, self.targets)
            # The tensors in a list can change with no call here.
            if not any(isinstance(given, list) for given in self.feed.values()):
                self._updates = found
        return found

    def bind_cpu_input(self, name: str, arr_on_cpu: object) -> None:
        """Each run uploads what the array holds then."""
        refuse_unknown("input", [name], self._input_names)
        if not (isinstance(arr_on_cpu, np.ndarray) and isinstance(self.feed.get(name), np.ndarray)):
            self._updates = None
        self.feed[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: ops.Tensor) -> None:
        self.bind_cpu_input(name, self._tensor(name, ortvalue))

    def bind_output(self, name: str, device_type: str = "", device_id: int = 0) -> None:
        """Each run makes a new tensor for it, on the session's device whichever is named."""
        self._bind(name, None)

    def bind_ortvalue_output(self, name: str, ortvalue: ops.Tensor) -> None:
        """Each run writes to the tensor, which may be an input too."""
        self._bind(name, self._tensor(name, ortvalue))

    def get_outputs(self) -> list[Any]:
        """The last run's tensors, in the order in which the outputs were bound."""
        if self.results is None:
            raise FeedError("the binding has no outputs until run_with_iobinding has run")
        return list(self.results)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return list(map(items.on_host, self.get_outputs()))

    def clear_binding_inputs(self) -> None:
        self.feed, self._updates = {}, None

    def clear_binding_outputs(self) -> None:
        self.targets, self.results, self._updates = {}, None, None

    def synchronize_inputs(self) -> None:
        self._device.synchronize()

    def synchronize_outputs(self) -> None:
        self._device.synchronize()

    def _bind(self, name: str, target: ops.Tensor | None) -> None:
        refuse_unknown("output", [name], self._output_names)
        self.targets[name], self._updates = target, None

    def _tensor(self, name: str, given: object) -> ops.Tensor:
        if not isinstance(given, ops.Tensor):
            raise FeedError(
                f"{name} must be bound to a wgpu_ops.Tensor, got {type(given).__name__}"
            )
        if given.device is not self._device:
            raise FeedError(f"{name} is on another device than the session")
        return given


def _find_updates(feed: Mapping[str, Any], targets: Mapping[str, ops.Tensor | None]) -> _Updates:
    inputs: dict[object, str | None] = {}
    for name, given in feed.items():
        for memory in items.memories(given):
            inputs[memory] = None if memory in inputs else name
    outputs: dict[object, str] = {}
    found = []
    for name, target in targets.items():
        if target is None:
            continue
        if (first := outputs.setdefault(memory := target.memory, name)) != name:
            raise FeedError(f"{first} and {name} are bound to the same tensor")
        if (source := inputs.get(memory)) and feed[source] is target:
            found.append((name, source))
    return tuple(found)


def deliver(results: Mapping[str, Any], targets: Mapping[str, ops.Tensor | None]) -> dict[str, Any]:
    """Copies results to their targets. Gives each target, or the result that has none."""
    copied = {name: target for name in results if (target := targets[name]) is not None}
    for name, target in copied.items():
        found = getattr(results[name], "spec", "no tensor")
        if found != target.spec:
            raise FeedError(f"{name} is bound to a tensor of {target.spec}, and is {found}")
    for name, target in copied.items():
        ops.Identity()(results[name], out=target)
    return {**results, **copied}
