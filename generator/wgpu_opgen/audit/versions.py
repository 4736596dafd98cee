"""One version of a project's sources: a folder, or a git revision."""

import io
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..model import Kernel, dependencies
from ..problems import Place, Problem, SourceError, fatal
from ..reading.discovery import find_manifests
from ..reading.sources import Sources
from .build import Builder


@dataclass(frozen=True)
class Source:
    manifest: Path
    builder: Builder
    """The same for all ops of a version."""
    digests: frozenset[tuple[str, str]]
    """The name and digest of each file that is compiled."""


@contextmanager
def sources_of(version: str, shaders: Path, plan_only: bool) -> Iterator[dict[str, Source]]:
    """Each op by its id. `shaders` is looked for in the version first."""
    if Path(version).exists():
        yield _read(Path(version), shaders, plan_only)
        return
    command = ["git", "archive", "--format=zip", "--end-of-options", version]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        reason = archive.stderr.decode(errors="replace").strip()
        raise fatal(Place(Path(version)), f"is neither a folder nor a git revision ({reason})")
    with tempfile.TemporaryDirectory() as temporary:
        # So that a message about one of its files says which version that is.
        folder = Path(temporary, "".join(c if c.isalnum() else "_" for c in version))
        zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder)
        yield _read(folder, shaders, plan_only)


def _read(root: Path, shaders: Path, plan_only: bool) -> dict[str, Source]:
    if (root / shaders).is_dir():
        shaders = root / shaders
    reader = Sources(shaders, plan_only)
    builder = Builder(shaders, plan_only)
    problems: list[Problem] = []
    sources: dict[str, Source] = {}
    for path in find_manifests([root / "manifests" if (root / "manifests").is_dir() else root]):
        kernel = reader.op(path, problems)
        source = Source(path, builder, _compiled_digests(kernel))
        if (first := sources.setdefault(kernel.manifest.id, source)) is not source:
            problems.append(
                Problem(Place(path), f"{kernel.manifest.id} is also in {first.manifest}")
            )
    if problems:
        raise SourceError(problems)
    return sources


def _compiled_digests(kernel: Kernel) -> frozenset[tuple[str, str]]:
    digests = (entry for unit in (*dependencies(kernel), kernel) for entry in unit.digests.items())
    return frozenset((k, v) for k, v in digests if k not in ("test.json", "bench.json"))
