"""Binds a request's tensors and selects its variant."""

import math
from dataclasses import dataclass

from . import passes, scopes
from .expressions import evaluate, evaluate_all
from .helpers import DTYPES
from .parts import flattened
from .values import EvaluationError, Refused, plain


@dataclass(frozen=True)
class Plan:
    variant: str
    outputs: dict
    """(shape, dtype) by port key."""
    passes: list[passes.Pass]
    """Those with a zero in their grid too: see `Pass.runs`."""
    scratch: dict
    """The intermediates that a running pass binds, by id."""


def plan(
    manifest, inputs, outputs=None, attrs=None, args=None, tunables=None, device=None, variant=None
):
    """What the loader would run. Given `variant`, only that one is a candidate.

    `outputs` names the optional outputs that are wanted, and may give any output's shape and dtype.
    """
    tunables = tunables or {}
    try:
        scope = scopes.parameter_scope(manifest, attrs or {}, args or {}, tunables)
        tensors = _bind(manifest, inputs, outputs or {}, scope)
        scope |= scopes.device_scope(device or {}) | scopes.tensor_scope(manifest, tensors)
        scope, errors = scopes.top_level_derived(scope, manifest)
        if errors:
            raise errors[0]
        scope["$scratch"] = {e["id"]: (e, None) for e in manifest["intermediates"]}
        chosen = _select(manifest, scope, tunables, variant)
        results = {name: tensors[name] for name in manifest["outputs"] if name in tensors}
        return _plan(manifest, chosen, _variant_scope(chosen, scope, tunables), results)
    except EvaluationError as error:
        raise Refused(str(error)) from error


def _bind(manifest, inputs, outputs, scope):
    if inputs.keys() - manifest["inputs"].keys() or outputs.keys() - manifest["outputs"].keys():
        raise Refused("no such port")
    for name, port in manifest["inputs"].items():
        if name not in inputs and not port.get("optional"):
            raise Refused(f"input {name} is required")
        if name in inputs and port.get("host", False) != (len(inputs[name]) == 3):
            raise Refused(f"input {name} has values if, and only if, it is a host input")
    given = {name: inputs[name] for name in manifest["inputs"] if name in inputs}
    given |= {name: spec for name, spec in outputs.items() if spec and name not in inputs}
    tensors = {name: (tuple(shape), *rest) for name, (shape, *rest) in given.items()}
    wanted = {
        name: port
        for name, port in manifest["outputs"].items()
        if name not in manifest["inputs"] and (name in outputs or not port.get("optional"))
    }

    scope = scope | scopes.device_scope({}) | scopes.tensor_scope(manifest, tensors)
    aliases = [alias for alias, key in manifest["portAliases"].items() if key in wanted]
    scope["present"] |= dict.fromkeys([*wanted, *aliases], True)
    scope = scopes.seen_by(scopes.top_level_derived(scope, manifest)[0], manifest["$files"][0])
    for name, port in wanted.items():
        if "shape" in port:
            shape = (_as_shapes if port.get("variadic") else scopes.as_shape)(
                evaluate_all(port["shape"], scope)
            )
            if name not in tensors:
                tensors[name] = shape, _output_dtype(manifest, port, scope, tensors)
            elif tensors[name][0] != shape:
                raise Refused(f"output {name} must have shape {shape}")
            if "view" in port and math.prod(shape) != math.prod(tensors[port["view"]][0]):
                raise Refused(f"{name} must have as many elements as {port['view']}")
        elif name not in tensors:
            raise Refused(f"the caller must give the shape of {name}")
    return tensors


def _as_shapes(value):
    if not isinstance(value, list) or not value:
        raise Refused(f"{value!r} is no list of shapes")
    return tuple(map(scopes.as_shape, value))


def _output_dtype(manifest, port, scope, tensors):
    declared = port.get("dtype", "float32")
    if declared in DTYPES:
        return declared
    if "dtypeCode" in port:
        code = evaluate(port["dtypeCode"], scope)
        return next((name for name, (*_, known) in DTYPES.items() if known == code), None)
    if declared in scope["logicalDtypes"]:
        return scope["logicalDtypes"][declared]
    allowed = manifest["typeConstraints"][declared]
    to = manifest.get("attributeConstraints", {}).get("to", {})
    if manifest.get("domain", "ai.onnx") == "ai.onnx" and to.get("required"):
        candidates = [name for name, (*_, code) in DTYPES.items() if code == scope["attrs"]["to"]]
    elif len(allowed) == 1:
        candidates = allowed
    else:
        bound = [tensors[name][1] for name in manifest["inputs"] if name in tensors]
        candidates = [dtype for dtype in bound if dtype in allowed]
    if not candidates:
        raise Refused(f"nothing decides type {declared}")
    return candidates[0]


def _select(manifest, scope, tunables, forced):
    only_views = [{"id": "view", "passes": [], "$file": manifest["$files"][0]}]
    candidates = [v for v in manifest["variants"] or only_views if forced in (None, v["id"])]
    fallback = None
    # `supersededBy` needs no step: an eligible, undemoted variant earlier in the order has won.
    for variant in sorted(candidates, key=lambda variant: -variant.get("priority", 0)):
        try:
            eligible = all(
                _meets(owner.get("requires", {}), scope["device"])
                and scopes.holds(owner, scopes.seen_by(scope, owner.get("$file", owner)))
                for owner in (*manifest["$files"], variant)
            )
            if not eligible or not _within_budget(manifest, variant, scope, tunables):
                continue
            seen = scopes.seen_by(scope, variant["$file"])
            if not any(evaluate(clause, seen) is True for clause in variant.get("demoteWhen", [])):
                return variant
        except EvaluationError:
            continue
        fallback = fallback or variant
    if fallback is None:
        raise Refused("no variant accepts the request")
    return fallback


def _meets(requires, device):
    info = device["adapterInfo"]
    patterns, configs = requires.get("subgroupMatrixConfigs"), info.get("subgroupMatrixConfigs")
    return (
        all(map(device["features"]["has"], requires.get("features", [])))
        and all(device["limits"].get(k, 0) >= n for k, n in requires.get("limits", {}).items())
        and info.get("subgroupMinSize", 0) >= requires.get("subgroupMinSize", 0)
        and (
            patterns is None
            or configs is None
            or any(pattern.items() <= config.items() for pattern in patterns for config in configs)
        )
    )


def _within_budget(manifest, variant, scope, tunables):
    limits = scope["device"]["limits"]

    def fit(bindings):
        uniforms = sum("struct" in binding for binding in bindings)
        return (
            uniforms <= limits["maxUniformBuffersPerShaderStage"]
            and len(bindings) - uniforms <= limits["maxStorageBuffersPerShaderStage"]
        )

    def fit_as_written(entry):
        if "passes" in entry:
            return all(map(fit_as_written, entry["passes"]))
        handles = variant["$file"].get("bindings", {})
        return fit([handles.get(b, {}) if isinstance(b, str) else b for b in entry["bindings"]])

    # Only a variant that might be over needs its parts and its conditions decided.
    has_lists = any(port.get("variadic") for port in scopes.ports(manifest).values())
    return (not manifest["parts"] and not has_lists and fit_as_written(variant)) or all(
        fit([b for b, _ in flattened(manifest, "bindings", entry["bindings"], pass_scope)])
        for _, entry, pass_scope in passes.expand(
            manifest, variant["passes"], _variant_scope(variant, scope, tunables)
        )
    )


def _variant_scope(variant, scope, requested):
    tunables = scope["tunables"] | scopes.defaults(variant.get("tunables", {})) | requested
    scope = scopes.seen_by(scope, variant["$file"]) | {"tunables": plain(tunables)}
    return passes.with_scratch(scopes.derived(scope, variant.get("derive", {})), variant)


def _plan(manifest, variant, scope, outputs):
    scratch = {e["id"]: passes.intermediate(e, scope) for e in variant.get("intermediates", [])}
    ports = [manifest["outputs"][name] for name in outputs]
    is_empty = not any("counted" in port for port in ports) and all(
        0 in each
        for name, (shape, _) in outputs.items()
        for each in (shape if manifest["outputs"][name].get("variadic") else [shape])
    )
    built = [
        passes.build(manifest, scratch, *expanded, is_empty)
        for expanded in passes.expand(manifest, variant["passes"], scope)
    ]
    if len(built) > 131072 or not (built or all("view" in port for port in ports)):
        raise Refused(f"the variant expands to {len(built)} passes")
    used = {b.source for step in built if step.runs for b in step.bindings if b.is_scratch}
    return Plan(variant["id"], outputs, built, {k: v for k, v in scratch.items() if k in used})
