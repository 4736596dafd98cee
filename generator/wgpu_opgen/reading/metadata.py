"""Verifies a package against the metadata.json that was published with it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..model import Manifest
from ..problems import Place, Problem, SourceError
from . import schema
from .files import PackageFiles, digest, parse_json, read_text
from .validation import violations

_FILE_NAME = re.compile(r"[\w./-]{1,255}")


def read_metadata(path: Path) -> dict[str, Any]:
    metadata: dict[str, Any] = parse_json(read_text(path), path)
    if found := violations(metadata, schema.METADATA, Place(path)):
        raise SourceError(violation.problem for violation in found)
    return metadata


def digest_problems(metadata: dict[str, Any], path: Path, files: PackageFiles) -> Iterator[Problem]:
    """Checks every file that was read, and every other listed file that is there."""
    place = Place(path, "digest.files")
    listed = metadata["digest"]["files"]
    for name in listed:
        if ".." in name.split("/") or name.startswith("/"):
            yield Problem(place, f"the path {name!r} leaves its folder")
        elif (
            name not in files.paths
            and _FILE_NAME.fullmatch(name)
            and files.exists(path.parent / name)
        ):
            files.add_digest(name, files.find(name, [path.parent], place))
    for name, file in files.paths.items():
        if name not in listed:
            yield Problem(place, f"{name} is not listed")
        # The second form is for a file that was published with a BOM or CRLF.
        elif listed[name] not in (files.digests[name], digest(file.read_bytes())):
            advice = "download it again, or delete metadata.json to build it as it is"
            yield Problem(place, f"{file} does not match its digest: {advice}")


def map_problems(metadata: dict[str, Any], path: Path, manifest: Manifest) -> Iterator[Problem]:
    if metadata["name"] != manifest.id:
        yield Problem(Place(path, "name"), f"the manifest is of {manifest.id}")
    place = Place(path, "webgpu.variants")
    listed = metadata["webgpu"]["variants"]
    ids = [variant.id for variant in manifest.selection_order]
    yield from (
        Problem(place, f"the manifest has no variant {i!r}") for i in listed if i not in ids
    )
    for variant in manifest.variants:
        if variant.id not in listed:
            yield Problem(place, f"the variant {variant.id!r} is not listed")
            continue
        for template in manifest.templates_of(variant.steps):
            if template not in listed[variant.id]:
                yield Problem(place.key(variant.id), f"{template} is not listed")
