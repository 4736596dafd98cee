"""Where our own strategies, families and shader libraries are, which any op may build on."""

from pathlib import Path

_IN_WHEEL = Path(__file__).parents[1] / "library"
ROOT = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3]
"""In a checkout, the library is the project's own sources."""
MANIFESTS = ROOT / "manifests"
SHADERS = ROOT / "shaders"


def holds(file: Path) -> bool:
    return any(file.resolve().is_relative_to(folder.resolve()) for folder in (MANIFESTS, SHADERS))
