"""Turns the arguments of `Graph`'s methods into nodes."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ...gpu import kernels
from ...gpu.cache import Cache
from ...gpu.device import Device, as_device
from ...gpu.memory import Lease
from ...graph.dataflow import Dataflow, Memory, Scalar, Value
from ...language.device_info import DeviceInfo
from ...language.errors import ArgumentError, DeviceError
from ...planning.layout import Layout
from ...planning.parameters import checked
from ...planning.plan import Plan
from ...planning.spec import TensorSpec
from ..arguments import Arguments
from ..calls import Caller
from ..creation import as_tensor, is_tensor
from ..host_data.conversion import encode_input
from ..host_data.elements import HostArray
from ..host_data.intake import host_array
from ..host_values import host_key
from ..op import Op, device_info
from ..tensor import Tensor
from .actions import Assign, OpCall


class HostConstant(NamedTuple):
    """A constant until the first compilation uploads it."""

    array: HostArray
    data: bytes


class _Given(NamedTuple):
    """An op, and the arguments of its `Caller.call`."""

    caller: Caller
    inputs: Sequence[Any]
    args: Sequence[Any]
    outputs: tuple[str, ...]
    out: Any


class Builder:
    def __init__(self, device: object, exact_sizes: bool) -> None:
        self.flow = Dataflow()
        self.info = device_info(device)
        if exact_sizes:
            self.info = replace(self.info, exact_sizes=True)
        self.described = type(device).__name__ == DeviceInfo.__name__
        """Whether the device is only a description."""
        self.device: Device | None = None
        if not self.described:
            with suppress(DeviceError):  # With no adapter, a graph can still be scheduled.
                self.device = as_device(device)
        self._constants: dict[Lease, Memory] = {}
        self._calls = self.device._engine.graph_calls if self.device else Cache(sys.maxsize)

    def value(self, given: object, name: str) -> Value:
        """A value of this graph as it is, and a tensor or host data as a constant."""
        if isinstance(given, Value):
            if given._flow is not self.flow:
                raise ArgumentError(f"{name} is a value of another graph")
            return given
        if (tensor := as_tensor(given)) is None:
            array = host_array(name, given)
            spec = TensorSpec(array.shape, array.default_dtype)
            return self._host_constant(spec, array, array.encode(spec.dtype))
        if self.device not in (None, tensor.device):
            raise ArgumentError(f"{name} is on another device than the graph")
        lease, spec = tensor._held(name), tensor.spec
        if (memory := self._constants.get(lease)) is None:
            memory = self._constants[lease] = self.flow.add_constant(spec, lease)
        return Value(self.flow, memory, spec)

    def copy(self, source: Value) -> Value:
        return self._assign("copy", Assign(source.spec, kernels.COPY), [source])

    def zeros(self, spec: TensorSpec) -> Value:
        return self._assign("clear", Assign(spec, kernels.ZERO), [])

    def stand_in(self, op: object) -> Any:
        """An op like `op`, whose calls become nodes."""
        if not isinstance(op, Op):
            raise ArgumentError(f"op must be an op of this package, such as Add(), got {op!r}")
        twin = object.__new__(type(op))
        vars(twin)["_caller"] = _Collector(self, op._caller)
        return twin

    def add_call(self, given: _Given) -> tuple[Layout, list[Value]]:
        """As `Caller.call`. A call that fails adds nothing."""
        try:
            key, values = self._signature(given)
            call = self._calls.get(key)
        except (ArgumentError, TypeError, OverflowError):  # It is sorted out, or refused, in full.
            key, call = None, None
        if call is None:
            call, values = self._in_full(given, key)
        layout = call.layout
        created = layout.created.values()
        views = [Value(self.flow, values[at]._memory, spec) for at, spec in layout.views]
        new = self._add(
            call.caller.definition.name, call.plan, values, created, layout.written, call
        )
        return layout, values + new + views

    def _signature(self, arguments: _Given) -> tuple[Hashable, list[Value]]:
        """A key that is quick to make, and the operands. Raises for host data or a scalar."""
        caller, inputs, args, outputs, out = arguments
        # repr tells apart values that are equal but not alike: 0.0 and -0.0, 1 and True.
        key: list[Any] = [caller, self.info.exact_sizes, outputs, args and (args, repr(args))]
        values: list[Value] = []

        def operand(given: Any) -> Hashable:
            if type(given) is not Value and type(given) is not Tensor:
                raise TypeError
            values.append(value := self.value(given, ""))
            return value.spec.shape, value.spec.dtype

        if Scalar in map(type, args):
            raise TypeError
        for port, given in zip(caller.definition.inputs, inputs, strict=True):
            if given is None or port.host:
                key.append(None if given is None else host_key(port.name, given))
            elif port.variadic and type(given) in (list, tuple):
                key.append(tuple(map(operand, given)))
            else:
                key.append(operand(given))
        for name, given in out.items() if type(out) is dict else [(None, out)] * (out is not None):
            key += name, operand(given)
        return tuple(key), values

    def _in_full(self, unsorted: _Given, key: Hashable) -> tuple[OpCall, list[Value]]:
        caller, inputs, args, outputs, out = unsorted
        definition = caller.definition
        described = _Described(self)
        ports = zip(definition.inputs, inputs, strict=True)
        scalars, numbers = {}, []
        for arg, given in zip(definition.args, args, strict=True):
            if isinstance(given, Scalar):
                if self.flow.scalars.get(given.name) is not given:
                    raise ArgumentError(f"{arg.name} is a scalar of another graph")
                scalars[arg.name] = given.name
            number = given.default if isinstance(given, Scalar) else given
            numbers.append(None if number is None else checked(arg, number))
        arguments = Arguments(
            definition,
            [described.specs(given, port.name) for port, given in ports],
            numbers,
            outputs,
            described.specs(out, "out"),
        )

        operands = {name: described.value(each) for name, each in arguments.inputs.items()}
        for name, each in arguments.inputs.items():
            if operands[name] is None and not isinstance(each, HostArray):
                raise ArgumentError(f"{name} needs data, got a TensorSpec; use graph.input(spec)")
        named = ((name, described.value(each)) for name, each in arguments.destinations.items())
        destinations = {name: value for name, value in named if value is not None}
        specs = {name: value.spec for name, value in destinations.items()}
        call = OpCall(caller, self.info, arguments.request, arguments.specs, specs, scalars)
        key = key or (caller, self.info.exact_sizes, repr(call))
        call = self._calls.get(key, call)
        layout = call.layout
        for name in call.plan.counts:
            raise ArgumentError(
                f"the size of {name} depends on values, and a graph's shapes are fixed: "
                f"call {definition.name} between two graphs"
            )
        with self.device._engine.lock if self.device else nullcontext():
            self._calls.add(key, call)

        values = [
            self._host_input(arguments.inputs[name], call, name) if value is None else value
            for name, value in operands.items()
        ]
        for position, value in enumerate(operands.values()):
            # As in a plain call, each run writes to a fresh copy of host data.
            if value is None and position in layout.exposed:
                values[position] = self.copy(values[position])
        return call, [*values, *destinations.values()]

    def _host_input(self, array: HostArray, call: OpCall, name: str) -> Value:
        spec, demand = call.inputs[name], call.layout.demands.get(call.layout.inputs[name])
        return self._host_constant(spec, array, encode_input(array, spec.dtype, demand))

    def _host_constant(self, spec: TensorSpec, array: HostArray, data: memoryview) -> Value:
        return Value(self.flow, self.flow.add_constant(spec, HostConstant(array, bytes(data))))

    def _assign(self, name: str, action: Assign, given: Sequence[Value]) -> Value:
        return self._add(name, None, given, [action.spec], (), action)[0]

    def _add(
        self,
        name: str,
        plan: Plan | None,
        given: Sequence[Value],
        created: Iterable[TensorSpec],
        written: Iterable[int],
        action: Assign | OpCall,
    ) -> list[Value]:
        memories, specs = [value._memory for value in given], [value.spec for value in given]
        node = self.flow.add_node(name, plan, memories, specs, created, written, action)
        return [Value(self.flow, memory) for memory in node.created]


class _Collector(NamedTuple):
    """Takes the place of an op's `Caller`."""

    builder: Builder
    caller: Caller

    def call(self, *arguments: Any) -> tuple[Layout, list[Value]]:
        return self.builder.add_call(_Given(self.caller, *arguments))


class _Described:
    """Gives `Arguments` a new spec for each value, by whose identity the value is found again."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._values: dict[int, tuple[TensorSpec, Value]] = {}

    def specs(self, given: Any, name: str) -> Any:
        if isinstance(given, Value) or is_tensor(given):
            value = self._builder.value(given, name)
            spec = TensorSpec(value.shape, value.dtype)
            self._values[id(spec)] = spec, value
            return spec
        if isinstance(given, Mapping):
            return {key: self.specs(each, f"{name} for {key}") for key, each in given.items()}
        if isinstance(given, list | tuple) and any(
            isinstance(each, Value) or is_tensor(each) for each in given
        ):
            return [self.specs(each, f"{name}[{index}]") for index, each in enumerate(given)]
        return given

    def value(self, spec: object) -> Value | None:
        return self._values[id(spec)][1] if id(spec) in self._values else None
