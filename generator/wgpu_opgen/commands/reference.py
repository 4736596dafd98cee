"""Write library.md and helpers.md, which list all that a manifest or a template can build on."""

import argparse
from pathlib import Path

from ..problems import Place, fatal
from ..reference import NOTICE, pages


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where to write them")


def run(arguments: argparse.Namespace) -> int:
    written = {arguments.folder / name: text for name, text in pages().items()}
    for path in written:
        if path.exists() and NOTICE not in path.read_text(encoding="utf-8", errors="replace"):
            raise fatal(
                Place(path), "was not written by wgpu-opgen: move it, or use another folder"
            )
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for path, text in written.items():
        path.write_text(text, encoding="utf-8")
        print(f"wrote {path}")
    return 0
