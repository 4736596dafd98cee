"""What a node should give, by onnx's reference evaluator, ONNX Runtime or a formula."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import helper

from reference.nodes import Node
from reference.normalization import Array
from reference.onnx_graphs import model, node, opsets

_FATAL_ONLY = 4


class NoKernelError(Exception):
    """ONNX Runtime does not have the op at that opset, or for those dtypes or attributes."""


def as_model(
    call: Node, opset: int | None = None, constants: Collection[int] = ()
) -> tuple[onnx.ModelProto, dict[str, Array]]:
    """The node as a model, and its inputs other than the `constants`, which the model holds."""
    inputs = ["" if data is None else f"input{i}" for i, data in enumerate(call.inputs)]
    outputs = [f"output{i}" * wanted for i, wanted in enumerate(call.outputs)]
    feeds = {name: np.asarray(x) for name, x in zip(inputs, call.inputs, strict=True) if name}
    weights = {inputs[position]: feeds.pop(inputs[position]) for position in constants}
    only = node(call.op_id, _trimmed(inputs), _trimmed(outputs), **call.attributes)
    wanted = dict.fromkeys(filter(None, outputs))
    return model([only], feeds, wanted, weights, opset or opsets(call.op_id)[0]), feeds


def _trimmed(names: list[str]) -> list[str]:
    return _trimmed(names[:-1]) if names and not names[-1] else names


def with_floats_as(call: Node, dtype: str) -> Node:
    arrays = (None if data is None else np.asarray(data) for data in call.inputs)
    inputs = [
        x.astype(dtype, copy=False) if x is not None and x.dtype.kind == "f" else x for x in arrays
    ]
    return replace(call, inputs=inputs)


def by_onnx(call: Node) -> list[Array]:
    from onnx.reference import ReferenceEvaluator

    graph, feeds = as_model(call)
    with np.errstate(all="ignore"):
        return list(map(np.asarray, ReferenceEvaluator(graph).run(None, feeds)))


def by_onnx_runtime(call: Node) -> list[Array]:
    """Its CPU provider, which has few kernels in any float but float32."""
    results = by_onnx_runtime_as(with_floats_as(call, "float32"))
    return [x.astype(np.float64) if x.dtype.kind == "f" else x for x in results]


def by_onnx_runtime_as(call: Node) -> list[Array]:
    """In the node's own dtypes, at the newest opset for which there is a kernel."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    options.enable_cpu_mem_arena = False
    # It cannot be fed 4-bit arrays, but a model may hold them.
    given = {i: np.asarray(data) for i, data in enumerate(call.inputs) if data is not None}
    nibbles = [i for i, data in given.items() if data.dtype.name.endswith("int4")]
    for opset in opsets(call.op_id, call.definition.since_version):
        graph, feeds = as_model(call, opset, nibbles)
        try:
            with missing_kernels():
                session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
                return list(session.run(None, feeds))
        except NoKernelError as error:
            refusal = error
    raise refusal


@contextmanager
def missing_kernels() -> Iterator[None]:
    """ONNX Runtime's errors have no common base."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, RuntimeError) and "onnxruntime" not in type(error).__module__:
            raise
        raise NoKernelError(str(error)) from error


def by_formula(call: Node, formula: Callable[..., Any]) -> list[Array]:
    """`formula(*inputs, **attributes)` gives an array, or a list or tuple by position."""
    with np.errstate(all="ignore"):
        result = formula(*call.inputs, **call.attributes)
    results = result if isinstance(result, list | tuple) else [result]
    return [np.asarray(results[i]) for i, wanted in enumerate(call.outputs) if wanted]


def output_dtypes(call: Node, expected: list[Array]) -> list[str]:
    """By onnx's type inference. Where it has none, float64 stands for the first float input's."""
    inferred = [0] * len(expected)
    if call.op_id.startswith("ai.onnx."):
        graph = onnx.shape_inference.infer_shapes(as_model(call)[0]).graph
        inferred = [output.type.tensor_type.elem_type for output in graph.output]
    given = (np.asarray(data).dtype for data in call.inputs if data is not None)
    usual = next((dtype.name for dtype in given if dtype.kind == "f"), "float32")
    return [
        helper.tensor_dtype_to_np_dtype(code).name
        if code
        else (usual if array.dtype == np.float64 else array.dtype.name)
        for code, array in zip(inferred, expected, strict=True)
    ]
