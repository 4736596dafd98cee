"""Names and types an op's ports and parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from .. import model
from ..problems import Problem
from ..runtime.language.dtypes import BOUNDS
from ..runtime.language.errors import ArgumentError
from ..runtime.planning.definition import Parameter as DeclaredParameter
from ..runtime.planning.parameters import checked
from ..syntax import types
from ..syntax.nodes import Symbol
from ..syntax.types import Type
from .naming import ANNOTATION_NAMES, Names, snake_case
from .resolved import Interface, Member, Parameter, Port

# What `BaseCall` has, and what the body of a `Call` class reads.
CALL_NAMES = (
    *("device", "logical_dtypes", "tunable", "demote_if", "commit", "op_name"),
    *("derived", "output_of_shape", "outputs_of_shapes"),
    *("Any", "HostPort", "Port", "Ports", "Collection", *ANNOTATION_NAMES),
)
_METHOD_KEYWORDS = ("self", "out", "outputs", "device")
_CONSTRUCTOR_KEYWORDS = ("self", "super", "tunables", "variant")
_TUPLE_METHODS = ("count", "index")

KIND_TYPES = {
    "int": types.INT,
    "float": types.FLOAT,
    "string": types.STRING,
    "bool": types.BOOL,
    "ints": types.list_of(types.INT),
    "floats": types.list_of(types.FLOAT),
    "strings": types.list_of(types.STRING),
    "any": types.ANY,
    "tensor": types.MAP,
    "u32": types.SIZE,
    "i32": types.INT,
    "f32": types.FLOAT,
}


def resolve_interface(
    manifest: model.Manifest,
    members: Names,
    inherited: Mapping[str, Member],
    problems: list[Problem],
) -> Interface:
    """Claims its names in `members`, the scope of the op's `Call` class, and those inherited."""

    def member(key: str, value: Type, *candidates: str) -> Symbol:
        return Symbol(key, value, is_member=True, name=members.claim(*candidates))

    variables = {}
    for name in manifest.types:
        if name in members:
            place = manifest.place.key("typeConstraints").key(name)
            problems.append(Problem(place, "this name is reserved"))
        required = manifest.role == "strategy" or any(
            p.dtype == name and not p.optional for p in manifest.inputs + manifest.outputs
        )
        variables[name] = member(name, types.STRING.or_undefined(not required), name)

    symbols: dict[str, Symbol] = {}
    for port in (*manifest.inputs, *manifest.outputs):
        if port.key not in symbols:
            reserved = _METHOD_KEYWORDS + _TUPLE_METHODS * any(
                p.key == port.key for p in manifest.outputs
            )
            names = (snake_case(port.onnx or port.key), snake_case(port.key))
            symbols[port.key] = member(
                port.key,
                _port_type(manifest, port),
                *(n + "_" * (n in reserved) for n in names),
            )

    members.reserve(inherited)
    theirs = {(m.what, m.key): m.parameter for m in inherited.values() if m.parameter}

    def parameter(what: str, source: model.Parameter, name: str, *candidates: str) -> Parameter:
        earlier = theirs.get((what, source.key))
        kind = earlier.kind if earlier else source.kind or _inferred_kind(source)
        _check_default(source, kind, problems)
        if earlier and what == "tunable" and source.default is None:
            # Only a variant has a default of its own, so the strategy's still holds elsewhere.
            source = replace(source, default=earlier.source.default)
        if earlier:
            return Parameter(source, name, kind, earlier.symbol)
        value = KIND_TYPES[kind].or_undefined(source.default is None and not source.required)
        return Parameter(source, name, kind, member(source.key, value, *candidates))

    def keywords(sources: Iterable[model.Parameter], scope: Names, what: str) -> list[Parameter]:
        named = ((source, scope.claim(snake_case(source.key))) for source in sources)
        return [parameter(what, s, name, name, f"{name}_{what}") for s, name in named]

    call_keywords = Names([*_METHOD_KEYWORDS, *(symbols[p.key].name for p in manifest.inputs)])
    return Interface(
        inputs=[Port(port, symbols[port.key]) for port in manifest.inputs],
        outputs=[Port(port, symbols[port.key]) for port in manifest.outputs],
        type_variables=variables,
        attributes=keywords(manifest.attributes, Names(_CONSTRUCTOR_KEYWORDS), "attribute"),
        args=keywords(manifest.args, call_keywords, "argument"),
        tunables=[
            parameter("tunable", source, source.key, snake_case(source.key).upper())
            for source in _all_tunables(manifest, problems)
        ],
    )


def _port_type(manifest: model.Manifest, port: model.Port) -> Type:
    if not port.host:
        return types.PORTS if port.variadic else types.PORT
    # Only an op's own constraint is final: the user of a strategy or family may give another.
    dtypes = manifest.types.get(port.dtype, ()) if manifest.role == "op" else ()
    is_whole = all(dtype in BOUNDS for dtype in dtypes or [port.dtype])
    return replace(types.PORT, element=types.INT if is_whole else types.FLOAT)


def _inferred_kind(attribute: model.Parameter) -> str:
    """JSON writes the float 1 as an integer, so a whole default alone does not prove an int."""
    listed = isinstance(attribute.default, tuple)
    default: tuple[Any, ...] = attribute.default if listed else (attribute.default,)
    samples = {type(sample) for sample in (*default, *(attribute.values or ()))} - {type(None)}
    if samples == {int} and (attribute.values or attribute.key in ("axis", "axes")):
        return "int" + "s" * listed
    if samples and samples <= {int, float}:
        return "float" + "s" * listed
    if samples == {str}:
        return "string" + "s" * listed
    return "bool" if samples == {bool} and not listed else "any"


def _check_default(source: model.Parameter, kind: str, problems: list[Problem]) -> None:
    try:
        accepted = checked(
            DeclaredParameter("the default", kind, values=source.values), source.default
        )
        if kind in ("int", "ints") and repr(accepted) != repr(source.default):
            raise ArgumentError("the default must be written without a decimal point")
    except ArgumentError as error:
        problems.append(Problem(source.place, str(error)))


def _all_tunables(manifest: model.Manifest, problems: list[Problem]) -> list[model.Parameter]:
    merged = {tunable.key: tunable for tunable in manifest.tunables}
    for variant in manifest.variants:
        for tunable in variant.tunables:
            first = merged.setdefault(tunable.key, replace(tunable, default=None))
            if {first.kind, tunable.kind} == {"int", "float"}:
                merged[tunable.key] = replace(first, kind="float")
            elif first.kind != tunable.kind:
                problems.append(Problem(tunable.place, f"has another type at {first.place.path}"))
    return list(merged.values())
