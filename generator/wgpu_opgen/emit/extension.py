"""Makes a package build on an installed one, with which it shares its runtime and shared modules.

Units are compiled as for a package that stands alone. Those that the base already holds, word for
word, are then left out, and the imports of the others are pointed at it.
"""

import ast
import hashlib
import importlib.util
import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from ..problems import Place, SourceError, fatal
from ..reading import library
from .python import formatted
from .scaffolding import render
from .unit_files import UnitFiles

_RUNTIME = Path(__file__).parents[1] / "runtime"
_IMPORTS = re.compile(
    r"^(?:from \.(?! import _base)[\w.]* import (?:\([^)]*\)|.*)\n)+", re.MULTILINE
)
"""A run of relative imports, at the top level of a module."""
_LINK = re.compile(r"(?<!\\)\[([\w-]+)\]\(([\w./]+\.md)\)")


class Base:
    def __init__(self, name: str, package: str) -> None:
        """Finds the package `name` without running it."""
        self.name, self._package = name, package
        self._place = Place(Path(f"--extends {name}"))
        if name == package:
            raise fatal(self._place, "a package cannot extend itself: name yours with --package")
        spec = importlib.util.find_spec(name) if name.isidentifier() else None
        if not (spec and spec.origin and spec.submodule_search_locations):
            raise fatal(self._place, "no package of this name is installed")
        self._folder = Path(spec.origin).parent
        if not (self._folder / "_runtime").is_dir():
            raise fatal(self._place, "it is not a generated package with a runtime of its own")
        listing = self._text("metadata/shared.json")
        self._sources: dict[str, str] = json.loads(listing)["files"] if listing else {}
        self._taken: dict[str, str] = {}
        """The text of each of its modules that the package relies on, by its path in the base."""
        self._strategies: dict[str, str] = {}

    def _text(self, path: str) -> str | None:
        file = self._folder / path
        return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else None

    def take(self, unit: UnitFiles) -> bool:
        """Whether the base holds this strategy, family or library. If so, it is used from there."""
        modules = {p.partition("/")[2]: text for p, text in unit.files.items() if p.endswith(".py")}
        held = {path: self._text(path) for path in modules}
        if held != modules or not unit.digests.items() <= self._sources.items():
            if any(held.values()) and library.holds(Path(unit.source)):
                raise self._misfit(next(iter(modules)))
            return False
        self._taken |= modules
        # An op's `select` follows the variants' priorities, which a strategy's module lacks.
        self._strategies |= {k: v for k, v in unit.digests.items() if k.endswith(".json")}
        return True

    def linked(self, files: Mapping[str, str]) -> dict[str, str]:
        """The package's files with their imports changed, and the module that checks the base."""
        linked = dict(files)
        for path, text in files.items():
            if path.endswith(".py"):
                linked[path] = self._linked(path, text)
            elif path.startswith("docs/"):
                linked[path] = _LINK.sub(partial(self._link, path, files), text)
        digests = {
            p: hashlib.sha256(t.encode()).hexdigest() for p, t in sorted(self._taken.items())
        }
        check = render(
            "base.py",
            package=self._package,
            base=self.name,
            modules=digests,
            strategies=dict(sorted(self._strategies.items())),
        )
        return linked | {f"{self._package}/_base.py": formatted(check)}

    def _link(self, page: str, files: Mapping[str, str], link: re.Match[str]) -> str:
        """The base's pages are not here to link to."""
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page), link[2]))
        return link[0] if target in files else f"{link[1]} of {self.name}"

    def _linked(self, path: str, text: str) -> str:
        folder = path.split("/")[1:-1]

        def relinked(run: re.Match[str]) -> str:
            statements = [s for s in ast.parse(run[0]).body if isinstance(s, ast.ImportFrom)]
            split = [part for s in statements for part in self._split(s, folder)]
            split.sort(key=lambda s: (0, s.module) if not s.level else (1, ""))
            groups = ([ast.unparse(s) for s in split if bool(s.level) == own] for own in (0, 1))
            return formatted("\n\n".join("\n".join(group) for group in groups if group))

        # Not in the docstring, which may hold any text.
        head = "\n".join(text.split("\n")[: ast.parse(text).body[0].end_lineno])
        return head + _IMPORTS.sub(relinked, text[len(head) :], count=1)

    def _split(self, statement: ast.ImportFrom, folder: Sequence[str]) -> Iterator[ast.ImportFrom]:
        """Into what comes from the base, and what does not."""
        above = folder[: len(folder) + 1 - statement.level]
        origin = [*above, *filter(None, (statement.module or "").split("."))]
        path = "/".join(origin)
        if origin[:1] == ["_runtime"]:
            self._take_runtime(f"{path}.py")
        theirs = [
            alias
            for alias in statement.names
            if f"{path}.py" in self._taken or f"{path}/{alias.name}.py" in self._taken
        ]
        if theirs:
            yield ast.ImportFrom(".".join([self.name, *origin]), theirs, 0)
        if own := [alias for alias in statement.names if alias not in theirs]:
            yield ast.ImportFrom(statement.module, own, statement.level)

    def _take_runtime(self, path: str) -> None:
        if path not in self._taken:
            text = (_RUNTIME / path.removeprefix("_runtime/")).read_text(encoding="utf-8")
            if self._text(path) != text:
                raise self._misfit(path)
            self._taken[path] = text

    def _misfit(self, path: str) -> SourceError:
        message = (
            f"{self._folder} was made by another version of wgpu-opgen (its {path} differs): "
            "install the two from one release"
        )
        return fatal(self._place, message)
