"""An ONNX node with its inputs, run through the public class of its op."""

import keyword
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import ml_dtypes  # noqa: F401 (gives numpy the dtypes "int4" and "uint4")
import numpy as np

import wgpu_ops
from reference.normalization import Array
from wgpu_opgen.analysis.naming import snake_case
from wgpu_opgen.cases.calling import as_default


@dataclass(frozen=True)
class Node:
    op_id: str
    inputs: Sequence[Any]
    """Arrays in ONNX's order, with None for one that is absent. A variadic port takes the rest."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """By their ONNX names. An array stands for a tensor."""
    outputs: Sequence[bool] = (True,)
    """Whether each output is wanted, in ONNX's order."""
    tunables: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        def shown(data: Array) -> str:
            return f"{data.dtype}{list(data.shape)}" + (f"={data.tolist()}" * (data.size <= 8))

        inputs = ", ".join("None" if x is None else shown(np.asarray(x)) for x in self.inputs)
        return f"{self.op_id}({inputs}) {self.attributes} outputs {self.outputs} {self.tunables}"

    @property
    def definition(self) -> Any:
        return wgpu_ops.load(self.op_id).definition

    def make(self, variant: str | None = None) -> Any:
        op_class: Any = wgpu_ops.load(self.op_id)
        return op_class(**self._arguments[0], tunables=self.tunables, variant=variant)

    def plan(self, device: Any, variant: str | None = None) -> Any:
        inputs = self._given(lambda data: wgpu_ops.TensorSpec(data.shape, data.dtype.name))
        return self.make(variant).plan(**inputs, outputs=self._optional_outputs, device=device)

    def run(self, device: Any, variant: str | None = None) -> list[Array]:
        """The outputs that are wanted."""
        inputs = self._given(lambda data: _upload(data, device))
        with as_default(wgpu_ops, device):
            result = self.make(variant).run(**inputs, outputs=self._optional_outputs)
        tensors = list(self._by_position(result))
        assert len(tensors) >= len(self.outputs), f"{self} gave only {len(tensors)} outputs"
        return [_download(t) for t, wanted in zip(tensors, self.outputs, strict=False) if wanted]

    @cached_property
    def _arguments(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The attributes and the inputs, by their Python names."""
        ports = self.definition.inputs
        arrays = [None if data is None else np.asarray(data) for data in self.inputs]
        assert len(arrays) <= len(ports) or ports[-1].variadic, f"{self} has too many inputs"
        inputs: dict[str, Any] = {
            port.name: arrays[position:] if port.variadic else data
            for position, (port, data) in enumerate(zip(ports, arrays, strict=False))
            if data is not None
        }
        attributes = {python_name(name): value for name, value in self.attributes.items()}
        return attributes, inputs

    def _given(self, on_device: Any) -> dict[str, Any]:
        given = {}
        for name, data in self._arguments[1].items():
            port = self.definition.input(name)
            if port.host:
                given[name] = data
            else:
                given[name] = list(map(on_device, data)) if port.variadic else on_device(data)
        return given

    @property
    def _optional_outputs(self) -> list[str]:
        ports = zip(self.definition.outputs, self.outputs, strict=False)
        return [port.name for port, wanted in ports if wanted and port.optional]

    def _by_position(self, result: Any) -> Iterator[Any]:
        for port in self.definition.outputs:
            value = getattr(result, port.name)
            if port.variadic:
                assert len(value) == len(self.outputs), f"{self} gave {len(value)} outputs"
            yield from value if port.variadic else [value]


def python_name(onnx_name: str) -> str:
    name = snake_case(onnx_name)
    return name + "_" * keyword.iskeyword(name)


def _upload(data: Array, device: Any) -> Any:
    name = data.dtype.name
    return wgpu_ops.tensor(
        data.astype(name.replace("int4", "int8"), copy=False), name, device=device
    )


def _download(tensor: Any) -> Array:
    return np.asarray(tensor).astype(tensor.dtype, copy=False)
