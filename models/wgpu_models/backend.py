"""The interface of `onnx.backend`, by which onnx's own tests drive `InferenceSession`."""

from collections.abc import Mapping
from typing import Any

import onnx
from onnx.backend.base import Backend, BackendRep

from .errors import ModelError
from .sessions.session import InferenceSession


class Prepared(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """`inputs` are by name, or in the graph's order."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = (declared.name for declared in self.session.get_inputs())
            inputs = dict(zip(names, values, strict=True))
        return tuple(self.session.run(None, inputs))


class WgpuBackend(Backend):
    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:
        try:
            cls.prepare(model, device, **options)
        except ModelError:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> Prepared:
        return Prepared(InferenceSession(model.SerializeToString()))

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """onnx names a device by where the caller's arrays are."""
        return device == "CPU"


is_compatible = WgpuBackend.is_compatible
prepare = WgpuBackend.prepare
run_model = WgpuBackend.run_model
supports_device = WgpuBackend.supports_device
