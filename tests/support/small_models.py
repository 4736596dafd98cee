"""Small ONNX models from text, and how their sessions compare with ONNX Runtime's CPU provider."""

import numpy as np
import onnx
import onnx.parser

import wgpu_models
from support.one_node import reference_session
from wgpu_models.sessions.preparing.loading import load
from wgpu_models.sessions.preparing.pipeline import prepare


def small_model(body, inputs, constants=None, outputs="y", opset=20, dtype="float32"):
    """`body` is in onnx's syntax. A constant is a value, or a tuple: the shape of random ones."""
    random = np.random.default_rng(0)
    contributed = ', "com.microsoft": 1' * ("com.microsoft" in body)
    header = f'<ir_version: 10, opset_import: ["": {opset}{contributed}]>'
    model = onnx.parser.parse_model(
        f"{header} small () => ({', '.join(outputs.split())}) {{{body}}}"
    )
    element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    for name, shape in inputs.items():
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, shape))
    used = {name for node in model.graph.node for name in node.input}
    for name, given in (constants or {}).items():
        data = random.uniform(-1, 1, given) if isinstance(given, tuple) else np.asarray(given)
        if name in used:
            data = data.astype(dtype) if data.dtype.kind == "f" else data
            model.graph.initializer.append(onnx.numpy_helper.from_array(data, name))
    return onnx.shape_inference.infer_shapes(model).SerializeToString()


def fused_nodes(model):
    return [node for node in prepare(load(model)).all_nodes() if node.op_type != "Identity"]


def random_feed(inputs, sizes, dtype="float32"):
    """`sizes` has that of each named axis."""
    random = np.random.default_rng(1)
    return {
        name: random.uniform(-2, 2, [sizes.get(size, size) for size in shape]).astype(dtype)
        for name, shape in inputs.items()
    }


def assert_agrees(model, *feeds, tolerance=1e-4):
    """Fused and unfused. ONNX Runtime's own fusions are off, so that it is only a reference."""
    reference = reference_session(model, optimized=False)
    for kind, given in (("unfused", reference.get_session_options()), ("fused", None)):
        session = wgpu_models.InferenceSession(model, given)
        for feed in feeds:
            for found, right in zip(
                session.run(None, feed), reference.run(None, feed), strict=True
            ):
                scale = np.abs(right[np.isfinite(right)]).max(initial=1e-2)
                np.testing.assert_allclose(
                    found, right, tolerance, tolerance * scale / 5, err_msg=kind, strict=True
                )
