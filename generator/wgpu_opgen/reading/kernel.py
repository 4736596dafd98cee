"""Reads everything that belongs to one op."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..model import Kernel, Manifest, Template, passes_in
from ..problems import Place, Problem, SourceError
from .files import PackageFiles, read_text
from .manifest import read_manifest
from .metadata import digest_problems, map_problems, read_metadata
from .old_spec import refuse_old_spec
from .templates import read_template


@contextmanager
def collecting(problems: list[Problem]) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        problems += error.problems


def read_kernel(path: Path, shaders: Path | None, problems: list[Problem]) -> Kernel:
    """Reads no template if `shaders` is None. `problems` gains all but a fatal one."""
    refuse_old_spec(path)
    files = PackageFiles()
    folder = path.parent
    manifest = read_manifest(path, files, problems)
    manifest_is_whole = not problems
    templates = _read_templates(manifest, [folder, shaders], files, problems) if shaders else None
    metadata: dict[str, Any] = {}
    metadata_path = folder / "metadata.json"
    if path.name == "manifest.json" and metadata_path.is_file():
        with collecting(problems):
            metadata = read_metadata(metadata_path)
            problems += digest_problems(metadata, metadata_path, files)
            if manifest_is_whole:
                problems += map_problems(metadata, metadata_path, manifest)
        templates = templates and {k: replace(t, is_published=True) for k, t in templates.items()}
    for name in ("test.json", "bench.json"):
        if (folder / name).is_file():
            files.add_digest(name, files.find(name, [folder], Place(path)))
    return Kernel(
        manifest=manifest,
        templates=templates,
        digests=dict(sorted(files.digests.items())),
        license=metadata.get("license"),
        license_text=_license_text(folder, files),
        provenance={k: metadata[k] for k in ("id", "version", "provenance") if k in metadata},
    )


def _read_templates(
    manifest: Manifest, folders: list[Path], files: PackageFiles, problems: list[Problem]
) -> dict[str, Template]:
    first_uses: dict[str, Place] = {}
    for variant in manifest.variants:
        for step in passes_in(variant.steps):
            first_uses.setdefault(step.shader, step.place.key("shader"))
    templates = {}
    # By name, so that a new variant moves no class.
    for name, place in sorted(first_uses.items()):
        with collecting(problems):
            templates[name] = read_template(name, folders, place, files, problems)
    return templates


def _license_text(folder: Path, files: PackageFiles) -> str | None:
    """A Hub repository keeps the kernel in build/webgpu/, and its licence at the root."""
    root = folder.parents[1] if folder.parts[-2:] == ("build", "webgpu") else folder
    for candidate in (folder, root):
        if (candidate / "LICENSE").is_file():
            return read_text(files.find("LICENSE", [candidate], Place(candidate)))
    return None
