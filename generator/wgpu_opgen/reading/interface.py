"""Reads an op's ports, attributes and scalar arguments."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..model import Counted, Parameter, Port
from ..runtime.language.dtypes import DTYPES
from ..runtime.language.values import plain
from ..runtime.language.wording import unknown
from .document import Document, Entry
from .values import ValueReader, entries

Ports = tuple[tuple[Port, ...], tuple[Port, ...]]
"""Inputs and outputs."""


def read_ports(
    reader: ValueReader, document: Document, types: Mapping[str, tuple[str, ...]], role: str
) -> Ports:
    # A strategy's port with no dtype takes any.
    usual_dtype = "" if role == "strategy" else "float32"
    inputs, outputs = (
        {
            key: _port(reader, key, entry, types, side == "inputs", usual_dtype)
            for key, entry in entries(document.root, side, document.place).items()
        }
        for side in ("inputs", "outputs")
    )
    for key, port in outputs.items():
        _check_result(reader, port, inputs)
        if key in inputs and (port.dtype, port.storage) != (inputs[key].dtype, inputs[key].storage):
            reader.report(port.place, "an in-place output must have its input's dtype and storage")
        elif key in inputs and (inputs[key].host or inputs[key].variadic):
            reader.report(port.place, f"a {_form(inputs[key])} input cannot be updated in place")
        elif port.variadic and not port.shape and role != "strategy":
            reader.report(port.place, "a variadic output needs a shape: the list of its shapes")
        elif key in inputs and _form(port) != _form(inputs[key]):
            reader.report(port.place, f"an in-place output must be {_form(inputs[key])} too")
    return tuple(inputs.values()), tuple(outputs.values())


def _check_result(reader: ValueReader, port: Port, inputs: Mapping[str, Port]) -> None:
    """For an output that is a view, or counted."""
    if not (port.view or port.counted):
        return
    if (port.view and port.counted) or port.variadic or port.key in inputs or not port.shape:
        message = "a view or a counted output has a shape, and is not both, variadic or in place"
        reader.report(port.place, message)
    elif port.view and port.view not in inputs:
        reader.report(port.place.key("view"), unknown("input", port.view, inputs))
    elif source := inputs.get(port.view or ""):
        is_tensor = not (source.host or source.variadic or source.optional or source.storage)
        if source.dtype != port.dtype or not is_tensor:
            reader.report(port.place, "a view is of one required tensor, and has its dtype")


def _counted(reader: ValueReader, entry: Entry) -> Counted:
    value, place = entry
    axis = reader.expression(value["axis"], place.key("axis"))
    return Counted(axis, value["by"], int(value.get("at", 0)))


def _port(
    reader: ValueReader,
    key: str,
    entry: Entry,
    types: Mapping[str, tuple[str, ...]],
    is_input: bool,
    usual_dtype: str,
) -> Port:
    value, place = entry
    dtype = value.get("dtype", usual_dtype)
    if dtype and dtype not in types and dtype not in DTYPES:
        reader.report(place.key("dtype"), unknown("dtype", dtype, [*types, *DTYPES]))
        dtype = "float32"
    allowed = set(types.get(dtype, (dtype,)))
    storage = value.get("storage") if allowed != {value.get("storage")} else None
    if storage and (allowed != {"int64"} or storage not in ("int32", "uint32")):
        reader.report(place.key("storage"), "only an int64 port may be stored as int32 or uint32")
    elif is_input and bool(storage) != ("narrowing" in value):
        reader.report(place, "an input has narrowing if, and only if, it is stored in 32 bits")
    # An op may narrow a type variable to wide dtypes, and must still state its strategy's layout.
    if "layout" in value and dtype in DTYPES and not DTYPES[dtype].packed_bits:
        reader.report(place.key("layout"), "only bools and 8-bit or 4-bit integers may be packed")
    for bounded in ("range", "indexes"):
        if bounded in value and allowed & {"float32", "float16"}:
            reader.report(place.key(bounded), "only an integer input may have a range")
    for detail in ("rangeCheck", "rangeExempt"):
        if detail in value and "range" not in value:
            reader.report(place.key(detail), "there is no range to check")
    if "rangeExempt" in value and value.get("rangeCheck") == "host":
        reader.report(place.key("rangeExempt"), "applies only to a range that the GPU checks")
    for other in ("storage", "layout", "rangeCheck", "rangeExempt", "indexes", "variadic"):
        if other in value and value.get("host"):
            reader.report(place.key(other), "does not apply to a host input, which has no buffer")
    return Port(
        key=key,
        onnx=value.get("onnx"),
        dtype=dtype,
        optional=value.get("optional", False),
        rank=reader.optional(value, "rank", place),
        shape=reader.optional(value, "shape", place),
        range=reader.optional(value, "range", place),
        range_check=value.get("rangeCheck"),
        range_exempt=reader.optional(value, "rangeExempt", place),
        indexes=reader.optional(value, "indexes", place),
        storage=storage,
        narrowing=value.get("narrowing"),
        packed="layout" in value,
        variadic=value.get("variadic", False),
        host=value.get("host", False),
        sampled=value.get("sampled", False),
        sequential=value.get("sequential", False),
        dtype_code=reader.optional(value, "dtypeCode", place),
        view=value.get("view"),
        counted=_counted(reader, Entry(value["counted"], place.key("counted")))
        if "counted" in value
        else None,
        description=value.get("description", ""),
        place=place,
    )


def _form(port: Port) -> str:
    """How expressions and shaders see a port, on which all that declare it must agree."""
    forms = {"host": port.host, "variadic": port.variadic, "packed": port.packed}
    return " ".join(form for form, holds in forms.items() if holds) or "plain"


def outstanding_ports(
    reader: ValueReader, own: Ports, needed: Ports, aliases: Mapping[str, Entry]
) -> Ports:
    """Those of `needed`, the ports of strategies, for which `own` has none. Checks the others."""
    keys = [port.key for side in needed for port in side]
    for key, (_, place) in aliases.items():
        if key not in keys:
            reader.report(place, unknown("port of a strategy", key, keys))
    left: tuple[dict[str, Port], dict[str, Port]] = {}, {}
    for what, ports, wanted, unmet in zip(("input", "output"), own, needed, left, strict=True):
        by_key = {port.key: port for port in ports}
        for need in wanted:
            alias = aliases.get(need.key)
            port = by_key.get(alias.value if alias else need.key)
            if alias and not port:
                reader.report(alias.place, unknown(what, alias.value, by_key))
                continue
            port = port or unmet.setdefault(need.key, need)
            if need.dtype not in ("", port.storage or port.dtype) or port.optional > need.optional:
                kind = f"{'an' if need.optional else 'a required'} {what}"
                kind += f" of dtype {need.dtype}" if need.dtype else ""
                reader.report(port.place, f"{need.place.file} needs {kind} here")
            elif _form(port) != _form(need):
                reader.report(port.place, f"{need.place.file} needs a {_form(need)} {what} here")
    return tuple(left[0].values()), tuple(left[1].values())


def read_attributes(
    reader: ValueReader, document: Document, inherited: Iterable[Parameter]
) -> tuple[Parameter, ...]:
    declared = document.maps["attributes"]
    attributes = {
        name: Parameter(
            key=name,
            kind=value.get("type"),
            default=_frozen(value.get("default")),
            description=value.get("description", ""),
            place=place,
        )
        for name, (value, place) in declared.items()
    }
    for attribute in inherited:
        first = attributes.setdefault(attribute.key, attribute)
        if first.place != attribute.place:
            reader.report(first.place, f"already defined in {attribute.place.file}")
        # Two strategies may each constrain an attribute of a third.
        attributes[attribute.key] = _constrained(first, attribute.required, attribute.values)
    for name, (rules, place) in document.maps["attributeConstraints"].items():
        if (found := attributes.get(name)) is None:
            reader.report(place, unknown("attribute", name, attributes))
            continue
        if rules.get("required") and found.default is not None:
            reader.report(place, "a required attribute has no default")
        values = _frozen(rules.get("values"))
        attributes[name] = _constrained(found, rules.get("required", False), values)
    for attribute in attributes.values():
        if attribute.values == ():
            reader.report(document.place, f"the constraints on {attribute.key} allow no value")
    return tuple(attributes.values())


def _constrained(attribute: Parameter, required: bool, values: tuple[Any, ...] | None) -> Parameter:
    """A constraint adds to the earlier ones, on which a strategy may rely."""
    allowed = attribute.values
    if values is not None:
        allowed = tuple(value for value in values if allowed is None or value in allowed)
    return replace(attribute, required=attribute.required or required, values=allowed)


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
    if isinstance(value, dict):
        return {key: _frozen(item) for key, item in value.items()}
    return value if repr(value) == "-0.0" else plain(value)
