"""The stages of fusion, in order. A large pattern comes before those that would take it apart."""

import onnx_ir as ir

from .activations import ACTIVATIONS
from .attention import ATTENTION, PROJECTIONS
from .chains import fuse_chains
from .norms import NORMS, RESIDUAL_NORMS
from .products import AFFINE, EPILOGUES
from .shapes import Inference
from .simplifying import SIMPLIFYING, inferred_nodes


def fuse(model: ir.Model, trusts_names: bool) -> None:
    """With `trusts_names`, the result is only for feeds whose axes of one name have one size."""
    inference = Inference(model, trusts_names)
    SIMPLIFYING.apply(model, inference, inferred_nodes(model, inference))
    for stage in (ACTIVATIONS, NORMS, ATTENTION, AFFINE, PROJECTIONS, RESIDUAL_NORMS, EPILOGUES):
        stage.apply(model, inference, list(model.graph.all_nodes()))
    fuse_chains(model, inference)
