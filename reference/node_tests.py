"""The node tests of the onnx package that a WebGPU op set can be held to."""

import json
import os
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

import wgpu_ops

PUBLISHED_OPS = Path(__file__).with_name("published_ops.txt").read_text(encoding="utf-8").split()
"""The ops for which Hugging Face publishes WebGPU kernels."""
PAGE = Path(__file__).resolve().parents[1] / "docs" / "ops.md"

_DTYPES = ("float32", "float16", "int64", "int32", "int16", "int8", "uint32", "uint8", "bool")
_DTYPE_CODES = {helper.np_dtype_to_tensor_dtype(np.dtype(name)) for name in _DTYPES}


@dataclass(frozen=True)
class NodeTest:
    name: str
    op_id: str


def node_tests(cache: Path | None = None) -> list[NodeTest]:
    """Those of our ops, the published ones, sequences and optionals, in WebGPU's dtypes.

    onnx takes five seconds to make them.
    """
    file = cache and cache / f"onnx-{onnx.__version__}.json"
    if file and file.exists():
        rows = json.loads(file.read_bytes())
    else:
        rows = _collect()
        if file:
            partial = file.with_suffix(f".{os.getpid()}")
            partial.write_text(json.dumps(rows), encoding="utf-8")
            partial.replace(file)
    return [
        NodeTest(name, op_id)
        for name, op_id in rows
        if op_id in wgpu_ops.OPS or op_id in PUBLISHED_OPS or re.search("Sequence|Optional", op_id)
    ]


def left_out() -> dict[str, str]:
    """The tests that the manual says do not pass, each with its reason."""
    rows = re.findall(r"^\| (`test_.*?) \| (.*) \|$", PAGE.read_text(encoding="utf-8"), re.M)
    return {name: reason for names, reason in rows for name in re.findall(r"`(\w+)`", names)}


def _collect() -> list[tuple[str, str]]:
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        graphs = {case.name: case.model.graph for case in collect_testcases(None) if case.model}
    return [
        (name, _op_id(graph.node[0]))
        for name, graph in graphs.items()
        if "_expanded" not in name
        and all(_has_our_dtype(port.type) for port in (*graph.input, *graph.output))
    ]


def _has_our_dtype(declared: onnx.TypeProto) -> bool:
    for container in ("sequence_type", "optional_type"):
        if declared.HasField(container):
            return _has_our_dtype(getattr(declared, container).elem_type)
    return declared.tensor_type.elem_type in _DTYPE_CODES


def _op_id(node: onnx.NodeProto) -> str:
    return f"{node.domain or 'ai.onnx'}.{node.op_type}"
