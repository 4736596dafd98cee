"""Follows the use of a part into the scope that the part sees."""

from .expressions import evaluate_all
from .scopes import derived, holds, seen_by, with_values
from .values import as_type, plain


def entered(manifest, use, scope):
    """The part that `use` names, and its scope."""
    part = manifest["parts"][use["part"]]
    arguments = {}
    for name, parameter in part.get("parameters", {}).items():
        parameter = {"type": parameter} if isinstance(parameter, str) else parameter
        if name in use.get("with", {}):
            value = evaluate_all(use["with"][name], scope)
        elif name in scope:
            value = evaluate_all(name, scope)
        else:
            value = evaluate_all(parameter["default"], {})
        arguments[name] = plain(as_type(parameter["type"], value))
    top = seen_by(scope["$top"], part["$file"])
    return part, derived(with_values(top | top["dtypes"], arguments), part.get("derive", {}))


def flattened(manifest, kind, entries, scope):
    """Yields the bindings or fields that exist, each in its long form and with its scope."""
    for entry in entries:
        if isinstance(entry, str):
            handle = scope["$file"].get("bindings", {}).get(entry)
            is_part = handle is None and "bindings" in manifest["parts"].get(entry, {})
            entry = {"part": entry} if is_part else {"name": entry} | (handle or {})
        if not holds(entry, scope):
            continue
        if "part" in entry:
            part, inner = entered(manifest, entry, scope)
            yield from flattened(manifest, kind, part[kind], inner)
        else:
            yield entry, scope
