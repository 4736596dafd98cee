"""The `wgpu-opgen` command."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from . import __version__
from .problems import SourceError
from .runtime.language.errors import Error

COMMANDS = (
    "new",
    "generate",
    "lint",
    "diff",
    "test",
    "tune",
    "schema",
    "reference",
)


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        prog="wgpu-opgen", description="Compiles WebGPU kernel manifests into plain Python."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    # Some commands are slow to import, so the others are loaded only to be listed.
    for name in argv[:1] if argv and argv[0] in COMMANDS else COMMANDS:
        module = importlib.import_module(f".commands.{name}", __package__)
        summary = str(module.__doc__).partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except SourceError as error:
        print(error, file=sys.stderr)
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1
