"""Recognises a package of spec 1.0, of which every other key would be an error."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ..problems import Place, SourceError, fatal
from .files import decode_json, read_text

_ADVICE = "only spec 2.0 and 2.1 can be compiled: download a later revision of the package"


def refuse_old_spec(manifest: Path) -> None:
    metadata = manifest.with_name("metadata.json")
    match _peek(metadata) if manifest.name == "manifest.json" else None:
        case {"webgpu": {"manifestSpec": str() | int() | float() as spec}}:
            if str(spec).partition(".")[0] in ("0", "1"):
                raise fatal(Place(metadata), f"the package is of spec {spec}, and {_ADVICE}")
        case _ if _has_pass_with_source(_peek(manifest)):
            message = f'passes with a "source" are of spec 1.0, and {_ADVICE}'
            raise fatal(Place(manifest), message)


def _peek(path: Path) -> Any:
    """None for a file that is missing or broken, which reading it in earnest will report."""
    with suppress(SourceError):
        return decode_json(read_text(path), path)
    return None


def _has_pass_with_source(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    lists = (part[key] for key in ("variants", "passes") if isinstance(part.get(key), list))
    return ("dispatch" in part and isinstance(part.get("source"), dict)) or any(
        _has_pass_with_source(entry) for entries in lists for entry in entries
    )
