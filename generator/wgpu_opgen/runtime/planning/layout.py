"""The order of a call's tensors, and what the call does with each."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ..language.errors import ArgumentError
from .spec import TensorSpec
from .variadic import grouped, port_name

if TYPE_CHECKING:  # Importing a package does not load them.
    from .definition import Definition
    from .plan import Plan, ValueCheck


class Demand(NamedTuple):
    """What an input asks of host data, beyond that it fits the dtype."""

    low: float = -math.inf
    high: float = math.inf
    """Elements lie in the half-open range."""
    exact: bool = False
    """Whether rounding to float16 is refused: this is the op's data, and not a weight."""
    for_some: tuple[ValueCheck, ...] = ()
    """The ranges that hold for one element of each tuple, or for all but one value."""

    def __and__(self, other: Demand) -> Demand:
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Demand(low, high, self.exact or other.exact, self.for_some + other.for_some)


class Layout:
    """Positions count the inputs, the destinations given, what is created, and then the views."""

    def __init__(
        self,
        definition: Definition,
        plan: Plan,
        inputs: Mapping[str, TensorSpec],
        destinations: Mapping[str, TensorSpec],
    ) -> None:
        for name in inputs.keys() & destinations.keys():
            if (wanted := inputs[name]) != (given := destinations[name]):
                raise ArgumentError(f"out for {name} must be {wanted}, got {given}")
        for name in plan.counts.keys() & destinations.keys():
            raise ArgumentError(f"{name} cannot go to out, since its size depends on the values")
        self.names = [*inputs, *(f"out for {name}" for name in destinations)]
        """What errors call each given tensor."""
        self.inputs = {name: position for position, name in enumerate(inputs)}
        new = {
            name: port.spec
            for name, port in plan.outputs.items()
            if port.spec is not None and name not in destinations and name not in inputs
        }
        viewed = {name: source for name, source in plan.views.items() if name in new}
        self.views = [(self.inputs[source], new.pop(name)) for name, source in viewed.items()]
        """The position of the input of each, and its own spec."""
        self.created = new
        self.outputs = {name: self.inputs[name] for name in plan.outputs if name in inputs}
        for position, name in enumerate((*destinations, *new, *viewed), len(inputs)):
            self.outputs[name] = position
        self.written = {at for at in self.outputs.values() if at < len(self.names)}
        self.exposed = self.written | {at for at, _ in self.views}
        """The given tensors that may be written to, now or through a view."""

        places: dict[str, Any] = {
            port: slice(at[0], at[-1] + 1) if isinstance(at, list) else at
            for port, at in grouped(self.outputs).items()
        }
        self.results = tuple(places.get(port.name) for port in definition.outputs)
        """For each declared output, its position, which is a slice if it is variadic."""
        self.required = tuple(places[port.name] for port in definition.outputs if not port.optional)
        demands = {name: Demand(*span) for name, span in plan.ranges.items()}
        for check in plan.checks:
            is_for_all = check.tuple_size == 1 and check.exempt is None
            demand = Demand(check.low, check.high) if is_for_all else Demand(for_some=(check,))
            demands[check.input] = demands.get(check.input, demand) & demand
        for name in inputs:
            if (port := definition.inputs[0]).name == port_name(name):
                exact = "float32" in definition.allowed_dtypes(port)
                demands[name] = demands.get(name, Demand())._replace(exact=exact)
        self.demands = {at: demands[name] for name, at in self.inputs.items() if name in demands}
