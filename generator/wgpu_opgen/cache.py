"""Remembers results between runs, for as long as the files that they came from stay the same."""

import hashlib
import json
import os
import time
import uuid
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from .reading.files import state_of

_UNUSED_SECONDS = 30 * 24 * 3600
_LIBRARIES = ("black", "jinja2", "libcst")
_NOT_FOR_UNITS = ("audit/", "cases/", "commands/", "runtime/gpu/", "runtime/graph/")
"""No unit's files depend on these."""


def default_folder() -> Path:
    return Path(os.environ.get("WGPU_OPGEN_CACHE") or user_cache_path("wgpu-opgen"))


@cache
def _generator_digest() -> str:
    """By content, so that an edited checkout counts as another version."""
    digest = hashlib.sha256(" ".join(map(version, _LIBRARIES)).encode())
    root = Path(__file__).parent
    for path in sorted(root.rglob("*")):
        is_used = not path.relative_to(root).as_posix().startswith(_NOT_FOR_UNITS)
        if is_used and path.suffix in (".py", ".jinja"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@dataclass
class Cache:
    """A cache that cannot be read or written only costs time."""

    folder: Path | None
    """None to remember nothing."""

    def __post_init__(self) -> None:
        self._state_of = cache(state_of)
        with suppress(OSError):
            for entry in self.folder.glob("*.opgen") if self.folder else ():
                if entry.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                    entry.unlink()

    def _entry(self, key: object) -> Path:
        assert self.folder
        # Paths in the key and in the result may be relative.
        whole_key = repr((_generator_digest(), Path.cwd(), key))
        return self.folder / f"{hashlib.sha256(whole_key.encode()).hexdigest()}.opgen"

    def get(self, key: object) -> Any:
        """None unless every file that the result came from is as it was."""
        with suppress(OSError, zlib.error):
            if self.folder:
                # zlib's checksum catches a damaged entry, which could still be good JSON.
                states, result = json.loads(zlib.decompress(self._entry(key).read_bytes()))
                if all(self._state_of(Path(p)) == state for p, state in states.items()):
                    self._entry(key).touch()
                    return result
        return None

    def put(self, key: object, consulted: Mapping[Path, str | None], result: object) -> None:
        states = {str(path): state for path, state in consulted.items()}
        with suppress(OSError):
            if self.folder:
                self.folder.mkdir(parents=True, exist_ok=True)
                unfinished = self.folder / f"{uuid.uuid4().hex}.opgen"
                unfinished.write_bytes(zlib.compress(json.dumps([states, result]).encode()))
                unfinished.replace(self._entry(key))
