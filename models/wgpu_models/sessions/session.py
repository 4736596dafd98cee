"""An ONNX model on the GPU, with the interface of onnxruntime's class of the same name."""

import copy
import functools
import threading
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import wgpu_ops as ops

from ..errors import FeedError, RunError
from .auditing.profiling import Profile, profile
from .binding import IOBinding, deliver
from .garbage import collection_paused
from .interface import ModelMetadata, NodeArg, refuse_unknown
from .options import get_available_providers
from .preparing.fusion.named_axes import NamedAxes
from .preparing.loading import Source, load
from .preparing.pipeline import prepare
from .running import items
from .running.culprit import blame_a_node
from .running.entry import Entry
from .running.weights import Weights

_IGNORED_OPTIONS = ("disabled_optimizers", "enable_fallback", "read_config_from_model")
_TURNS: WeakKeyDictionary[ops.Device, threading.Lock] = WeakKeyDictionary()
"""A device tells of a bad index without saying whose it was, so its runs take turns."""


class InferenceSession:
    """Any thread may run it.

    Args:
        path_or_bytes: An ONNX file, or its content.
        sess_options: A `graph_optimization_level` of `ORT_DISABLE_ALL` turns fusion off.
        providers, provider_options: Taken and not used: everything runs on the GPU.
        fused: Whether to fuse nodes.
        device: By default `wgpu_ops.default_device()`.
        options: The other keywords of onnxruntime, which are not used either.
    """

    @collection_paused()
    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        *,
        device: ops.Device | None = None,
        fused: bool = True,
        **options: object,
    ) -> None:
        for name in options.keys() - _IGNORED_OPTIONS:
            raise ops.ArgumentError(
                f"InferenceSession has no argument {name!r}; it has sess_options, providers, "
                "provider_options, device and fused"
            )
        model = load(path_or_bytes)
        graph = model.graph
        self._metadata = ModelMetadata.of(model)
        self._inputs = [NodeArg.of(v) for v in graph.inputs if not v.is_initializer()]
        self._overridable = [NodeArg.of(v) for v in graph.inputs if v.is_initializer()]
        self._outputs = [NodeArg.of(value) for value in graph.outputs]
        self._fused = fused and int(getattr(sess_options, "graph_optimization_level", 1)) != 0
        self._named_axes = NamedAxes(graph.inputs)
        has_other_graphs = self._overridable or (self._fused and self._named_axes.may_disagree)
        self._unprepared = model.clone() if has_other_graphs else None
        """For the feeds that need another graph. By then the file may have changed, or be gone."""
        self._weights = Weights(_checked_device(device))
        self._prepare = functools.partial(
            prepare, fused=self._fused, limits=self._weights.device.info.limits
        )
        self._graphs = {(frozenset[str](), True): self._prepare(model)}
        """By the initializers that a feed overrides, and whether it keeps to the names of axes."""
        self._entries: dict[Hashable, Entry] = {}
        self._required = {each.name for each in self._inputs}
        self._lock = threading.Lock()
        self._turn = _TURNS.setdefault(self._weights.device, threading.Lock())

    def get_inputs(self) -> list[NodeArg]:
        return copy.deepcopy(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return copy.deepcopy(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return copy.deepcopy(self._overridable)

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        """The named outputs, or else all, as numpy arrays. A feed may hold GPU tensors."""
        entry = self._entry(output_names, input_feed)
        with self._turn:
            try:
                return list(map(items.on_host, entry.run(input_feed)))
            except ops.ArgumentError as error:
                blame_a_node(entry.runner, entry.given(input_feed), self._weights)
                raise RunError(str(error)) from error

    def run_on_gpu(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]
    ) -> list[Any]:
        """As `run`, but the outputs are tensors, and nothing waits for them."""
        results = self._entry(output_names, input_feed).run(input_feed)
        return self._handed_over(results, input_feed)

    def io_binding(self) -> IOBinding:
        """For outputs that go to tensors of your own, such as a cache that is updated in place."""
        inputs, outputs = self._inputs + self._overridable, self._outputs
        return IOBinding([v.name for v in inputs], [v.name for v in outputs], self._weights.device)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: object = None) -> None:
        """Computes the bound outputs, and does not wait for them."""
        if not (isinstance(iobinding, IOBinding) and iobinding.targets):
            raise FeedError("iobinding must come from io_binding(), and have an output bound")
        targets, feed = iobinding.targets, iobinding.feed
        entry = self._entry(targets.keys(), feed, iobinding.updates)
        results = zip(targets, entry.run(feed), strict=True)
        apart = {name: item for name, item in results if name not in entry.in_place}
        own = dict(zip(apart, self._handed_over(apart.values(), feed), strict=True))
        iobinding.results = list((targets | deliver(own, targets)).values())

    def profile(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> Profile:
        """The GPU time that each node takes in such a run."""
        entry = self._entry(output_names, input_feed)
        return profile(entry.runner, self._weights, entry.given(input_feed))

    def _handed_over(self, results: Iterable[items.Item], feed: Mapping[str, Any]) -> list[Any]:
        """Tensors that the caller may change. A result can be a weight, an input or another."""
        device, kept = self._weights.device, self._weights.memories
        taken = {memory for given in feed.values() for memory in items.memories(given)}
        return [items.unshared(items.on_gpu(item, device), kept, taken) for item in results]

    def _entry(
        self, output_names: Any, feed: Mapping[str, Any], updated: tuple[tuple[str, str], ...] = ()
    ) -> Entry:
        names = () if output_names is None else output_names
        is_list = isinstance(names, Collection) and not isinstance(names, str)
        if not (is_list and all(isinstance(n, str) for n in names) and isinstance(feed, Mapping)):
            raise FeedError(
                "run takes a list of output names or None, and a dict of inputs by name"
            )
        overridden = frozenset(feed.keys() - self._required)
        trusts_names = not self._fused or self._named_axes.agree_in(feed)
        key = overridden, trusts_names
        with self._lock:
            if key not in self._graphs:
                known = [each.name for each in self._inputs + self._overridable]
                refuse_unknown("input", overridden, known)
                assert self._unprepared is not None
                model = self._unprepared.clone()
                self._graphs[key] = self._prepare(model, overridden, trusts_names=trusts_names)
            graph, outputs = self._graphs[key], tuple(names)
            if (entry := self._entries.get((graph, outputs, updated))) is None:
                known = [each.name for each in self._outputs]
                refuse_unknown("output", outputs, known)
                every = list(zip(known, graph.outputs, strict=True))
                by_name = dict(every)
                results = [(name, by_name[name]) for name in outputs] or every
                entry = Entry(graph, results, updated, self._weights)
                self._entries[graph, outputs, updated] = entry
            return entry


def _checked_device(device: object) -> ops.Device:
    if device is None:
        return ops.default_device()
    if not isinstance(device, ops.Device):
        raise ops.ArgumentError(
            f"device must be a wgpu_ops.Device, such as Device.open() gives, got {device!r}"
        )
    return device
