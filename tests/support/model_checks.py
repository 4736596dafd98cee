"""What the tests of the model ops share: random data, and the comparison with float64."""

import numpy as np
import onnxruntime

import wgpu_ops as ops
from reference.model_ops import REFERENCES
from reference.onnx_graphs import model, node
from wgpu_opgen.cases.case import TOLERANCES

DTYPES = ["float32", "float16"]

PRODUCT_VARIANTS = {
    "few_rows": {"FEW_ROWS": 2**30},
    "small_tiles": {},
    "large_tiles": {"BUSY_WORKGROUPS": 1},
}
"""Tunables under which each way to multiply takes any product of more than 32 rows."""


def normal(rng, shape, dtype="float32", scale=1.0):
    return np.asarray(rng.standard_normal(shape) * scale, dtype)


def assert_close(actual, expected):
    tolerance = TOLERANCES[actual.dtype.name]
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=tolerance.relative, atol=tolerance.absolute)


def check(op_id, device, inputs, attrs=None, **settings):
    """Runs the op and compares it with its formula. Gives the result and the plan."""
    op = ops.load(op_id)(**(attrs or {}), **settings)
    tensors = {name: ops.tensor(array, device=device) for name, array in inputs.items()}
    actual = np.asarray(op(**tensors))
    with np.errstate(invalid="ignore"):
        (expected,) = REFERENCES[op_id](attrs or {}, inputs).values()
    assert actual.dtype == next(iter(inputs.values())).dtype
    assert_close(actual, np.asarray(expected))
    return actual, op.plan(**tensors)


def shaders(op, *specs):
    """The WGSL that `op` runs on inputs of these shapes and dtypes."""
    plan = op.plan(*(spec and ops.TensorSpec(*spec) for spec in specs), device=ops.DeviceInfo())
    return [step.wgsl for step in plan.passes]


def onnxruntime_result(op_id, inputs, attrs=None):
    """The first output from ONNX Runtime's CPU provider. `inputs` are in the op's order."""
    only = node(op_id, list(inputs), ["result"], **(attrs or {}))
    graph = model([only], inputs, {"result": None})
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, inputs)[0]
