"""What a pass binds, and the WGSL that declares it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from struct import Struct
from typing import NamedTuple

from .buffers import Port, Ports, Scratch

_PACKERS = {"u32": Struct("<I").pack, "i32": Struct("<i").pack, "f32": Struct("<f").pack}
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


class Storage(NamedTuple):
    name: str
    source: Port | Scratch
    element: str
    length: float | None
    writable: bool

    @property
    def type(self) -> str:
        return "storage" if self.writable else "read-only-storage"

    @property
    def signature(self) -> object:
        """All that its declaration depends on."""
        return self.name, self.element, self.length, self.writable

    @property
    def declaration(self) -> str:
        access = "read_write" if self.writable else "read"
        length = "" if self.length is None else f", {int(self.length)}u"
        return f"var<storage, {access}> {self.name}: array<{self.element}{length}>;"


class Field(NamedTuple):
    type: str
    value: float


@dataclass(frozen=True)
class Uniform:
    name: str
    struct_name: str
    fields: Mapping[str, Field]
    type = "uniform"

    @property
    def signature(self) -> object:
        """All that its declarations depend on."""
        return self.name, self.struct_name, *self.fields, *[f.type for f in self.fields.values()]

    @property
    def declaration(self) -> str:
        return f"var<uniform> {self.name}: {self.struct_name};"

    @property
    def struct_declaration(self) -> str:
        members = [f"{name}: {field.type}" for name, field in self.fields.items()]
        padding = (f"_pad{index}" for index in range(len(members) + 4))
        unused = [f"{name}: u32" for name in padding if name not in self.fields]
        members += unused[: -len(members) % 4 if members else 4]
        return f"struct {self.struct_name} {{ {', '.join(members)} }};"

    @property
    def data(self) -> bytes:
        """The buffer's content, padded to 16 bytes."""
        packed = b"".join(map(pack, self.fields.values()))
        return packed + bytes(-len(packed) % 16 if packed else 16)


Binding = Storage | Uniform
Bindings = Sequence[Binding | None]
"""None stands for one whose condition does not hold."""
Fields = Mapping[str, Field]


def pack(field: Field) -> bytes:
    kind, value = field
    if kind != "f32":
        value = int(value)
    elif abs(value) >= _FLOAT32_OVERFLOW:
        value = math.copysign(math.inf, value)
    return _PACKERS[kind](value)


def read(name: str, source: Port | Scratch, element: str, length: float | None = None) -> Storage:
    """Binds `source` read-only, as the WGSL array `name`."""
    return Storage(name, source, element, length, writable=False)


def write(name: str, source: Port | Scratch, element: str, length: float | None = None) -> Storage:
    """Binds `source` for reading and writing, as the WGSL array `name`."""
    return Storage(name, source, element, length, writable=True)


def read_each(name: str, ports: Ports, element: str, length: float | None = None) -> list[Storage]:
    """Binds each tensor read-only, as `name` with a number from 0."""
    return [read(f"{name}{i}", item, element, length) for i, item in enumerate(ports.items)]


def write_each(name: str, ports: Ports, element: str, length: float | None = None) -> list[Storage]:
    """Binds each tensor for reading and writing, as `name` with a number from 0."""
    return [write(f"{name}{i}", item, element, length) for i, item in enumerate(ports.items)]


def uniform(
    name: str = "params",
    struct_name: str = "Params",
    fields: Mapping[str, Field] | None = None,
    /,
    **named_fields: Field,
) -> Uniform:
    """Binds a struct of scalars. `fields` serves where a name is a Python keyword."""
    return Uniform(name, struct_name, fields or named_fields)


def u32(value: float) -> Field:
    return Field("u32", value)


def i32(value: float) -> Field:
    return Field("i32", value)


def f32(value: float) -> Field:
    return Field("f32", value)


def numbered(name: str, kind: Callable[[float], Field], values: Sequence[float]) -> Fields:
    """A field for each value, as `name` with a number from 0."""
    return {f"{name}{i}": kind(value) for i, value in enumerate(values)}


def declarations(bindings: Sequence[Binding]) -> str:
    """The text that templates know as `env.wgsl.resourceDeclarations`."""
    structs = dict.fromkeys(b.struct_declaration for b in bindings if isinstance(b, Uniform))
    variables = [f"@group(0) @binding({i}) {b.declaration}" for i, b in enumerate(bindings)]
    return "\n".join([*structs, *variables])
