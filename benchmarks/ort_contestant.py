"""ONNX Runtime WebGPU on a case, with the opset and the settings that suit it best."""

import itertools
import operator
import re
from collections.abc import Mapping
from typing import Any

import onnxruntime

from reference import oracles
from reference.nodes import Node
from reference.onnx_graphs import opsets
from wgpu_opgen.cases.timing import seconds_in_rotation, sets_needed

from . import onnx_runtime
from .job import Figures, Job

_OPTIONS: dict[str, Any] = {"enableInt64": "1", "validationMode": "disabled"}
_PREFERS_CHANNELS_LAST = re.compile("Conv|Pool|Resize|GridSample|DepthToSpace|SpaceToDepth")
_WEIGHTS = {"w", "r", "b"}
_MOST_SCALARS = 8
# ONNX Runtime's shape inference fails without these outputs.
_NOT_OPTIONAL = {"EmbedLayerNormalization": ["mask_index"]}


class OnnxRuntime:
    def __init__(self, job: Job) -> None:
        node = job.node(also=_NOT_OPTIONAL.get(job.op_name, ()))
        constants = _constants(job)
        layouts = ["NCHW"] + ["NHWC"] * bool(_PREFERS_CHANNELS_LAST.search(job.op_name))
        self._sessions = _sessions(node, constants, layouts)
        self._names = {
            name: f"output{position}"
            for position, name in enumerate(job.outputs_by_position)
            if name
        }
        self._outputs = {self._names[name]: spec for name, spec in job.case.outputs.items()}
        feeds = oracles.as_model(node, constants=constants)[1]
        self._first = onnx_runtime.BoundSession(self._sessions[0], feeds, self._outputs)
        same = self._sessions[0], self._first.inputs, self._outputs
        others = range(sets_needed(job.case.moved_bytes) - 1)
        self._sets = [self._first, *(onnx_runtime.BoundSession(*same) for _ in others)]

    def run(self) -> None:
        for session, tensors in itertools.product(self._sessions, self._sets):
            tensors.on(session)()
        onnx_runtime.wait()

    def results(self) -> Mapping[str, Any]:
        self._first()
        return {name: self._first.read(output) for name, output in self._names.items()}

    def time(self, sets: int, budget: float) -> Figures:
        def seconds(session: onnxruntime.InferenceSession) -> float:
            calls = [each.on(session) for each in self._sets[:sets]]
            return seconds_in_rotation(operator.call, calls, onnx_runtime.wait, budget)

        return {"seconds": min(map(seconds, self._sessions))}


def _constants(job: Job) -> set[int]:
    """The inputs that a model would hold, which the provider reads on the host or packs once."""
    has_weights = bool(re.search("Conv|LSTM|GRU|RNN", job.op_name))
    return {
        position
        for position, name in enumerate(job.inputs_by_position)
        # A node of only constants would be computed once, as the session is made.
        if name and position
        if job.definition.input(name).host
        or job.case.inputs[name].size <= _MOST_SCALARS
        or (has_weights and name in _WEIGHTS)
    }


def _sessions(node: Node, constants: set[int], layouts: list[str]) -> list[Any]:
    """One for each layout that runs on the GPU, at an opset with a kernel if there is one."""
    sessions, refusals = {}, []
    for layout in layouts:
        for opset in opsets(node.op_id, node.definition.since_version):
            graph, _ = oracles.as_model(node, opset, constants)
            try:
                with oracles.missing_kernels():
                    session = onnx_runtime.session(graph, preferredLayout=layout, **_OPTIONS)
            except (onnx_runtime.CpuFallbackError, oracles.NoKernelError) as error:
                refusals.append(error)
                continue
            if graph.graph.node[0].op_type in onnx_runtime.op_types(session, on_cpu=False):
                sessions[layout] = session
                break
            sessions.setdefault(layout, session)  # The op was expanded into others.
    if not sessions:
        raise max(refusals, key=lambda error: isinstance(error, onnx_runtime.CpuFallbackError))
    return list(sessions.values())
