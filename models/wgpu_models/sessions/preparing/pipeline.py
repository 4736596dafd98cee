"""The stages of preparing a model, in order."""

from collections.abc import Collection

import onnx_ir as ir
from onnx_ir.passes import common

from .constants import fold_constants
from .support import refuse_unsupported
from .upgrading import upgrade


def prepare(model: ir.Model, overridden: Collection[str] = ()) -> ir.Graph:
    """Changes `model`. Initializers that are inputs become constants, unless `overridden`."""
    graph = model.graph
    for value in [value for value in graph.inputs if value.is_initializer()]:
        if value.name in overridden:
            graph.initializers.pop(str(value.name)).const_value = None
        else:
            graph.inputs.remove(value)
    if model.functions:
        common.InlinePass()(model)
    common.TopologicalSortPass()(model)
    common.ShapeInferencePass(check_type=False, strict_mode=False)(model)
    upgrade(model)
    fold_constants(model)
    common.RemoveUnusedNodesPass()(model)
    refuse_unsupported(model)
    return graph
