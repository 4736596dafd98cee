"""The interface of `onnx.backend`, by which onnx's own tests drive `InferenceSession`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend, BackendRep

from .errors import FeedError, ModelError
from .sessions.preparing.upgrading import NEWEST_OPSET
from .sessions.session import InferenceSession


class Prepared(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """`inputs` are by name, or in the graph's order."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [declared.name for declared in self.session.get_inputs()]
            if len(values) != len(names):
                raise FeedError(f"the model has the inputs {names}, and got {len(values)}")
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
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: object = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        """`inputs` has an array for each that the node names. `opset_version` may be given."""
        names = [name for name in node.input if name]
        if len(inputs) != len(names):
            raise FeedError(f"the node has the inputs {names}, and got {len(inputs)}")
        feed = dict(zip(names, map(np.asarray, inputs), strict=True))
        described = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {node.domain: 1, "": options.get("opset_version", NEWEST_OPSET)}
        model = helper.make_model(
            helper.make_graph([node], "node", described, outputs),
            opset_imports=[helper.make_opsetid(*each) for each in opsets.items()],
        )
        return cls.prepare(model).run(feed)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """onnx names a device by where the caller's arrays are."""
        return device == "CPU"


is_compatible = WgpuBackend.is_compatible
prepare = WgpuBackend.prepare
run_model = WgpuBackend.run_model
run_node = WgpuBackend.run_node
supports_device = WgpuBackend.supports_device
