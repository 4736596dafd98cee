"""The JSON Schema that the reader validates with, and that `wgpu-opgen schema` prints."""

from ..model import PART_KINDS
from ..runtime.language.device_info import FEATURES
from ..runtime.language.dtypes import DTYPES
from ..runtime.language.operators import SYMBOLS
from .forms import TEXT
from .forms import Schema as Schema
from .forms import list_of as _list
from .forms import map_of as _map


def _object(required: tuple[str, ...] = (), /, **properties: Schema) -> Schema:
    schema = {
        "type": "object",
        "properties": {**properties, "$comment": TEXT},
        "additionalProperties": False,
    }
    return schema | ({"required": list(required)} if required else {})


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _either(condition: Schema, then: Schema, otherwise: Schema) -> Schema:
    """Unlike `oneOf`, this reports the errors of just the form that was meant."""
    return {"if": condition, "then": then, "else": otherwise}


def _has(key: str) -> Schema:
    return {"type": "object", "required": [key]}


def _text_like(pattern: str, title: str) -> Schema:
    return {"type": "string", "pattern": f"^(?:{pattern})$(?!\\n)", "title": title}


_LABEL: Schema = {"type": "string", "minLength": 1}
_BOOLEAN: Schema = {"type": "boolean"}
_NUMBER: Schema = {"type": "number"}
_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_DTYPE: Schema = {"enum": list(DTYPES)}
_IDENTIFIER = _text_like("[A-Za-z_][A-Za-z0-9_]*", "made of letters, digits and _")
_SIZE: Schema = {"type": ["string", "number"]}
_GUARDS = _list({"type": ["string", "boolean"]})
_DERIVES = _map({})
_TUNABLES = _map(_object(("default",), default=_SCALAR, description=TEXT))

_LAYOUT: Schema = {"enum": ["packed"]}

_PORT = {
    "onnx": _LABEL,
    "dtype": _LABEL,
    "optional": _BOOLEAN,
    "rank": _SIZE,
    "shape": {"type": ["string", "array"], "items": _SIZE},
    "storage": _DTYPE,
    "layout": _LAYOUT,
    "variadic": _BOOLEAN,
    "description": TEXT,
}
_INPUT = _object(
    **_PORT,
    narrowing={"enum": ["checked", "saturating"]},
    range=_list(_SIZE, 2) | {"maxItems": 2},
    indexes=_PORT["shape"],
    host=_BOOLEAN,
    rangeCheck={"enum": ["device", "host"]},
    rangeExempt=_SIZE,
    sampled=_BOOLEAN,
    sequential=_BOOLEAN,
)
_OUTPUT = _object(
    **_PORT,
    dtypeCode=_SIZE,
    view=_LABEL,
    counted=_object(("axis", "by"), axis=_SIZE, by=_LABEL, at={"type": "integer", "minimum": 0}),
)
_ARG = _object(
    ("kind",),
    kind={"enum": ["u32", "i32", "f32", "bool", "string"]},
    required=_BOOLEAN,
    oneOf=_list(TEXT),
    onnx={},
    description=TEXT,
)
_ATTRIBUTE = _object(
    default={},
    type={"enum": ["int", "float", "string", "ints", "floats", "strings", "tensor"]},
    description=TEXT,
)
_REQUIRES = _object(
    features=_list({"enum": FEATURES}, 0),
    limits=_map(_NUMBER),
    subgroupMinSize=_NUMBER,
    subgroupMatrixConfigs=_list(
        _object(componentType=TEXT, resultComponentType=TEXT, M=_NUMBER, N=_NUMBER, K=_NUMBER)
    ),
)
_ARGUMENTS = {"with": _map({})}
_PART_USE = _object(("part",), part=_IDENTIFIER, **_ARGUMENTS)
_OPTIONAL_PART_USE = _object(("part",), part=_IDENTIFIER, **_ARGUMENTS, when=_GUARDS)
_FIELD = _object(
    ("name", "type"),
    name=_IDENTIFIER,
    type={"enum": ["u32", "i32", "f32"]},
    value=_SCALAR,
    each=_LABEL,
    default=_SCALAR,
    required=_BOOLEAN,
    internal=_BOOLEAN,
)
_FIELDS = _list(_either(_has("part"), _PART_USE, _FIELD))
_BINDING = _object(
    name=_IDENTIFIER,
    arg=_LABEL,
    scratch=_LABEL,
    buffer={"enum": ["uniform", "storage", "read-only-storage"]},
    elementType=_text_like(r"\$\w+|[A-Za-z_][\w<>, ]*", "a WGSL type or a $name"),
    length=_either(
        TEXT, _text_like(r"\$\w+", "a $name or an integer"), {"type": "integer", "minimum": 1}
    ),
    items=_list(_SIZE, 2) | {"maxItems": 2},
    structName=_IDENTIFIER,
    struct=_FIELDS,
    when=_GUARDS,
)
_DISPATCH = _either(
    _has("workgroups"),
    _object(workgroups=_SIZE, balanced=_BOOLEAN),
    _either(
        _has("threads"),
        _object(("workgroupSize",), threads=_SIZE, workgroupSize=_SIZE, balanced=_BOOLEAN),
        _object(("x",), x=_SIZE, y=_SIZE, z=_SIZE),
    ),
)
_BINDINGS = _list(_either(TEXT, _LABEL, _either(_has("part"), _OPTIONAL_PART_USE, _ref("binding"))))
_SHADER = _either(
    _has("part"),
    _PART_USE,
    _text_like(r".+\.wgsl(?:\.jinja)?", "a file that ends in .wgsl or .wgsl.jinja"),
)
_PASS = _object(
    ("shader", "bindings", "dispatch"),
    id=_LABEL,
    name=TEXT,
    shader=_SHADER,
    when=_GUARDS,
    derive=_DERIVES,
    bindings=_BINDINGS,
    dispatch=_DISPATCH,
    profile=_map({}),
    subgroupCollectivesWidth={"enum": ["portable", 4, 8, 16, 32, 64, 128]},
    submitAfter=_BOOLEAN,
    viewAlias=_list(_object(("input", "output"), input=_LABEL, output=_LABEL)),
)
_REPEAT = _object(
    ("passes",),
    id=_LABEL,
    repeat=_object(("count", "index"), count=_SIZE, index=_IDENTIFIER),
    passes=_list(_ref("step")),
)
_INTERMEDIATE = _object(
    ("id", "dtype", "shape"),
    id=_LABEL,
    dtype={"enum": [name for name in DTYPES if name != "int64"]},
    shape={"type": ["string", "number", "array"], "items": _SIZE, "minItems": 1},
    zeroInit={"enum": [True]},
)
_VALUE = _either(TEXT, _LABEL, _object(("type",), type=_LABEL, default={}, description=TEXT))
_NEED = _either(
    _has("type") | {"properties": {"type": {"enum": list(PART_KINDS)}}},
    _object(type=_LABEL, parameters=_map(_VALUE), optional=_BOOLEAN, description=TEXT),
    _VALUE,
)
_PART = _object(
    description=TEXT,
    parameters=_map(_VALUE),
    derive=_DERIVES,
    intermediates=_list(_INTERMEDIATE),
    bindings=_BINDINGS,
    fields=_FIELDS,
    shader=_SHADER,
    passes=_list(_ref("step")),
)
_VARIANT = _object(
    ("passes",),
    id=_LABEL,
    description=TEXT,
    priority=_NUMBER,
    when=_GUARDS,
    demoteWhen=_GUARDS,
    supersededBy=_list(_LABEL),
    requires=_REQUIRES,
    tunables=_TUNABLES,
    derive=_DERIVES,
    intermediates=_list(_INTERMEDIATE, 0),
    passes=_list(_ref("step")),
)
# A family's variants hold placeholders, so they are checked once they are filled in.
_RECORDS = _list({"type": "object"})
_AXIS = _list({"type": "object", "required": ["$key"], "properties": {"$key": _SCALAR}})
_FAMILY = _either(
    _has("axes"),
    _object(
        ("variants",),
        axes={"type": ["object", "array"]}
        | {"additionalProperties": _AXIS, "minProperties": 2, "maxProperties": 2}
        | {"items": _AXIS, "minItems": 2, "maxItems": 2},
        exclude=_list({"type": ["object", "array"]}, 0),
        cases=_list({"type": "object"}, 0),
        variants=_RECORDS,
    ),
    _object(("cases", "variants"), cases=_RECORDS, variants=_RECORDS),
)
_SHAREABLE = {
    "$schema": TEXT,
    "description": TEXT,
    "attributes": _map(_ATTRIBUTE),
    "attributeConstraints": _map(_object(required=_BOOLEAN, values=_list(_SCALAR))),
    "typeConstraints": _map(_list(_DTYPE)),
    "tunables": _TUNABLES,
    "derive": _DERIVES,
    "when": _GUARDS,
    "bindings": _map(_ref("binding")),
    "variants": _list(_either(_has("variants"), _ref("family"), _ref("variant"))),
}
_INCLUDE = _list(_object(("file",), file=_LABEL, **_ARGUMENTS))
_UNIT = _SHAREABLE | {
    "use": _list(_text_like("[A-Za-z][A-Za-z0-9_-]{0,99}", "a strategy's name, such as rows")),
    "import": _map(_list(_IDENTIFIER)),
    "portAliases": _map(_LABEL),
    "requires": _REQUIRES,
    "intermediates": _list(_INTERMEDIATE),
    "parts": _map(_ref("part")),
}
_DOMAIN = _text_like("[A-Za-z][A-Za-z0-9_.-]{0,99}", "a name such as ai.onnx")
_IDENTITY: dict[str, Schema] = {
    "domain": _DOMAIN,
    "name": _text_like("[A-Za-z][A-Za-z0-9_]{0,99}", "a name such as Softmax"),
    "sinceVersion": {"type": "integer"},
    "topLevel": _BOOLEAN,
    "serves": _object(**dict.fromkeys(SYMBOLS, _map(_SCALAR))),
    "onnx": {},
    "conformance": {"enum": ["internal-lowering", "legacy-default-domain"]},
}
_SIGNATURE = {
    "inputs": _map(_INPUT),
    "outputs": _map(_OUTPUT) | {"minProperties": 1},
    "args": _map(_ARG),
}
_COMMON = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {
        "binding": _BINDING,
        "step": _either(_has("repeat"), _REPEAT, _either(_has("part"), _OPTIONAL_PART_USE, _PASS)),
        "part": _PART,
        "variant": _VARIANT,
        "family": _FAMILY,
    },
}

_ONLY_VIEWS = {"properties": {"outputs": {"additionalProperties": _has("view")}}}
MANIFEST: Schema = {
    "title": "WebGPU kernel manifest",
    **_COMMON,
    **_object(("name", "inputs", "outputs"), **_IDENTITY, **_SIGNATURE, include=_INCLUDE, **_UNIT),
    **_either(
        {"anyOf": [_has("include"), _has("use"), _ONLY_VIEWS]}, {}, {"required": ["variants"]}
    ),
}
_NEEDED_PORT = {
    "dtype": _LABEL,
    "optional": _BOOLEAN,
    "layout": _LAYOUT,
    "variadic": _BOOLEAN,
    "description": TEXT,
}
STRATEGY: Schema = {
    "title": "Strategy of WebGPU kernel manifests",
    **_COMMON,
    **_object(
        inputs=_map(_object(**_NEEDED_PORT, host=_BOOLEAN)),
        outputs=_map(_object(**_NEEDED_PORT)),
        needs=_map(_NEED),
        **_UNIT,
    ),
}
_ROW = _object(("name",), **_IDENTITY, **_UNIT)
ROW: Schema = _COMMON | _ROW
IDENTITY: Schema = _object(**_IDENTITY)
ROW_FILE: Schema = {
    "title": "Row of a family of WebGPU kernel manifests, in a manifest.json of its own",
    **_COMMON,
    **_object(("name", "family"), family=_LABEL, **_IDENTITY, **_UNIT),
}
TABLE: Schema = _has("ops") | {
    "properties": {"domain": _DOMAIN, "ops": _list(_has("name") | {"properties": _IDENTITY})}
}
"""As much of a family as it takes to list its ops."""


def _family(row: Schema) -> Schema:
    keys = {"domain": _DOMAIN, **_SIGNATURE, "needs": _map(_NEED), **_UNIT, "ops": _list(row)}
    form = _object(("inputs", "outputs", "ops"), **keys)
    return {"title": "Family of WebGPU kernel manifests", **_COMMON, **form}


FAMILY = _family(_ROW)
FAMILY_BUT_ROWS = _family({})
"""A row is checked with its op, so that its errors name the op and stop no other."""
FRAGMENT: Schema = _COMMON | _object(include=_INCLUDE, **_SHAREABLE)
VARIANT: Schema = _COMMON | _ref("variant")

METADATA: Schema = {
    "type": "object",
    "required": ["name", "backend", "digest", "webgpu"],
    "properties": {
        "name": TEXT,
        "license": TEXT,
        "backend": _has("type") | {"properties": {"type": {"enum": ["webgpu"]}}},
        "digest": _object(("algorithm", "files"), algorithm={"enum": ["sha256"]}, files=_map(TEXT)),
        "webgpu": {
            "type": "object",
            "required": ["manifestSpec", "variants"],
            "properties": {
                "manifestSpec": {"enum": ["2.0", "2.1"]},
                "variants": _map(_list(TEXT)),
            },
        },
    },
}
