"""The command line."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import wgpu_ops as ops

from .embedder import DEFAULT_MODEL, Embedder
from .errors import ModelError, TextError


def read_lines(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TextError(f"{path} is not UTF-8: {error}") from None
    if "\0" in text:
        raise TextError(f"{path} holds NUL bytes, as UTF-16 and binary files do; save it as UTF-8")
    return text.removesuffix("\n").split("\n") if text else []


def similarity_table(texts: Sequence[str], vectors: NDArray[np.float32]) -> str:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    lines = [" " * 3 + "".join(f"{number:7}" for number in range(1, len(texts) + 1))]
    for number, (text, row) in enumerate(zip(texts, units @ units.T, strict=True), 1):
        label = " ".join(text.split())
        label = label if len(label) <= 60 else label[:57] + "..."
        lines.append(f"{number:3}" + "".join(f"{cosine:7.3f}" for cosine in row) + f"  {label}")
    return "\n".join(lines)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Prints how similar texts are, or their vectors.")
    parser.add_argument("texts", nargs="*", metavar="TEXT")
    parser.add_argument("--model", default=DEFAULT_MODEL, metavar="NAME_OR_DIR")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float16"])
    parser.add_argument("--json", action="store_true", help="print only the list of vectors")
    parser.add_argument("--file", type=Path, help="embed each line of a UTF-8 file; implies --json")
    args = parser.parse_args(argv)
    if bool(args.texts) == bool(args.file):
        parser.error("give either texts or --file")

    try:
        texts = read_lines(args.file) if args.file else args.texts
        vectors = Embedder(args.model, args.dtype)(texts, progress=bool(args.file))
    except (ModelError, TextError, OSError, ops.Error) as error:
        sys.exit(f"error: {error}")
    print(
        json.dumps(vectors.tolist()) if args.json or args.file else similarity_table(texts, vectors)
    )
