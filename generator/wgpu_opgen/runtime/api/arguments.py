"""Sorts out the arguments of a call: which are tensors, on what device, and of which dtype."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..gpu.device import Device, as_device
from ..language.errors import ArgumentError
from ..planning.definition import Definition, Input, Output
from ..planning.request import Request
from ..planning.spec import TensorSpec
from .creation import is_tensor
from .host_data.conversion import conversions, widenings
from .host_data.elements import NARROW, HostArray
from .host_data.intake import host_array


class Arguments:
    """Nothing here touches the GPU, so `plan` and `explain` see a call exactly as it would run."""

    def __init__(
        self,
        definition: Definition,
        inputs: Sequence[object],
        args: Sequence[object],
        outputs: Iterable[str] | None,
        out: object,
    ) -> None:
        self._definition = definition
        self.inputs: dict[str, Any] = {}
        """Tensors, specs and host arrays, in declaration order."""
        for port, value in zip(definition.inputs, inputs, strict=True):
            if _is_described(value):
                self.inputs[port.name] = value
            elif value is not None:
                self.inputs[port.name] = host_array(port.name, value)
        self.destinations = self._destinations(out)
        """Tensors and specs."""
        self.device = self._device()
        """That of the tensors. None if there are none."""
        self.specs = self._input_specs()
        """The inputs as they are, or will be, on the GPU."""

        named: dict[str, TensorSpec | None] = dict.fromkeys(output_names(outputs))
        named |= _as_declared(definition.outputs, _specs(self.destinations))
        values = zip(definition.args, args, strict=True)
        declared = _as_declared(definition.inputs, self.specs | self._widened())
        self.request = Request(
            declared,
            named,
            {arg.name: value for arg, value in values if value is not None},
            {name: spec.dtype for name, spec in self.specs.items() if spec is not declared[name]},
        )

    def _destinations(self, out: object) -> dict[str, Any]:
        if not isinstance(out, Mapping):
            out = {self._definition.outputs[0].name: out}
        destinations = {name: value for name, value in out.items() if value is not None}
        for name, value in destinations.items():
            if not _is_described(value):
                wanted = f"a Tensor or a TensorSpec, got {type(value).__name__}"
                raise ArgumentError(f"out for {name} must be {wanted}")
        return destinations

    def _device(self) -> Device | None:
        values = (*self.inputs.items(), *self.destinations.items())
        devices = [(name, as_device(value.device)) for name, value in values if is_tensor(value)]
        for name, device in devices[1:]:
            if device is not devices[0][1]:
                raise ArgumentError(
                    f"{name} is on another device than {devices[0][0]}; "
                    f"move it with tensor({name}, device={devices[0][0]}.device)"
                )
        return devices[0][1] if devices else None

    def _input_specs(self) -> dict[str, TensorSpec]:
        """Gives host data a dtype that its port allows, in agreement with the other arguments."""
        definition = self._definition
        specs, destinations = _specs(self.inputs), _specs(self.destinations)
        bound = {
            p.dtype: destinations[p.name].dtype
            for p in definition.outputs
            if p.name in destinations
        }
        bound |= {p.dtype: specs[p.name].dtype for p in definition.inputs if p.name in specs}

        ports = [p for p in definition.inputs if p.name in self.inputs and p.name not in specs]
        for port in sorted(ports, key=lambda port: _freedom(self.inputs[port.name])):
            array = self.inputs[port.name]
            allowed = definition.allowed_dtypes(port)
            options = [dtype for dtype in conversions(array) if dtype in allowed]
            if bound.get(port.dtype) in options and array.dtype not in allowed:
                options = [bound[port.dtype]]
            # Where nothing suits, the data keeps its own dtype and planning says what is wrong.
            dtype = options[0] if options else array.default_dtype
            if (
                dtype == "int32"
                and "int64" in options
                and _decides_alone(definition, port)
                and not array.fits(dtype)
            ):
                dtype = "int64"
            bound.setdefault(port.dtype, dtype)
            if (
                options
                and port.storage
                and (port.narrowing == "checked" or array.fits(port.storage))
            ):
                dtype = port.storage
            specs[port.name] = TensorSpec(array.shape, dtype)
        return {name: specs[name] for name in self.inputs}

    def _widened(self) -> dict[str, TensorSpec]:
        """The narrow inputs that are read as 32-bit integers."""
        definition, widened = self._definition, {}
        for name, spec in self.specs.items():
            if spec.dtype not in NARROW:
                continue
            port = next(port for port in definition.inputs if port.name == name)
            allowed = (*definition.allowed_dtypes(port), port.storage)
            options = [dtype for dtype in widenings(spec.dtype) if dtype in allowed]
            in_place = any(output.name == port.name for output in definition.outputs)
            if options and spec.dtype not in allowed and not in_place:
                widened[port.name] = TensorSpec(spec.shape, options[0])
        return widened


def output_names(outputs: Iterable[str] | None) -> tuple[str, ...]:
    if isinstance(outputs, str):
        return (outputs,)
    if isinstance(outputs, Iterable | None):
        names = tuple(outputs or ())
        if all(isinstance(name, str) for name in names):
            return names
    raise ArgumentError(f"outputs must list the names of outputs, got {outputs!r}")


def _is_described(value: object) -> bool:
    """Whether it is a tensor or a spec, of this or of another generated package."""
    return is_tensor(value) or type(value).__name__ == TensorSpec.__name__


def _specs(values: Mapping[str, Any]) -> dict[str, TensorSpec]:
    return {
        name: TensorSpec(value.shape, value.dtype)
        for name, value in values.items()
        if not isinstance(value, HostArray)
    }


def _as_declared(
    ports: Sequence[Input | Output], specs: Mapping[str, TensorSpec]
) -> dict[str, TensorSpec]:
    """A tensor that already has an int64 port's storage type stands for an int64 one."""
    storage = {port.name: port.storage for port in ports}
    return {
        name: TensorSpec(spec.shape, "int64") if storage.get(name) == spec.dtype else spec
        for name, spec in specs.items()
    }


def _decides_alone(definition: Definition, port: Input) -> bool:
    """Whether no other port follows its dtype, so that its values may choose one."""
    ports: tuple[Input | Output, ...] = (*definition.inputs, *definition.outputs)
    return all(other is port or other.dtype != port.dtype for other in ports)


def _freedom(array: HostArray) -> tuple[bool, int]:
    """Data with less choice binds a type variable first."""
    return array.dtype is None, len(conversions(array))
