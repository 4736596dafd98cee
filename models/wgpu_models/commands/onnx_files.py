"""The commands `explain`, `run` and `profile`."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import wgpu_models
import wgpu_ops as ops

from .. import array_files
from ..progress import stages
from . import Command, Run


def _explain(arguments: argparse.Namespace) -> object:
    with stages(1) as begin:
        begin("planning")
        values = {
            name: array_files.read_arrays(value) if isinstance(value, Path) else value
            for name, value in arguments.value
        }
        return wgpu_models.explain(
            arguments.model,
            sizes=dict(arguments.size),
            shapes=dict(arguments.shape),
            values=values,
            outputs=arguments.outputs,
            device=ops.default_device().info if arguments.this_gpu else None,
            fused=not arguments.unfused,
        )


def _open(arguments: argparse.Namespace) -> tuple["wgpu_models.InferenceSession", dict[str, Any]]:
    session = wgpu_models.InferenceSession(arguments.model, fused=not arguments.unfused)
    return session, array_files.read_feed(arguments.inputs, [e.name for e in session.get_inputs()])


def _run(arguments: argparse.Namespace) -> object:
    with stages(3) as begin:
        begin("loading")
        session, feed = _open(arguments)
        names = arguments.outputs or [each.name for each in session.get_outputs()]
        if arguments.out:
            sources = [array_files.split_argument(each)[1] for each in arguments.inputs]
            array_files.check_target(arguments.out, names, sources)
        begin("compiling and running")
        results = dict(zip(names, session.run(names, feed), strict=True))
        arrays = dict(array_files.flattened(results))
        begin("writing")
        if arguments.out:
            array_files.write_arrays(arguments.out, arrays)
    return "\n".join(
        f"{name} {array.dtype}{list(array.shape)}" + ("" if arguments.out else f"\n{array}")
        for name, array in arrays.items()
    )


def _profile(arguments: argparse.Namespace) -> object:
    with stages(2) as begin:
        begin("loading")
        session, feed = _open(arguments)
        begin("compiling and timing")
        return session.profile(arguments.outputs, feed)


def _assignment(parse: Callable[[str], Any], example: str) -> Callable[[str], tuple[str, Any]]:
    def parsed(text: str) -> tuple[str, Any]:
        try:
            name, value = text.rsplit("=", 1)
            return name, parse(value)
        except ValueError:
            raise argparse.ArgumentTypeError(f"expected {example}, got {text!r}") from None

    return parsed


def _names(text: str) -> list[str]:
    return text.split(",")


def _shape(text: str) -> list[int]:
    return [int(size) for size in text.strip("[]").split(",") if size]


def _value(text: str) -> Any:
    return Path(text) if text.endswith(".npy") else json.loads(text.lower())


def register(add_command: Command) -> None:
    def command(name: str, function: Run, summary: str) -> Callable[..., object]:
        add = add_command(name, function, summary).add_argument
        add("model", type=Path, help="an ONNX file")
        if function is not _explain:
            forms = "FILE.npz, NAME=FILE.npy or FILE.npy"
            # With "*", argparse would take no input that follows an option.
            add("inputs", nargs="+", default=[], metavar="INPUT", help=forms).required = False
        add("--outputs", type=_names, metavar="NAME,...", help="those to compute (default: all)")
        add("--unfused", action="store_true", help="fuse no nodes")
        return add

    add = command("explain", _explain, "show what becomes of each node; needs no GPU")
    for flag, parse, example, summary in (
        ("--size", int, "batch=8", "the size of a named dynamic axis (default: 1)"),
        ("--shape", _shape, "x=1,3,224,224", "the shape of an input"),
        ("--value", _value, "use_cache=[true]", "an input that steers the run, as JSON or an .npy"),
    ):
        kind = _assignment(parse, example)
        add(flag, action="append", default=[], type=kind, metavar=example, help=summary)
    add("--this-gpu", action="store_true", help="plan for this GPU, not WebGPU's default limits")
    add = command("run", _run, "run a model on arrays in files")
    add("-o", "--out", type=Path, metavar="FILE", help="an .npz or .npy to write (default: print)")
    command("profile", _profile, "show the GPU time of each node")
