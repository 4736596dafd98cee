"""Models of a node or a few, from arrays, and what ONNX Runtime's CPU provider makes of a model."""

import numpy as np
import onnxruntime

from reference.onnx_graphs import model, node


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def one_node(op_type, opset, x, *constants, outputs=1, **attributes):
    """`x` describes the input of that name. The node's other inputs are constants."""
    weights = {f"w{at}": np.asarray(data) for at, data in enumerate(constants)}
    names = [f"y{at}" for at in range(outputs)]
    only = node(f"ai.onnx.{op_type}", ["x", *weights], names, **attributes)
    return model([only], {"x": x}, dict.fromkeys(names), weights, opset).SerializeToString()


def reference_session(source, optimized=True):
    """Its optimizations round the activations of a product with a dequantized weight."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
