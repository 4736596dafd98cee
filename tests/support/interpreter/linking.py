"""Joins an op to its family and strategies, as docs/sharing.md describes.

The result is one manifest. Its variants, parts and derives remember the file that they stood in,
and a file's keys that start with `$` say what it sees.
"""

from pathlib import Path

from .loading import read
from .templates import imported

_SHADERS = Path(__file__).resolve().parents[3] / "shaders"
_PART_KINDS = ("bindings", "fields", "shader", "passes")


def load(path, shaders=_SHADERS):
    """The op at `path`, its manifest or its folder. Those of a family's row need not exist."""
    path = Path(path)
    folder = path.parent if path.suffix == ".json" else path
    path = path if path.suffix == ".json" else path / "manifest.json"
    op = _with_strategies(read(path), folder) if path.exists() else _row(folder)
    files = _reached(op)
    for file in files:
        visible = {name for other in _reached(file) for name in _names(other)}
        file["$hidden"] = {name for other in files for name in _names(other)} - visible
        file["$prefix"] = "" if file is op else f"{op['name']}."
        file["$imports"] = {
            name: value
            for library, names in file.get("import", {}).items()
            for name, value in imported(library, names, [folder, shaders]).items()
        }
    return _joined(op, files)


def _row(folder):
    for path in folder.parent.glob("*.family.json"):
        family = _with_strategies(read(path), path.parent)
        shared = {
            key: family[key] for key in ("domain", "inputs", "outputs", "args") if key in family
        }
        for row in family["ops"]:
            if f"{(shared | row).get('domain', 'ai.onnx')}.{row['name']}" == folder.name:
                op = _with_strategies(shared | read(path, row), path.parent)
                return op | {"$uses": [family, *op["$uses"]]}
    raise FileNotFoundError(folder)


def _with_strategies(file, folder):
    def strategy(name):
        paths = (root / "strategies" / f"{name}.json" for root in (folder, folder.parent))
        path = next(path for path in paths if path.exists())
        return _with_strategies(read(path), path.parent) | {"$path": path.resolve()}

    return file | {"$uses": [strategy(name) for name in file.get("use", [])]}


def _reached(file):
    """The file and its strategies, each once and after all that use it."""
    found = [file, *(other for used in file["$uses"] for other in _reached(used))]
    paths = [other.get("$path", id(other)) for other in found]
    return [other for i, other in enumerate(found) if paths[i] not in paths[i + 1 :]]


def _names(file):
    return {*file.get("derive", {}), *file.get("needs", {})}


def _joined(op, files):
    def merged(key):
        """A user's entry stands before a strategy's, and takes its place."""
        entries = {}
        for file in files:
            entries |= {k: v for k, v in file.get(key, {}).items() if k not in entries}
        return entries

    keys = ("attributes", "typeConstraints", "tunables")
    joined = op | {key: merged(key) for key in keys}
    aliases = {}
    for file in files:
        aliases |= {k: aliases.get(v, v) for k, v in file.get("portAliases", {}).items()}
    joined["portAliases"], joined["$files"] = aliases, files
    joined["variants"] = [v | {"$file": file} for file in files for v in file["variants"]]
    joined["intermediates"] = [
        entry | {"$file": file} for file in files for entry in file.get("intermediates", [])
    ]
    parts = {k: v | {"$file": file} for file in files for k, v in file.get("parts", {}).items()}
    derives = {k: (v, file) for file in files for k, v in file.get("derive", {}).items()}
    types = {}
    for file in files:
        for name, need in file.get("needs", {}).items():
            need = {"type": need} if isinstance(need, str) else need
            if need["type"] in _PART_KINDS:
                empty = {need["type"]: [], "$file": file}
                parts[name] = parts.get(name, empty) | {"parameters": need.get("parameters", {})}
            else:
                types[name] = need["type"]
                if "default" in need:
                    derives.setdefault(name, (need["default"], file))
    return joined | {"parts": parts, "$derives": derives, "$types": types}
