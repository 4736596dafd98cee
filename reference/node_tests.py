"""The node tests of the onnx package that a WebGPU op set can be held to."""

import os
import pickle
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from reference.nodes import Node

PUBLISHED_OPS = Path(__file__).with_name("published_ops.txt").read_text(encoding="utf-8").split()
"""The ops for which Hugging Face publishes WebGPU kernels."""
PAGE = Path(__file__).resolve().parents[1] / "docs" / "ops.md"

_DTYPES = ("float32", "float16", "int64", "int32", "int16", "int8", "uint32", "uint8", "bool")
_DTYPE_CODES = {helper.np_dtype_to_tensor_dtype(np.dtype(name)) for name in _DTYPES}


@dataclass(frozen=True)
class NodeTest:
    case: Any
    """As onnx gives it."""

    @property
    def name(self) -> str:
        return str(self.case.name)

    @property
    def op_id(self) -> str:
        return _op_id(self.case.model.graph.node[0])

    @property
    def node(self) -> Node:
        (node,) = self.case.model.graph.node
        ((data, _),) = self.case.data_sets
        arrays = dict(zip((each.name for each in self.case.model.graph.input), data, strict=True))
        inputs = [_plain(arrays[name]) if name else None for name in node.input]
        attributes = {a.name: _plain(helper.get_attribute_value(a)) for a in node.attribute}
        if node.op_type == "Split" and len(inputs) == 1:
            # Before opset 18, only the number of outputs said it.
            attributes.setdefault("num_outputs", len(node.output))
        return Node(self.op_id, inputs, attributes, tuple(map(bool, node.output)))

    def check(self, device: Any) -> None:
        """Shapes, dtypes and integers must be exact, and floats within the test's tolerance."""
        ((_, outputs),) = self.case.data_sets
        for actual, output in zip(self.node.run(device), outputs, strict=True):
            expected = np.asarray(_plain(output))
            if expected.dtype.kind == "f":
                rtol, atol = self.case.rtol, self.case.atol
                np.testing.assert_allclose(actual, expected, rtol, atol, strict=True)
            else:
                np.testing.assert_array_equal(actual, expected, strict=True)


def node_tests(cache: Path | None = None) -> list[NodeTest]:
    """Those of the published ops, in WebGPU's dtypes. onnx takes five seconds to make them."""
    file = cache and cache / f"onnx-{onnx.__version__}.pickle"
    if file and file.exists():
        cases = pickle.loads(file.read_bytes())
    else:
        cases = _collect()
        if file:
            partial = file.with_suffix(f".{os.getpid()}")
            partial.write_bytes(pickle.dumps(cases))
            partial.replace(file)
    return [test for test in map(NodeTest, cases) if test.op_id in PUBLISHED_OPS]


def left_out() -> dict[str, str]:
    """The tests that the manual says do not pass, each with its reason."""
    rows = re.findall(r"^\| (`test_.*?) \| (.*) \|$", PAGE.read_text(encoding="utf-8"), re.M)
    return {name: reason for names, reason in rows for name in re.findall(r"`(\w+)`", names)}


def _collect() -> list[Any]:
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    return [case for case in cases if "_expanded" not in case.name and _has_our_dtypes(case.model)]


def _has_our_dtypes(model: Any) -> bool:
    ports = (*model.graph.input, *model.graph.output)
    return all(port.type.tensor_type.elem_type in _DTYPE_CODES for port in ports)


def _op_id(node: onnx.NodeProto) -> str:
    return f"{node.domain or 'ai.onnx'}.{node.op_type}"


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, bytes):
        return value.decode()
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
