"""An ONNX model on the GPU, with the interface of onnxruntime's class of the same name."""

import functools
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ..errors import FeedError
from . import folding
from .interface import ModelMetadata, NodeArg, checked_feed
from .preparing.fusion.named_axes import NamedAxes
from .preparing.loading import Source, load
from .preparing.pipeline import prepare
from .running import items
from .running.runner import Runner
from .running.steps import make_block
from .running.weights import Weights

PROVIDER = "WgpuExecutionProvider"


class InferenceSession:
    """Any thread may run it.

    Args:
        path_or_bytes: An ONNX file, or its content.
        sess_options: A `graph_optimization_level` of `ORT_DISABLE_ALL` turns fusion off.
        providers, provider_options: Taken and not used: everything runs on the GPU.
        fused: Whether to fuse nodes.
        device: By default `wgpu_ops.default_device()`.
    """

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
        self._source = path_or_bytes
        model = load(path_or_bytes)
        graph = model.graph
        self._metadata = ModelMetadata.of(model)
        self._inputs = [NodeArg.of(v) for v in graph.inputs if not v.is_initializer()]
        self._overridable = [NodeArg.of(v) for v in graph.inputs if v.is_initializer()]
        self._outputs = [NodeArg.of(value) for value in graph.outputs]
        self._fused = fused and int(getattr(sess_options, "graph_optimization_level", 1)) != 0
        self._named_axes = NamedAxes(graph.inputs)
        self._weights = Weights(device or ops.default_device())
        self._prepare = functools.partial(
            prepare, fused=self._fused, limits=self._weights.device.info.limits
        )
        self._graphs = {(frozenset[str](), True): self._prepare(model)}
        """By the initializers that a feed overrides, and whether it keeps to the names of axes."""
        self._runners: dict[tuple[ir.Graph, tuple[str, ...]], Runner] = {}
        self._lock = threading.Lock()

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._overridable)

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        """The named outputs, or else all, as numpy arrays. A feed may hold GPU tensors."""
        return list(map(items.on_host, self._run(output_names, input_feed)))

    def run_on_gpu(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]
    ) -> list[Any]:
        """As `run`, but the outputs are tensors, and nothing waits for them."""
        results = self._run(output_names, input_feed)
        return [items.on_gpu(item, self._weights.device) for item in results]

    def _run(self, output_names: Sequence[str] | None, feed: Mapping[str, Any]) -> list[Any]:
        if not isinstance(feed, Mapping) or isinstance(output_names, str):
            raise FeedError(
                "run takes a list of output names or None, and a dict of inputs by name"
            )
        graph, runner = self._runner(tuple(output_names or ()), feed)
        given = {}
        for value in graph.inputs:
            if value.name not in feed and not isinstance(value.type, ir.OptionalType):
                raise FeedError(f"the input {value.name} is missing")
            item = checked_feed(value, feed.get(str(value.name)))
            steers = (
                value in runner.steering
                and isinstance(item, np.ndarray)
                and item.size <= folding.SMALL
            )
            given[value] = item.copy() if steers else items.on_gpu(item, self._weights.device)
        return runner.run(runner.block, given)

    def _runner(self, outputs: tuple[str, ...], feed: Mapping[str, Any]) -> tuple[ir.Graph, Runner]:
        overridden = frozenset(feed.keys() - {declared.name for declared in self._inputs})
        trusts_names = not self._fused or self._named_axes.agree_in(feed)
        key = overridden, trusts_names
        with self._lock:
            if key not in self._graphs:
                _refuse_unknown("input", overridden, self._overridable, self._inputs)
                self._graphs[key] = self._prepare(
                    load(self._source), overridden, trusts_names=trusts_names
                )
            graph = self._graphs[key]
            if (graph, outputs) not in self._runners:
                _refuse_unknown("output", outputs, self._outputs, self._outputs)
                by_name = dict(
                    zip((each.name for each in self._outputs), graph.outputs, strict=True)
                )
                results = [by_name[name] for name in outputs] or list(graph.outputs)
                self._runners[graph, outputs] = Runner(make_block(graph, results), self._weights)
            return graph, self._runners[graph, outputs]


def _refuse_unknown(
    what: str, names: Any, allowed: Sequence[NodeArg], shown: Sequence[NodeArg]
) -> None:
    for name in names:
        if all(name != each.name for each in allowed):
            known = ", ".join(each.name for each in shown)
            raise FeedError(f"the model has no {what} {name!r}; it has {known}")
