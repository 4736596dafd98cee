"""The files around the ops: the runtime, the package's front, and what pip needs."""

import ast
import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from .. import __version__
from ..output import FILE_LIST
from ..problems import Place, fatal
from ..runtime.language.operators import SYMBOLS
from ..runtime.planning.origins import MAP_FILE
from . import source_lines
from .extension import Base
from .python import formatted
from .scaffolding import render
from .unit_files import OpEntry, UnitFiles

_RUNTIME = Path(__file__).parents[1] / "runtime"
_RUNTIME_LICENSE = "Apache-2.0"
_LATE_NAMES = {
    "Graph": "api.graphs.graph",
    "Op": "api.op",
    "Value": "graph.dataflow",
    "Schedule": "graph.schedule",
    "Pass": "planning.plan",
    "Plan": "planning.plan",
}
"""Each with its module of the runtime, which loads when the name is first used."""
_SHARED_FOLDERS = {
    "families": "What the ops of a family have in common: a module for each table.",
    "shaders": "The macros and records that templates import: a module for each library.",
    "strategies": "The selection logic that ops share: a module for each strategy.",
}


@cache
def _public_names() -> list[str]:
    """Read from the source, since importing it would load wgpu."""
    *_, listing = ast.parse((_RUNTIME / "api/public.py").read_text(encoding="utf-8")).body
    assert isinstance(listing, ast.Assign)
    return list(ast.literal_eval(listing.value))


def top_level_names() -> frozenset[str]:
    own = ("OPS", *_LATE_NAMES, "TYPE_CHECKING", "lazy_members", "load", "load_op")
    return frozenset([*_public_names(), *own, *_SHARED_FOLDERS, "metadata", "str", "type"])


def package_files(
    package: str, units: Sequence[UnitFiles], plan_only: bool, base: Base | None = None
) -> dict[str, str]:
    ops = sorted((unit.op for unit in units if unit.op), key=lambda op: op.id)
    domain_modules = {op.id.rpartition(".")[0]: op.domain for op in ops}
    domains = sorted(set(domain_modules.values()))
    has_licenses = any(path.endswith("/LICENSE") for unit in units for path in unit.files)
    front = render(
        "package.py",
        base=base and base.name,
        ops=ops,
        public=_public_names(),
        late=_LATE_NAMES,
        domains=domains,
        domain_modules=domain_modules.items(),
        exported=_exported(ops),
    )
    files = {
        "README.md": render(
            "README.md", package=package, ops=ops, plan_only=plan_only, base=base and base.name
        ),
        "pyproject.toml": render(
            "pyproject.toml",
            package=package,
            version=__version__,
            license=_license(ops),
            has_license_files=not base or has_licenses,
            file_list=FILE_LIST,
            base=base and base.name,
        ),
        f"{package}/__init__.py": formatted(front),
        f"{package}/__main__.py": render("main.py", package=package),
        f"{package}/py.typed": "",
    }
    if not base:
        files[f"{package}/_operators.py"] = formatted(render("operators.py", servers=_servers(ops)))
    elif unit := next((unit for unit in units if unit.op and unit.op.serves), None):
        message = (
            f"the operators of tensors run the ops of {base.name}, so this op cannot serve one"
        )
        raise fatal(Place(Path(unit.source)), message)
    for domain in domains:
        members = [op for op in ops if op.domain == domain]
        files[f"{package}/{domain}/__init__.py"] = formatted(render("domain.py", ops=members))
    for unit in units:
        files |= unit.files
    files |= _shared_files(package, [unit for unit in units if not unit.op])
    final = base.linked(files) if base else files | _runtime_files(package)
    maps = {}
    for module, lines in (entry for unit in units for entry in unit.source_lines.items()):
        # Linking to a base rewrites the imports, which may then take more lines or fewer.
        path = f"{package}/{module.replace('.', '/')}.py"
        maps[module] = source_lines.moved(lines, final[path].count("\n") - files[path].count("\n"))
    if maps:
        final[f"{package}/{MAP_FILE}"] = source_lines.to_json(maps)
    return dict(sorted(final.items()))


def _runtime_files(package: str) -> dict[str, str]:
    return {
        f"{package}/_runtime/{path.relative_to(_RUNTIME).as_posix()}": path.read_text("utf-8")
        for path in (*_RUNTIME.rglob("*.py"), _RUNTIME / "LICENSE")
    }


def _exported(ops: Sequence[OpEntry]) -> list[OpEntry]:
    """Those that the top of the package names: no other op has an equal claim to the name."""
    claimed = {op.class_name for op in ops if op.top_level}
    rivals = [op for op in ops if op.top_level or op.class_name not in claimed]
    counts, taken = Counter(op.class_name for op in rivals), top_level_names()
    return [op for op in rivals if counts[op.class_name] == 1 and op.class_name not in taken]


def _servers(ops: Sequence[OpEntry]) -> dict[str, str]:
    """By operator: the ops that serve it, as Python."""
    servers = {
        name: [(op.id, op.serves[name]) for op in ops if name in op.serves] for name in SYMBOLS
    }
    return {name: repr(listed) for name, listed in servers.items() if listed}


def _shared_files(package: str, shared: Sequence[UnitFiles]) -> dict[str, str]:
    """What makes packages of the shared modules' folders, and the digests of their sources."""
    modules = (
        PurePosixPath(path) for unit in shared for path in unit.files if path.endswith(".py")
    )
    folders = {folder for module in modules for folder in module.parents[:-2]}
    files = {
        f"{folder}/__init__.py": f'"""{_SHARED_FOLDERS[folder.parts[1]]}"""\n' for folder in folders
    }
    if shared:
        digests = dict(sorted(entry for unit in shared for entry in unit.digests.items()))
        listing = {"algorithm": "sha256", "files": digests}
        files[f"{package}/metadata/shared.json"] = json.dumps(listing, indent=2) + "\n"
    return files


def _license(ops: Sequence[OpEntry]) -> str:
    """An SPDX expression that covers the runtime and every op."""
    terms = sorted({_RUNTIME_LICENSE, *(_spdx(op.license) for op in ops if op.license)})
    return " AND ".join(f"({term})" if " " in term else term for term in terms)


def _spdx(name: str) -> str:
    try:
        return canonicalize_license_expression(name)
    except InvalidLicenseExpression:
        return "LicenseRef-" + re.sub(r"[^A-Za-z0-9.]+", "-", name)
