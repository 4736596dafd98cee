"""Reads an op's ports, attributes and scalar arguments."""

from collections.abc import Mapping
from typing import Any

from ..model import Parameter, Port
from ..runtime.language.dtypes import DTYPES
from ..runtime.language.values import plain
from ..runtime.language.wording import unknown
from .document import Document, Entry
from .values import ValueReader, entries


def read_ports(
    reader: ValueReader, document: Document, types: Mapping[str, tuple[str, ...]]
) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    inputs, outputs = (
        {
            key: _port(reader, key, entry, types, is_input=side == "inputs")
            for key, entry in entries(document.root, side, document.place).items()
        }
        for side in ("inputs", "outputs")
    )
    for key, port in outputs.items():
        if key in inputs and (port.dtype, port.storage) != (inputs[key].dtype, inputs[key].storage):
            reader.report(port.place, "an in-place output must have its input's dtype and storage")
    return tuple(inputs.values()), tuple(outputs.values())


def _port(
    reader: ValueReader,
    key: str,
    entry: Entry,
    types: Mapping[str, tuple[str, ...]],
    is_input: bool,
) -> Port:
    value, place = entry
    dtype = value.get("dtype", "float32")
    if dtype not in types and dtype not in DTYPES:
        reader.report(place.key("dtype"), unknown("dtype", dtype, [*types, *DTYPES]))
        dtype = "float32"
    allowed = set(types.get(dtype, (dtype,)))
    storage = value.get("storage") if allowed != {value.get("storage")} else None
    if storage and (allowed != {"int64"} or storage not in ("int32", "uint32")):
        reader.report(place.key("storage"), "only an int64 port may be stored as int32 or uint32")
    elif is_input and bool(storage) != ("narrowing" in value):
        reader.report(place, "an input has narrowing if, and only if, it is stored in 32 bits")
    if "layout" in value and allowed != {"uint8"}:
        reader.report(place.key("layout"), "only a uint8 input may be packed")
    if "range" in value and allowed & {"float32", "float16"}:
        reader.report(place.key("range"), "only an integer input may have a range")
    return Port(
        key=key,
        onnx=value.get("onnx"),
        dtype=dtype,
        optional=value.get("optional", False),
        rank=reader.optional(value, "rank", place),
        shape=reader.optional(value, "shape", place),
        range=reader.optional(value, "range", place),
        storage=storage,
        narrowing=value.get("narrowing"),
        packed="layout" in value,
        description=value.get("description", ""),
        place=place,
    )


def read_attributes(reader: ValueReader, document: Document) -> tuple[Parameter, ...]:
    declared, constraints = document.maps["attributes"], document.maps["attributeConstraints"]
    for name, constraint in constraints.items():
        if name not in declared:
            reader.report(constraint.place, unknown("attribute", name, declared))
        elif constraint.value.get("required") and "default" in declared[name].value:
            reader.report(constraint.place, "a required attribute has no default")
    attributes = []
    for name, (value, place) in declared.items():
        rules = constraints[name].value if name in constraints else {}
        attributes.append(
            Parameter(
                key=name,
                kind=value.get("type"),
                default=_frozen(value.get("default")),
                required=rules.get("required", False),
                values=_frozen(rules.get("values")),
                description=value.get("description", ""),
                place=place,
            )
        )
    return tuple(attributes)


def read_args(document: Document) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(
            key=name,
            kind=value["kind"],
            required=value.get("required", True),
            values=_frozen(value.get("oneOf")),
            description=value.get("description", ""),
            place=place,
        )
        for name, (value, place) in entries(document.root, "args", document.place).items()
    )


def _frozen(value: Any) -> Any:
    """JSON has one kind of number, so 4.0 is 4. No integer is a negative zero, though."""
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    return value if repr(value) == "-0.0" else plain(value)
