"""Reads one file, with its includes merged and its variants stamped out."""

import json
import re
from itertools import product

from .values import to_text

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_REMOVED = object()


def read(path, row=None):
    """The file at `path`, or else a `row` of it."""
    manifest = _read(path) if row is None else dict(row)
    own_tunables = dict(manifest.get("tunables", {}))
    _merge_includes(manifest, manifest.pop("include", []), path.parent, seen=[])
    if own_tunables:
        manifest["tunables"] |= own_tunables
    manifest["variants"] = [v for entry in manifest.get("variants", []) for v in _variants(entry)]
    for index, variant in enumerate(manifest["variants"]):
        variant.setdefault("id", f"variant_{index}")
    return manifest


def _read(path):
    def without_comment(entries):
        return {key: value for key, value in entries.items() if key != "$comment"}

    return json.loads(path.read_text("utf-8-sig"), object_hook=without_comment)


def _merge_includes(manifest, includes, folder, seen):
    for include in includes:
        name, fills = include["file"], include.get("with", {})
        if (name, fills) in seen:
            continue
        seen.append((name, fills))
        path = folder / name if (folder / name).exists() else folder.parent / name
        part = _fill(_read(path), fills)
        nested = part.pop("include", [])
        part.pop("description", None)
        for key, entries in part.items():
            if isinstance(entries, list):
                manifest[key] = manifest.get(key, []) + entries
            else:
                for entry_name, entry in entries.items():
                    manifest.setdefault(key, {}).setdefault(entry_name, entry)
        _merge_includes(manifest, nested, folder, seen)


def _variants(entry):
    if "variants" not in entry:
        return [entry]
    cases = _crossed(entry) if "axes" in entry else entry["cases"]
    return [_fill(template, case) for case in cases for template in entry["variants"]]


def _crossed(family):
    """Cells are named by a record of axis name to `$key`, in `exclude` and in `cases`."""
    for entries in product(*family["axes"].values()):
        cell = {axis: entry["$key"] for axis, entry in zip(family["axes"], entries, strict=True)}
        if cell not in family.get("exclude", []):
            overrides = [case for case in family.get("cases", []) if cell.items() <= case.items()]
            yield {key: value for part in (*entries, *overrides) for key, value in part.items()}


def _fill(value, fills):
    def lone(text):
        match = isinstance(text, str) and _PLACEHOLDER.fullmatch(text)
        return match and match[1] in fills

    def interpolate(text):
        return _PLACEHOLDER.sub(lambda m: to_text(fills[m[1]]) if m[1] in fills else m[0], text)

    if lone(value):
        return _REMOVED if fills[value[1:-1]] is None else fills[value[1:-1]]
    if isinstance(value, str):
        return interpolate(value)
    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if _fill(key, fills) is not _REMOVED}
        filled = {interpolate(key): _fill(item, fills) for key, item in kept.items()}
        return {key: item for key, item in filled.items() if item is not _REMOVED}
    if isinstance(value, list):
        items = []
        for item in value:
            filled = _fill(item, fills)
            items += filled if lone(item) and isinstance(filled, list) else [filled]
        return [item for item in items if item is not _REMOVED]
    return value
