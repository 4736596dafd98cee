"""An op's interface as data: what a generated module declares and the runtime checks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from .plan import Plan
from .variadic import port_name

REQUIRED: Any = None
"""The default of a required input that follows an optional one. Leaving it out is an error."""


@dataclass(frozen=True)
class Input:
    name: str
    dtype: str
    """A dtype, or a type variable of `Definition.types`."""
    optional: bool = False
    storage: str | None = None
    """The 32-bit dtype in which an int64 port is held on the GPU."""
    narrowing: str | None = None
    """What happens to a value outside `storage`: "checked" or "saturating"."""
    packed: bool = False
    """Whether shaders see 8-bit and 4-bit elements as the tensor holds them, and not widened."""
    range: Callable[[Any], tuple[float, float]] | None = None
    """Gives, for a call, the half-open range that every element must lie in."""
    variadic: bool = False
    """Whether it takes a list of tensors."""
    host: bool = False
    """Whether its values stay on the host, where guards and shapes read them."""
    range_check: str = "device"
    """Or "host", if only host data is held to the range and shaders cope with the rest."""
    indexes: Callable[[Any], tuple[int, ...]] | None = None
    """Gives, for a call, the size of the axis that each position of the last axis points along."""
    range_exempt: Callable[[Any], int] | None = None
    """Gives, for a call, one value that is allowed though it lies outside the range."""


@dataclass(frozen=True)
class Output:
    """An output. One that shares its name with an input updates that input in place."""

    name: str
    dtype: str
    optional: bool = False
    storage: str | None = None
    packed: bool = False
    variadic: bool = False
    dtype_attribute: str | None = None
    """The attribute that holds the dtype's ONNX code, where no tensor settles the dtype."""
    dtype_code: Callable[[Any], int] | None = None
    """Gives, for a call, the dtype's ONNX code."""
    view: str | None = None
    """The input whose memory it is, unless the caller gives it a destination."""
    counted_axis: Callable[[Any], int] | None = None
    """Gives the axis whose size the passes find. The shape has the most that it can be."""
    counted_by: tuple[str, int] | None = None
    """The intermediate that holds that size, and at which index."""


@dataclass(frozen=True)
class Parameter:
    """An attribute, a scalar argument or a tunable."""

    name: str
    kind: str
    """A key of `parameters.KINDS`, such as "int", "floats" or "u32"."""
    default: Any = None
    required: bool = False
    values: tuple[Any, ...] | None = None
    member: str | None = None
    """Its name in `Call`, where that differs."""


TUNABLE_KINDS = {bool: "bool", int: "int", float: "float", str: "string"}


def tunable(default: object, kind: str = "", name: str = "") -> Any:
    """Declares a tunable in a `Call` class. On each call the member is then its value."""
    return Parameter(name, kind or TUNABLE_KINDS[type(default)], default)


@dataclass(frozen=True, kw_only=True, eq=False)
class Definition:
    name: str
    """The op's id, such as "ai.onnx.Softmax"."""
    since_version: int | None = None
    """The first opset of its domain in which the op means this. None if that is not stated."""
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    types: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    attributes: tuple[Parameter, ...] = ()
    args: tuple[Parameter, ...] = ()
    variants: Mapping[str, Callable[[Any], Plan]]
    call: type[Any]
    """The op's subclass of `BaseCall`."""
    select: Callable[[Any], Plan]

    @cached_property
    def tunables(self) -> tuple[Parameter, ...]:
        """Those of `call` and of its strategies. The op's own default comes first."""
        found: dict[str, Parameter] = {}
        for owner in self.call.__mro__:
            for member, value in vars(owner).items():
                if isinstance(value, Parameter):
                    name = value.name or member
                    own = replace(value, name=name, member=member if member != name else None)
                    found.setdefault(name, own)
        return tuple(found.values())

    def input(self, name: str) -> Input:
        """The port of the input tensor of that name."""
        return self.input_names[port_name(name)]

    @cached_property
    def input_names(self) -> dict[str, Input]:
        return {port.name: port for port in self.inputs}

    @cached_property
    def has_plain_ports(self) -> bool:
        """Whether each is at most one tensor, with a buffer of its own and a known size."""
        odd = [port.host or port.variadic for port in self.inputs]
        odd += [bool(port.variadic or port.view or port.counted_by) for port in self.outputs]
        return not any(odd)

    def allowed_dtypes(self, port: Input | Output) -> tuple[str, ...]:
        return self.types.get(port.dtype, (port.dtype,))
