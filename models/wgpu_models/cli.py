"""The command `wgpu-models`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

import wgpu_ops as ops

from .commands import Run, embedding, generate, onnx_files
from .errors import ModelError

_COMMANDS = (
    onnx_files,
    embedding,
    generate,
)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A text may hold what the terminal cannot show.
    try:
        if (result := arguments.command(arguments)) is not None:
            print(result, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the flush at exit.
        return 141
    except KeyboardInterrupt:
        return 130
    except (ops.Error, OSError, MemoryError) as error:
        # What a model lacks is a list. Other errors go on with detail for a kernel's author.
        is_list = isinstance(error, ModelError)
        text = str(error) if is_list else str(error).partition("\n")[0]
        print(f"error: {text or 'out of memory'}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="wgpu-models", description="Runs ONNX files and text models on any GPU."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: Run, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(command=function)
        return subparser

    for module in _COMMANDS:
        module.register(command)
    return parser
