"""ONNX Runtime's WebGPU provider, with data kept on the GPU."""

import copy
import functools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxruntime_ep_webgpu
from numpy.typing import NDArray

from reference.onnx_graphs import model, node

_FATAL_ONLY = 4
_SHAPE_ARITHMETIC = {
    *("Shape", "Size", "Slice", "Gather", "Concat", "Reshape", "Squeeze", "Unsqueeze", "Cast"),
    *("Add", "Sub", "Mul", "Div", "Neg", "Range", "ConstantOfShape", "Identity"),
}


class CpuFallbackError(Exception):
    """The provider would leave part of the graph to the CPU."""


def session_options(**provider_options: str) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.add_provider_for_devices([_device()], provider_options)
    return options


def session(
    graph: onnx.ModelProto, *, allow_cpu: bool = False, **provider_options: str
) -> onnxruntime.InferenceSession:
    """A session on the GPU. Unless `allow_cpu`, raises `CpuFallbackError` where a node is not.

    An op that the provider expands into others may still have its shape arithmetic on the CPU.
    """
    options = session_options(**provider_options)
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if not allow_cpu:
        options.intra_op_num_threads = 1
    made = onnxruntime.InferenceSession(graph.SerializeToString(), options, enable_fallback=0)
    given = {each.op_type for each in graph.graph.node}
    on_cpu = op_types(made, on_cpu=True)
    if op_types(made, on_cpu=False):
        on_cpu -= _SHAPE_ARITHMETIC - given
    if on_cpu and not allow_cpu:
        raise CpuFallbackError(f"{', '.join(sorted(on_cpu))} runs on the CPU")
    return made


def op_types(made: onnxruntime.InferenceSession, *, on_cpu: bool) -> set[str]:
    return {
        assigned.op_type
        for part in made.get_provider_graph_assignment_info()
        if (part.ep_name == "CPUExecutionProvider") == on_cpu
        for assigned in part.get_nodes()
    }


class BoundSession:
    """A session whose inputs and outputs stay on the GPU. Calling it queues one run."""

    def __init__(
        self,
        gpu_session: onnxruntime.InferenceSession,
        inputs: Mapping[str, Any],
        outputs: Mapping[str, Any],
    ) -> None:
        """Copies `inputs`: arrays, or another's `inputs`. An output needs `shape` and `dtype`."""
        self._session = gpu_session
        self._outputs = {name: self._allocate(spec) for name, spec in outputs.items()}
        self.inputs = {name: self._allocate(data) for name, data in inputs.items()}
        for name, value in self.inputs.items():
            value.update_inplace(inputs[name])
        self._bind(gpu_session)

    def on(self, gpu_session: onnxruntime.InferenceSession) -> "BoundSession":
        """Another session of the same model, on these very tensors."""
        other = copy.copy(self)
        other._bind(gpu_session)
        return other

    def __call__(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def read(self, output: str) -> NDArray[Any]:
        return np.asarray(self._outputs[output].numpy())

    def _bind(self, gpu_session: onnxruntime.InferenceSession) -> None:
        self._session, self._binding = gpu_session, gpu_session.io_binding()
        for name, value in self.inputs.items():
            self._binding.bind_ortvalue_input(name, value)
        for name, value in self._outputs.items():
            self._binding.bind_ortvalue_output(name, value)

    def _allocate(self, spec: Any) -> onnxruntime.OrtValue:
        if isinstance(spec, onnxruntime.OrtValue):
            shape, element = spec.shape(), spec.element_type()
        else:
            shape, element = spec.shape, np.dtype(spec.dtype).type
        return self._session.create_ortvalue_from_shape_and_type(shape, element, "webgpu")


def wait() -> None:
    """Returns once all sessions' queued work is done. Only a read-back waits, so this makes one."""
    _smallest_session().run(None, {"x": np.ones(1, np.float32)})


@functools.cache
def _smallest_session() -> onnxruntime.InferenceSession:
    one = np.ones(1, np.float32)
    return session(model([node("ai.onnx.Neg", ["x"], ["y"])], {"x": one}, {"y": one}))


@functools.cache
def _device() -> Any:
    # Without this the provider lists no device wherever it cannot see the PCI bus.
    os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    library = onnxruntime_ep_webgpu.get_library_path()
    onnxruntime.register_execution_provider_library("webgpu", library)
    provider = onnxruntime_ep_webgpu.get_ep_name()
    return next(device for device in onnxruntime.get_ep_devices() if device.ep_name == provider)
