"""Brings an output folder up to date, and touches only files that the generator wrote."""

import os
import re
import uuid
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .problems import Place, Problem, SourceError

FILE_LIST = ".generated-files"
"""In the package's folder. It names what the generator wrote, and so may replace or delete."""

STAGING = ".generated-staging"
"""In the package's folder. New files wait there, so a later run finds what a killed one left."""
_STAGED_NAME = re.compile(r"[0-9a-f]{32}\.staged")


@dataclass(frozen=True)
class Changes:
    folder: Path
    package: str
    writes: Mapping[str, str]
    deletions: tuple[str, ...]
    strays: tuple[str, ...]
    """In the package, where pip would install them, but not the generator's to delete."""

    def __bool__(self) -> bool:
        return bool(self.writes or self.deletions)

    def apply(self) -> None:
        """Stages every file before replacing any, so a full disk leaves the old output whole."""
        staging = self.folder / self.package / STAGING
        staged = {name: staging / f"{uuid.uuid4().hex}.staged" for name in self.writes}
        try:
            staging.mkdir(parents=True, exist_ok=True)
            for name, text in self.writes.items():
                staged[name].write_bytes(text.encode())
            for name in self.writes:
                (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            for name in self.deletions:
                (self.folder / name).unlink()
            for name, path in staged.items():
                path.replace(self.folder / name)
        finally:
            for path in staged.values():
                with suppress(OSError):
                    path.unlink()
            with suppress(OSError):
                staging.rmdir()
            for name in (*self.deletions, *self.writes):
                self._remove_empty_folders(Path(name))

    def _remove_empty_folders(self, file: Path) -> None:
        with suppress(OSError):
            for parent in file.parents[:-1]:
                (self.folder / parent).rmdir()


def changes(folder: Path, package: str, files: Mapping[str, str]) -> Changes:
    """What it takes to make `folder` hold `files`. Raises if that would lose someone's file."""
    list_name = f"{package}/{FILE_LIST}"
    # First, so that an interrupted run has already claimed what it goes on to write.
    wanted = {list_name: "".join(f"{name}\n" for name in files), **files}
    own = set(_listed(folder, folder / list_name))
    # Packages that share the folder share its README.md, pyproject.toml and pages.
    lists = (path for path in folder.glob(f"*/{FILE_LIST}") if path != folder / list_name)
    shared = {name for path in lists for name in _listed(folder, path)}
    writes = {name: text for name, text in wanted.items() if not _holds(folder / name, text)}
    problems = [
        Problem(
            Place(folder / name), "was not written by wgpu-opgen: move it, or use another --out"
        )
        for name in writes
        if os.path.lexists(folder / name) and name not in {list_name, *own, *shared}
    ]
    if problems:
        raise SourceError(problems)
    deletions = (*sorted(own - wanted.keys() - shared), *_left_staged(folder, package))
    strays = _strays(folder, package, {*wanted, *deletions})
    return Changes(folder, package, writes, deletions, strays)


def _left_staged(folder: Path, package: str) -> Iterator[str]:
    for path in sorted((folder / package / STAGING).glob("*")):
        if _STAGED_NAME.fullmatch(path.name):
            yield path.relative_to(folder).as_posix()


def _holds(path: Path, text: str) -> bool:
    """Git may have checked the file out with CRLF."""
    return path.is_file() and path.read_text(encoding="utf-8", errors="replace") == text


def _listed(folder: Path, file_list: Path) -> Iterator[str]:
    for name in file_list.read_text(encoding="utf-8").splitlines() if file_list.is_file() else ():
        path = folder / name
        if path.is_file() and path.resolve().is_relative_to(folder.resolve()):
            yield name


def _strays(folder: Path, package: str, known: Container[str]) -> tuple[str, ...]:
    found = (
        path.relative_to(folder) for path in (folder / package).rglob("*") if not path.is_dir()
    )
    names = (path.as_posix() for path in found if "__pycache__" not in path.parts)
    return tuple(sorted(name for name in names if name not in known))
