"""Finds and reads source files, and keeps the digest of each."""

import base64
import hashlib
import json
import math
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from .. import limits
from ..problems import Place, Problem, SourceError, fatal
from ..runtime.language.wording import listed, suggestion
from . import library


def folder_and_above(file: Path) -> tuple[Path, Path]:
    folder = file.parent
    return folder, folder.parent if folder.name not in ("", "..") else folder.resolve().parent


def digest(data: bytes) -> str:
    return base64.b64encode(hashlib.sha256(data).digest()).decode()


def state_of(path: Path) -> str | None:
    """Changes whenever the file does. None if there is none."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_text(path: Path) -> str:
    """The file's text, without a BOM and with plain newlines."""
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            raise fatal(Place(path), f"a file may have {limits.FILE_BYTES} bytes")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise fatal(Place(path), f"not UTF-8 text (byte {error.start}): save it as UTF-8") from None
    except OSError as error:
        raise fatal(Place(path), error.strerror or "cannot be read") from None


def _stem(path: PurePath) -> str:
    return path.name.partition(".")[0]


def _stays_inside(path: Path, folder: Path) -> bool:
    """Hugging Face's cache links every file of `snapshots/REVISION/` into `blobs/` beside it."""
    target, root = path.resolve(), folder.resolve()
    caches = [parent.parent / "blobs" for parent in root.parents if parent.name == "snapshots"]
    return target.is_relative_to(root) or target.parent in caches


@dataclass
class PackageFiles:
    """The files that one op is made of."""

    paths: dict[str, Path] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    consulted: dict[Path, str | None] = field(default_factory=dict)
    """The state of every path that was read or looked for, from before it was read."""

    def exists(self, path: Path) -> bool:
        if path not in self.consulted:
            try:
                self.consulted[path] = state_of(path)
            except PermissionError as error:
                raise fatal(Place(path), error.strerror or "cannot be read") from None
        return self.consulted[path] is not None

    def read(self, name: str, path: Path) -> str:
        self.exists(path)
        text = read_text(path)
        self.paths[name] = path
        self.digests[name] = digest(text.encode())
        return text

    def add_digest(self, name: str, path: Path) -> None:
        """For a file that is not compiled, such as test.json, and so may have any size."""
        self.paths[name] = path
        self.digests[name] = digest(
            path.read_bytes().removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
        )

    def find(self, name: str, folders: Sequence[Path], place: Place) -> Path:
        """The file `name` in the first of `folders` that has it."""
        relative = PurePosixPath(name)
        if relative.is_absolute() or ".." in relative.parts or set(name) & set("\\:\0"):
            raise fatal(place, f"the path {name!r} leaves its folder")
        try:
            for folder in folders:
                if self.exists(folder / name):
                    if not _stays_inside(folder / name, folder):
                        raise fatal(place, f"{name!r} is a link that leaves {folder}")
                    return folder / name
            siblings = (file for folder in folders for file in (folder / relative.parent).glob("*"))
            # An ending that all the files have would make any of them seem near.
            near = (file.name for file in siblings if suggestion(_stem(relative), [_stem(file)]))
            hint = suggestion(relative.name, near)
        except OSError as error:
            raise fatal(place, f"cannot look for {name!r}: {error.strerror}") from None
        shown = ("the library" if f in (library.MANIFESTS, library.SHADERS) else f for f in folders)
        raise fatal(place, f"there is no {name!r} in {listed(dict.fromkeys(shown))}{hint}")


class _Pairs(list[tuple[str, Any]]):
    """A JSON object with its repeated keys still in it."""


def decode_json(source: str | bytes, path: Path, **hooks: Any) -> Any:
    """`json.loads`, with errors that say where."""
    try:
        return json.loads(source, **hooks)
    except json.JSONDecodeError as error:
        line = error.doc.split("\n")[error.lineno - 1]
        place = Place(path, f"line {error.lineno}")
        message = f"not valid JSON: {error.msg}"
        raise SourceError([Problem(place, message, line, error.colno - 1)]) from None
    except ValueError as error:
        raise fatal(Place(path), f"not valid JSON: {error}") from None
    except RecursionError:
        raise fatal(Place(path), f"JSON may nest {limits.JSON_DEPTH} deep") from None


def parse_json(text: str, path: Path) -> Any:
    """Strict JSON, without `$comment`s. Numbers are doubles, as in JavaScript."""
    parsed = decode_json(text, path, object_pairs_hook=_Pairs, parse_int=_integer)
    problems: list[Problem] = []
    document = _checked(parsed, Place(path), 0, problems)
    if problems:
        raise SourceError(problems)
    return document


def _integer(digits: str) -> float:
    return int(digits) if abs(float(digits)) <= 2**53 else float(digits)


def _checked(value: Any, place: Place, depth: int, problems: list[Problem]) -> Any:
    if depth > limits.JSON_DEPTH:
        raise fatal(place, f"JSON may nest {limits.JSON_DEPTH} deep")
    if isinstance(value, _Pairs):
        entries: dict[str, Any] = {}
        for key, item in value:
            if key == "$comment" and isinstance(item, str):
                continue
            if _checked(key, place, depth, problems) in entries:
                problems.append(Problem(place.key(key), f"duplicate key {key!r}"))
            entries[key] = _checked(item, place.key(key), depth + 1, problems)
        return entries
    if isinstance(value, list):
        places = (
            place.item(i, dict(v) if isinstance(v, _Pairs) else v) for i, v in enumerate(value)
        )
        return [_checked(v, at, depth + 1, problems) for v, at in zip(value, places, strict=True)]
    if isinstance(value, float) and not math.isfinite(value):
        problems.append(Problem(place, "JSON has only finite numbers"))
    if isinstance(value, str) and value.encode(errors="replace").decode() != value:
        problems.append(Problem(place, "a string holds half of a surrogate pair"))
    return value
