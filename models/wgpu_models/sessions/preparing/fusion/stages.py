"""The stages of fusion, in order. A large pattern comes before those that would take it apart."""

import onnx_ir as ir

from .activations import ACTIVATIONS
from .attention import ATTENTION, PROJECTIONS
from .chains import fuse_chains
from .decoders import DECODERS, sums_into_projections
from .inference import Inference
from .norms import NORMS, RESIDUAL_NORMS
from .products import AFFINE, EPILOGUES
from .rules import Stage
from .simplifying import SIMPLIFYING, inferred_nodes


def fuse(model: ir.Model, trusts_names: bool) -> None:
    """With `trusts_names`, the result is only for feeds whose axes of one name have one size."""
    inference = Inference(model, trusts_names)
    SIMPLIFYING.apply(model, inference, inferred_nodes(model, inference))

    def apply(*stages: Stage) -> None:
        for stage in stages:
            stage.apply(model, inference, list(model.graph.all_nodes()))

    apply(ACTIVATIONS, NORMS, ATTENTION, AFFINE, PROJECTIONS, RESIDUAL_NORMS)
    sums_into_projections(model, inference)
    apply(DECODERS, EPILOGUES)
    fuse_chains(model, inference)
