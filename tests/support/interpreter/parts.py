"""Follows the use of a part into the scope that the part sees."""

from .expressions import evaluate_all
from .scopes import derived, holds, seen_by, with_values
from .values import Refused, as_type, is_whole, plain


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
    top = seen_by(scope["$top"], part["$file"]) | {"$parameters": set(arguments)}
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
        elif "items" in entry:
            key, name = entry.get("arg") or entry["name"], entry.get("name") or entry["arg"]
            start, end = evaluate_all(entry["items"], scope)
            if not all(is_whole(at) and at >= 0 for at in (start, end)):
                raise Refused(f"{key} has no items from {start!r} to {end!r}")
            for number, index in enumerate(range(len(scope["shapes"].get(key, [])))[start:end]):
                yield entry | {"arg": key, "name": f"{name}{number}", "$item": index}, scope
        else:
            yield entry, scope
