"""Write a working op to start from: its manifest, template, test cases and benchmark."""

import argparse
from pathlib import Path

from ..analysis.naming import snake_case
from ..emit.scaffolding import render
from ..problems import Place, SourceError, fatal
from ..reading import schema
from ..reading.discovery import find_row
from ..reading.validation import violations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="[DOMAIN.]NAME", help="such as example.Scale (default domain: custom)")
    add(
        "--in",
        dest="sources",
        type=Path,
        default=Path("manifests"),
        metavar="DIR",
        help="where to put its folder (default: manifests)",
    )


def run(arguments: argparse.Namespace) -> int:
    domain, dot, name = arguments.id.rpartition(".")
    identity = {"domain": domain if dot else "custom", "name": name}
    if found := violations(identity, schema.IDENTITY, Place(Path(arguments.id))):
        raise SourceError(violation.problem for violation in found)
    folder: Path = arguments.sources / "{domain}.{name}".format(**identity)
    if folder.exists() or find_row(folder / "manifest.json"):
        raise fatal(Place(folder), "there is already an op of this name")
    shader = f"{snake_case(name).replace('_', '-')}.wgsl.jinja"
    scaffolds = {name: name for name in ("manifest.json", "test.json", "bench.json")}
    folder.mkdir(parents=True)
    for file, scaffold in (scaffolds | {shader: "shader.wgsl"}).items():
        text = render(f"new/{scaffold}", shader=shader, **identity)
        (folder / file).write_text(text, encoding="utf-8")
        print(f"wrote {folder / file}")
    return 0
