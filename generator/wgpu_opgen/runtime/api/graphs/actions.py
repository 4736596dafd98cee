"""What the nodes of a `Graph` do, in a form that needs no device until it is compiled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...gpu.assignment import Assignment
from ...gpu.device import Device
from ...gpu.forms import Form, form_of
from ...gpu.program import Program
from ...gpu.routine import Routine
from ...language.device_info import DeviceInfo
from ...language.errors import ArgumentError
from ...planning.layout import Layout
from ...planning.parameters import checked
from ...planning.plan import Plan
from ...planning.planning import make_plan
from ...planning.request import Request
from ...planning.spec import TensorSpec

if TYPE_CHECKING:
    from ..calls import Caller


@dataclass(frozen=True, eq=False)
class Assign:
    """A copy or a clear."""

    spec: TensorSpec
    word: str
    scalars: Mapping[str, str] = field(default_factory=dict)

    def compiled(self, device: Device) -> Routine:
        return Assignment.of(form_of(device, self.spec), self.word)


@dataclass(frozen=True, eq=False)
class OpCall:
    """An op's request. A device's graphs share equal ones, and so their plans and programs."""

    caller: Caller
    info: DeviceInfo = field(repr=False)
    request: Request
    inputs: Mapping[str, TensorSpec]
    destinations: Mapping[str, TensorSpec]
    scalars: Mapping[str, str]
    """By argument: the graph's scalar that gives its value."""
    programs: dict[bool, Program] = field(default_factory=dict, init=False, repr=False)
    """By whether the device poisons memory."""

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.caller.definition, self.caller.settings, self.request, self.info)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.caller.definition, self.plan, self.inputs, self.destinations)

    def compiled(self, device: Device) -> Routine:
        def forms(specs: Mapping[str, TensorSpec]) -> dict[str, Form]:
            return {name: form_of(device, spec, name) for name, spec in specs.items()}

        if device.poison not in self.programs:
            parts = self.plan, forms(self.inputs), forms(self.destinations), self.layout
            with device._engine.access():
                self.programs[device.poison] = Program(device, self.caller.definition, *parts)
        return self.programs[device.poison]

    def with_scalars(self, values: Mapping[str, Any]) -> OpCall:
        """The call for other values of the graph's scalars, which must suit the same schedule."""
        definition = self.caller.definition
        args = dict(self.request.args)
        for arg in definition.args:
            if self.scalars.get(arg.name) in values:
                args[arg.name] = checked(arg, values[self.scalars[arg.name]])
        other = replace(self, request=replace(self.request, args=args))
        if (other.layout.created, other.layout.views) != (self.layout.created, self.layout.views):
            given = ", ".join(f"{name}={args[name]}" for name in self.scalars)
            raise ArgumentError(
                f"{given} would change the outputs of {definition.name}; "
                "a scalar cannot change a graph's shapes"
            )
        return other
