"""Sorts out the arguments of a call: which are tensors, on what device, and of which dtype."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..gpu.device import Device, as_device
from ..language.errors import ArgumentError
from ..language.wording import unknown
from ..planning.definition import Definition, Input, Output
from ..planning.request import Request
from ..planning.spec import TensorSpec
from ..planning.variadic import itemized, port_name
from .creation import is_described, is_tensor
from .host_data.conversion import conversions, widenings
from .host_data.elements import NARROW, HostArray
from .host_data.intake import host_array
from .host_values import host_input, host_values
from .tensor import Tensor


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
        """Tensors, specs and host arrays, in declaration order. Each takes a block on the GPU."""
        self.host: dict[str, HostArray] = {}
        """The host inputs."""
        for port, value in zip(definition.inputs, inputs, strict=True):
            if value is None:
                continue
            if port.host:
                self.host[port.name] = host_input(port.name, value)
                continue
            given = _items(port.name, value) if port.variadic else {port.name: value}
            for name, item in given.items():
                self.inputs[name] = item if is_described(item) else host_array(name, item)
        self.destinations = named_destinations(definition, out)
        """Tensors and specs."""
        self.device = self._device()
        """That of the tensors. None if there are none."""
        specs = self._input_specs()
        self.specs = {name: specs[name] for name in self.inputs}
        """The inputs as they are, or will be, on the GPU."""

        named: dict[str, TensorSpec | None] = dict.fromkeys(output_names(outputs))
        if self.destinations:
            named |= _as_declared(definition.outputs, _specs(self.destinations))
        values = zip(definition.args, args, strict=True)
        declared = _as_declared(definition.inputs, specs | self._widened())
        self.request = Request(
            declared,
            named,
            {arg.name: value for arg, value in values if value is not None},
            {name: host_values(array, specs[name].dtype) for name, array in self.host.items()},
            {name: spec.dtype for name, spec in self.specs.items() if spec is not declared[name]},
        )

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
        if len(specs) == len(self.inputs) and not self.host:
            return specs
        bound: dict[str, str] = {}
        for ports, known in ((definition.outputs, destinations), (definition.inputs, specs)):
            dtypes = {port_name(name): spec.dtype for name, spec in known.items()}
            bound |= {port.dtype: dtypes[port.name] for port in ports if port.name in dtypes}

        given = self.inputs | self.host
        # These bind their type variable first. The end of a slice is commonly the largest int64.
        large = {k for k, array in self.host.items() if array.is_int64 or _needs_64_bits(array)}
        arrays = [name for name in given if name not in specs]
        # In 32 bits, the results of an int64 array would wrap where numpy's do not.
        large |= {k for k in arrays if given[k].is_int64 and _types_others(definition, k)}
        for name in sorted(arrays, key=lambda k: (*_freedom(given[k]), k not in large)):
            array, port = given[name], definition.input(name)
            allowed = definition.allowed_dtypes(port)
            options = [dtype for dtype in conversions(array) if dtype in allowed]
            if bound.get(port.dtype) in options and array.dtype not in allowed:
                options = [bound[port.dtype]]
            # Where nothing suits, the data keeps its own dtype and planning says what is wrong.
            dtype = options[0] if options else array.default_dtype
            if (
                dtype == "int32"
                and "int64" in options
                and (name in large or (_decides_alone(definition, port) and not array.fits(dtype)))
            ):
                dtype = "int64"
            bound.setdefault(port.dtype, dtype)
            if (
                options
                and port.storage
                and (port.narrowing == "checked" or array.fits(port.storage))
            ):
                dtype = port.storage
            specs[name] = TensorSpec(array.shape, dtype)
        return {name: specs[name] for name in given}

    def _widened(self) -> dict[str, TensorSpec]:
        """The narrow inputs that are read as 32-bit integers."""
        definition, widened = self._definition, {}
        for name, spec in self.specs.items():
            if spec.dtype not in NARROW:
                continue
            port = definition.input(name)
            allowed = (*definition.allowed_dtypes(port), port.storage)
            options = [dtype for dtype in widenings(spec.dtype) if dtype in allowed]
            in_place = any(output.name == port.name for output in definition.outputs)
            if options and spec.dtype not in allowed and not in_place:
                widened[name] = TensorSpec(spec.shape, options[0])
        return widened


def named_destinations(definition: Definition, out: object) -> dict[str, Any]:
    if out is None:
        return {}
    if not isinstance(out, Mapping):
        out = {definition.outputs[0].name: out}
    variadic = [port.name for port in definition.outputs if port.variadic]
    destinations: dict[str, Any] = {}
    for name, value in out.items():
        if value is None:
            continue
        if name in variadic:
            destinations |= (items := _items(name, value, "out for "))
            if len(set(map(is_tensor, items.values()))) > 1:
                raise ArgumentError(f"out for {name} must list only tensors, or only TensorSpecs")
        elif isinstance(name, str) and name == port_name(name):
            destinations[name] = value
        else:
            raise ArgumentError(unknown("output", name, (p.name for p in definition.outputs)))
    for name, value in destinations.items():
        if not is_described(value):
            wanted = f"a Tensor or a TensorSpec, got {type(value).__name__}"
            raise ArgumentError(f"out for {name} must be {wanted}")
    return destinations


def _items(port: str, value: object, role: str = "") -> dict[str, Any]:
    if not isinstance(value, list | tuple) or not value:
        given = "none" if isinstance(value, list | tuple) else f"a {type(value).__name__}"
        raise ArgumentError(f"{role}{port} must be a list of one or more tensors, got {given}")
    return itemized(port, value)


def output_names(outputs: Iterable[str] | None) -> tuple[str, ...]:
    if outputs is None or (type(outputs) is tuple and not outputs):
        return ()
    if isinstance(outputs, str):
        return (outputs,)
    if isinstance(outputs, Iterable):
        names = tuple(outputs)
        if all(isinstance(name, str) for name in names):
            return names
    raise ArgumentError(f"outputs must list the names of outputs, got {outputs!r}")


def _specs(values: Mapping[str, Any]) -> dict[str, TensorSpec]:
    return {
        name: value._form.spec if type(value) is Tensor else TensorSpec(value.shape, value.dtype)
        for name, value in values.items()
        if not isinstance(value, HostArray)
    }


def _as_declared(
    ports: Sequence[Input | Output], specs: Mapping[str, TensorSpec]
) -> dict[str, TensorSpec]:
    """A tensor that already has an int64 port's storage type stands for an int64 one."""
    storage = {port.name: port.storage for port in ports}
    return {
        name: TensorSpec(spec.shape, "int64")
        if storage.get(port_name(name)) == spec.dtype
        else spec
        for name, spec in specs.items()
    }


def _decides_alone(definition: Definition, port: Input) -> bool:
    """Whether no other port follows its dtype, so that its values may choose one."""
    ports: tuple[Input | Output, ...] = (*definition.inputs, *definition.outputs)
    return all(other is port or other.dtype != port.dtype for other in ports)


def _types_others(definition: Definition, name: str) -> bool:
    """Whether other ports follow its dtype, which the manifest does not narrow."""
    port = definition.input(name)
    return not port.storage and not _decides_alone(definition, port)


def _needs_64_bits(array: HostArray) -> bool:
    return array.dtype is None and array.kind != "float" and not array.fits("int32")


def _freedom(array: HostArray) -> tuple[bool, int]:
    """Data with less choice binds a type variable first."""
    return array.dtype is None, len(conversions(array))
