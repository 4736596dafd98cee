"""The commands `embed` and `rerank`."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import wgpu_models

from .. import array_files
from . import Command, Run
from .text_files import read_text


def register(add_command: Command) -> None:
    def command(name: str, function: Run, summary: str, noun: str) -> argparse.ArgumentParser:
        parser = add_command(name, function, summary)
        parser.set_defaults(refuse=parser.error)
        add = parser.add_argument
        add("model", help="a folder, or a name on the Hugging Face Hub")
        if function is _rerank:
            add("query")
        # With nargs="*", argparse would take none after an option.
        add("texts", nargs="+", default=[], metavar=noun.upper()).required = False
        add("--file", type=Path, help=f"a UTF-8 file with a {noun} on each line")
        add("--dtype", default="float32", choices=["float32", "float16"])
        return parser

    add = command(
        "embed", _embed, "show how similar texts are, or their vectors", "text"
    ).add_argument
    add("--json", action="store_true", help="print only the list of vectors, as --file does")
    add("-o", "--out", type=Path, metavar="FILE", help="write the vectors to an .npy or .npz")
    add = command(
        "rerank", _rerank, "sort documents by how well they answer", "document"
    ).add_argument
    add("--json", action="store_true", help="print only the list of logits, in the order given")


def _embed(arguments: argparse.Namespace) -> object:
    texts = _texts(arguments)
    if arguments.out:
        array_files.check_target(
            arguments.out, ["vectors"], [arguments.file] if arguments.file else []
        )
    vectors = wgpu_models.Embedder(arguments.model, arguments.dtype)(texts, bool(arguments.file))
    if arguments.out:
        array_files.write_arrays(arguments.out, {"vectors": vectors})
        return f"vectors {vectors.dtype}{list(vectors.shape)}"
    if arguments.json or arguments.file:
        return json.dumps(vectors.tolist())
    return _similarity_table(texts, vectors)


def _rerank(arguments: argparse.Namespace) -> object:
    documents = _texts(arguments)
    rerank = wgpu_models.Reranker(arguments.model, arguments.dtype)
    logits = rerank(arguments.query, documents, bool(arguments.file))
    if arguments.json:
        return json.dumps(logits.tolist())
    best_first = np.argsort(-logits, kind="stable")
    lines = [f"{i + 1:3}{logits[i]:9.3f}  {_label(documents[i])}" for i in best_first]
    return "\n".join(lines) or None


def _texts(arguments: argparse.Namespace) -> list[str]:
    if bool(arguments.texts) == bool(arguments.file):
        arguments.refuse("give either texts or --file")
    return _read_lines(arguments.file) if arguments.file else list(arguments.texts)


def _read_lines(path: Path) -> list[str]:
    text = read_text(path)
    return text.removesuffix("\n").split("\n") if text else []


def _similarity_table(texts: Sequence[str], vectors: NDArray[np.float32]) -> str:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
    lines = [" " * 3 + "".join(f"{number:7}" for number in range(1, len(texts) + 1))]
    for number, (text, row) in enumerate(zip(texts, units @ units.T, strict=True), 1):
        cosines = "".join(f"{cosine:7.3f}" for cosine in row)
        lines.append(f"{number:3}{cosines}  {_label(text)}")
    return "\n".join(lines)


def _label(text: str) -> str:
    label = " ".join(text.split())
    return label if len(label) <= 60 else label[:57] + "..."
