"""The names that expressions see: the request, the device and derived values."""

from contextlib import suppress

import numpy as np

from .expressions import evaluate, evaluate_all
from .helpers import DTYPES, helpers, words_of
from .syntax import free_names, parse
from .values import EvaluationError, Failed, Refused, as_type, is_number, is_whole, plain

DEFAULT_LIMITS = {
    "maxBindGroups": 4,
    "maxBindingsPerBindGroup": 1000,
    "maxBufferSize": 2**28,
    "maxComputeInvocationsPerWorkgroup": 256,
    "maxComputeWorkgroupSizeX": 256,
    "maxComputeWorkgroupSizeY": 256,
    "maxComputeWorkgroupSizeZ": 64,
    "maxComputeWorkgroupStorageSize": 16384,
    "maxComputeWorkgroupsPerDimension": 65535,
    "maxStorageBufferBindingSize": 2**27,
    "maxStorageBuffersPerShaderStage": 8,
    "maxUniformBufferBindingSize": 65536,
    "maxUniformBuffersPerShaderStage": 12,
    "minStorageBufferOffsetAlignment": 256,
    "minUniformBufferOffsetAlignment": 256,
}


def device_scope(device):
    features = frozenset(device.get("features", ()))
    limits = DEFAULT_LIMITS | device.get("limits", {})
    limits["maxComputeWorkgroupsPerDimension"] = min(
        limits["maxComputeWorkgroupsPerDimension"], 65535
    )
    info = {"vendor": "", "architecture": "", "backend": "", "isFallbackAdapter": False}
    info |= {k: v for k, v in device.get("adapterInfo", {}).items() if v is not None}
    language = frozenset(device.get("wgslLanguageFeatures", ()))
    return helpers(features) | {
        "DISPATCH_FOLD_WIDTH": 65535,
        "device": {
            "features": {"has": features.__contains__},
            "wgslLanguageFeatures": {"has": language.__contains__},
            "exactSizes": device.get("exactSizes", False),
            "limits": limits,
            "adapterInfo": plain(info) | {k: info[k].lower() for k in ("vendor", "architecture")},
        },
    }


def defaults(declarations):
    return {name: entry["default"] for name, entry in declarations.items() if "default" in entry}


def parameter_scope(manifest, attrs, args, tunables):
    declared_tunables = {*manifest.get("tunables", {})}
    declared_tunables.update(*(variant.get("tunables", {}) for variant in manifest["variants"]))
    for given, declared in (
        (attrs, manifest.get("attributes", {})),
        (args, manifest.get("args", {})),
        (tunables, declared_tunables),
    ):
        if unknown := [name for name in given if name not in declared]:
            raise Refused(f"{unknown} not declared")

    attrs = defaults(manifest.get("attributes", {})) | attrs
    for name, entry in manifest.get("attributes", {}).items():
        if entry.get("type") == "tensor" and name in attrs:
            tensor = attrs[name]
            attrs[name] = tensor | {"words": words_of(tensor["values"], tensor["dtype"])}
    rules = (file.get("attributeConstraints", {}) for file in manifest["$files"])
    for name, rule in (entry for group in rules for entry in group.items()):
        if name not in attrs:
            if rule.get("required"):
                raise Refused(f"attribute {name} is required")
        elif "values" in rule and _rounded(attrs[name]) not in map(_rounded, rule["values"]):
            raise Refused(f"attribute {name} must be one of {rule['values']}")
    for name, rule in manifest.get("args", {}).items():
        if name not in args:
            if rule.get("required", True):
                raise Refused(f"argument {name} is required")
        elif not fits(rule["kind"], args[name]) or args[name] not in rule.get(
            "oneOf", [args[name]]
        ):
            raise Refused(f"argument {name} cannot be {args[name]!r}")
    tunables = defaults(manifest.get("tunables", {})) | tunables
    return plain({"attrs": attrs, "args": args, "tunables": tunables, "derive": {}, "repeat": {}})


def _rounded(value):
    return float(np.float32(value)) if is_number(value) else value


def fits(kind, value):
    """Whether `value` can be a scalar argument or a uniform field of `kind`."""
    return {
        "u32": is_whole(value) and 0 <= value < 2**32,
        "i32": is_whole(value) and -(2**31) <= value < 2**31,
        "f32": is_number(value) and value == value,
        "bool": isinstance(value, bool),
        "string": isinstance(value, str),
    }[kind]


def ports(manifest):
    return manifest["outputs"] | manifest["inputs"]


def tensor_scope(manifest, tensors):
    """The names that describe `tensors`, a map from port to (shape, dtype, host values)."""
    scope = {name: {} for name in ("shapes", "ranks", "tensorDtypes", "dtypes", "logicalDtypes")}
    scope["hostValues"] = {name: list(t[2]) for name, t in tensors.items() if len(t) == 3}
    scope["present"] = {name: name in tensors for name in ports(manifest)}
    constraints = manifest.get("typeConstraints", {})
    for name, (shape, dtype, *_) in tensors.items():
        port = ports(manifest)[name]
        declared, stored = port.get("dtype", "float32"), port.get("storage", dtype)
        if dtype not in constraints.get(declared, [declared]):
            raise Refused(f"{name} cannot be {dtype}")
        scope["shapes"][name], scope["ranks"][name] = list(shape), len(shape)
        if port.get("variadic"):
            scope["shapes"][name], scope["ranks"][name] = [*map(list, shape)], [*map(len, shape)]
        scope["tensorDtypes"][name] = stored
        if declared in constraints:
            if scope["logicalDtypes"].setdefault(declared, dtype) != dtype:
                raise Refused(f"the ports of type {declared} disagree")
            scope["dtypes"].setdefault(declared, DTYPES[stored][0])
    for alias, key in manifest["portAliases"].items():
        for group in ("shapes", "ranks", "tensorDtypes", "present", "hostValues"):
            if key in scope[group]:
                scope[group][alias] = scope[group][key]
    return scope


def _definition(entry):
    """A derive's expression and its type."""
    if isinstance(entry, dict) and {"value"} < entry.keys() <= {"value", "type", "description"}:
        return entry["value"], entry.get("type", "any")
    return entry, "any"


def with_values(scope, values):
    return scope | values | {"derive": scope["derive"] | values}


def derived(scope, definitions):
    """`scope` with `definitions` evaluated in order on top of it."""
    for name, entry in definitions.items():
        expression, declared = _definition(entry)
        scope = with_values(scope, {name: as_type(declared, evaluate_all(expression, scope))})
    return scope


def seen_by(scope, file):
    """The top level as `file` sees it: with its imports, and without the derives of its users."""

    def visible(names):
        return {name: value for name, value in names.items() if name not in file["$hidden"]}

    own = {"derive": visible(scope["derive"]), "$file": file, "$top": scope}
    return visible(scope) | file["$imports"] | own


def top_level_derived(scope, manifest):
    """`scope` with the derives of all files, and the errors that the op's own throw."""
    definitions, errors = manifest["$derives"], []

    def define(name, waiting):
        nonlocal scope
        entry, file = definitions[name]
        # A file's derives stand before the included or used ones that they may read.
        for other in _mentions(_definition(entry)[0]):
            if other in definitions and other not in scope["derive"] and other not in waiting:
                define(other, waiting | {other})
        try:
            value = derived(seen_by(scope, file), {name: entry})[name]
            value = as_type(manifest["$types"].get(name, "any"), value)
        except EvaluationError as error:
            value = Failed(error)
            if file is manifest["$files"][0]:
                errors.append(error)
        scope = with_values(scope, {name: value})

    for name in definitions:
        if name not in scope["derive"]:
            define(name, {name})
    return scope, errors


def _mentions(value):
    if isinstance(value, str):
        with suppress(EvaluationError):
            yield from (name for name, _ in free_names(parse(value)))
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _mentions(item)


def holds(entry, scope):
    """Whether every clause of the entry's `when` is exactly true."""
    return all(evaluate(clause, scope) is True for clause in entry.get("when", []))


def as_shape(value):
    if not isinstance(value, list) or not all(is_whole(size) and size >= 0 for size in value):
        raise Refused(f"{value!r} is not a shape")
    return tuple(map(int, value))
