"""The stages of preparing a model, in order."""

from collections.abc import Collection

import onnx_ir as ir
from onnx_ir.passes import common

import wgpu_ops as ops

from .angles import mend_angles
from .constants import fold_constants
from .fusion.stages import fuse
from .quantized import spell_out_quantized
from .ranks import infer_ranks
from .splitting import split_weights
from .support import refuse_unsupported
from .tying import tie_weights
from .upgrading import upgrade


def prepare(
    model: ir.Model,
    overridden: Collection[str] = (),
    *,
    fused: bool = True,
    trusts_names: bool = True,
    limits: ops.Limits | None = None,
) -> ir.Graph:
    """Changes `model`. Initializers that are inputs become constants, unless `overridden`.

    With `trusts_names`, the graph is only for feeds whose axes of one name have one size.
    """
    graph = model.graph
    for value in [value for value in graph.inputs if value.is_initializer()]:
        if value.name in overridden:
            graph.initializers.pop(str(value.name)).const_value = None
        else:
            graph.inputs.remove(value)
    spell_out_quantized(model)
    infer_ranks(model)
    upgrade(model)
    fold_constants(model)
    mend_angles(model)
    common.RemoveUnusedNodesPass()(model)
    refuse_unsupported(model)
    if split_weights(model, limits or ops.Limits()):
        fold_constants(model)
        common.RemoveUnusedNodesPass()(model)
    tie_weights(model)
    if fused:
        fuse(model, trusts_names)
        common.RemoveUnusedNodesPass()(model)
    return graph
