"""Settles which ports a request has, and the dtype of each."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field

from ..language.dtypes import DTYPES
from ..language.errors import ArgumentError
from ..language.wording import listed, unknown
from .definition import Definition, Input, Output
from .request import Request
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

    def bind_inputs(self, request: Request) -> None:
        for port in self.definition.inputs:
            for name in _names(port, request.inputs):
                self.bind(port, request.inputs[name].dtype, name)
            if port.name not in self.dtypes and not port.optional:
                raise ArgumentError(f"{port.name} is required")

    def bind_outputs(self, request: Request, code_of: Callable[[Output], object]) -> None:
        """`code_of` gives the ONNX code of the dtype of an output that states one."""
        declared = self.definition.outputs
        if request.outputs:
            names = [port.name for port in declared]
            items = {name for port in declared for name in _names(port, request.outputs)}
            for name, destination in request.outputs.items():
                if name not in names and not (destination and name in items):
                    raise ArgumentError(unknown("output", name, names))
        outputs = [port for port in declared if port.name not in self.definition.input_names]
        for port in outputs:
            for name in _names(port, request.outputs):
                if destination := request.outputs[name]:
                    self.bind(port, destination.dtype, name)
        for port in outputs:
            if port.optional and port.name not in request.outputs and port.name not in self.dtypes:
                continue
            is_settled = self.first_ports.get(port.dtype, port).name != port.name
            if port.dtype_code or (port.dtype_attribute and not is_settled):
                stated = self._by_code(port, code_of(port))
                if (given := self.dtypes.get(port.name, stated)) != stated:
                    raise ArgumentError(f"out for {port.name} must be {stated}, got {given}")
                self.bind(port, stated)
            elif port.name not in self.dtypes:
                self.bind(port, self._inferred(port))

    def _by_code(self, port: Output, code: object) -> str:
        by_code = {DTYPES[dtype].onnx_code: dtype for dtype in self.definition.allowed_dtypes(port)}
        for known, dtype in by_code.items():
            if known == code:
                return dtype
        what = port.dtype_attribute or f"the dtype of {port.name}"
        expected = listed(f"{known} ({dtype})" for known, dtype in by_code.items())
        raise ArgumentError(f"{what} must be {expected}, got {code!r}")

    def _inferred(self, port: Output) -> str:
        if port.dtype in self.first_ports:
            return self.dtypes[self.first_ports[port.dtype].name]
        allowed = self.definition.allowed_dtypes(port)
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
