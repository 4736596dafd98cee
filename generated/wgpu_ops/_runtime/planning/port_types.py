"""Settles which ports a request has, and the dtype of each."""

from collections.abc import Container
from dataclasses import dataclass, field

from ..language.dtypes import DTYPES
from ..language.errors import ArgumentError
from ..language.wording import listed, unknown
from .definition import Definition, Input, Output
from .request import Request, Settings
from .variadic import item_name, items_among


@dataclass
class PortTypes:
    definition: Definition
    dtypes: dict[str, str] = field(default_factory=dict)
    """The logical dtype of each port that is present."""
    first_ports: dict[str, Input | Output] = field(default_factory=dict)
    """The port that bound each type variable."""

    def bind(self, port: Input | Output, dtype: str, name: str = "") -> None:
        """`name` is that of the tensor, if the port is variadic."""
        name = name or port.name
        allowed = self.definition.allowed_dtypes(port)
        if dtype not in allowed:
            accepted = listed(filter(None, (port.storage, *allowed)))
            raise ArgumentError(f"{name} must be {accepted}, got {dtype}")
        self.dtypes.setdefault(port.name, dtype)
        first = self.first_ports.setdefault(port.dtype, port)
        if self.dtypes[first.name] != dtype:
            expected = self.dtypes[first.name]
            model = item_name(first.name, 0) if first.variadic else first.name
            raise ArgumentError(f"{name} must be {expected} like {model}, got {dtype}")

    def infer(self, port: Output, settings: Settings) -> str:
        allowed = self.definition.allowed_dtypes(port)
        if port.dtype in self.first_ports:
            return self.dtypes[self.first_ports[port.dtype].name]
        if port.dtype_attribute:
            code = settings.attributes[port.dtype_attribute]
            by_code = {DTYPES[dtype].onnx_code: dtype for dtype in allowed}
            if code not in list(by_code):
                expected = listed(f"{known} ({dtype})" for known, dtype in by_code.items())
                raise ArgumentError(f"{port.dtype_attribute} must be {expected}, got {code!r}")
            return by_code[code]
        of_inputs = (self.dtypes.get(other.name) for other in self.definition.inputs)
        for dtype in allowed if len(allowed) == 1 else of_inputs:
            if dtype is not None and dtype in allowed:
                return dtype
        raise ArgumentError(
            f"the dtype of {port.name} ({listed(allowed)}) does not follow from the inputs: "
            f"pass out={{{port.name!r}: TensorSpec(shape, dtype)}}"
        )


def _names(port: Input | Output, given: Container[str]) -> list[str]:
    return items_among(port.name, given) if port.variadic else [port.name] * (port.name in given)


def port_types(definition: Definition, settings: Settings, request: Request) -> PortTypes:
    output_names = [port.name for port in definition.outputs]
    items = {name for port in definition.outputs for name in _names(port, request.outputs)}
    for name, destination in request.outputs.items():
        if name not in output_names and not (destination and name in items):
            raise ArgumentError(unknown("output", name, output_names))
    types = PortTypes(definition)
    for port in definition.inputs:
        for name in _names(port, request.inputs):
            types.bind(port, request.inputs[name].dtype, name)
        if port.name not in types.dtypes and not port.optional:
            raise ArgumentError(f"{port.name} is required")
    input_names = {port.name for port in definition.inputs}
    for output in definition.outputs:
        if output.name in input_names:
            continue
        for name in _names(output, request.outputs):
            if destination := request.outputs[name]:
                types.bind(output, destination.dtype, name)
    for output in definition.outputs:
        wanted = output.name in request.outputs or not output.optional
        if wanted and output.name not in types.dtypes and output.name not in input_names:
            types.bind(output, types.infer(output, settings))
    return types
