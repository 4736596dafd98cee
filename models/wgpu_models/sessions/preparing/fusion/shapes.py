"""What is known of a value's shape in every run."""

import functools
import itertools

import numpy as np
import onnx_ir as ir

from ...nodes import Array, attributes, constant
from .sizes import Shape, Unknowns

LONGEST_SHAPE = 16
SKIP_NORMS = "SkipLayerNormalization", "SkipSimplifiedLayerNormalization"
UNARY = {
    *("Abs", "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Erf"),
    *("Exp", "Expm1", "Floor", "Gelu", "HardSwish", "Log", "Log1p", "Mish", "Neg", "Reciprocal"),
    *(
        "Relu",
        "Round",
        "Sigmoid",
        "Sign",
        "Sin",
        "Sinh",
        "Softplus",
        "Softsign",
        "Sqrt",
        "Tan",
        "Tanh",
    ),
}
"""The functions of one float that have no coefficient."""


def shape_of(value: ir.Value | None) -> Shape | None:
    if value is None:
        return None
    if value.const_value is not None:
        return tuple(value.const_value.shape.numpy())
    shape: Shape | None = value.meta.get("sizes")
    return shape


def rank_of(value: ir.Value | None) -> int:
    """-1 if it is not known."""
    return -1 if (shape := shape_of(value)) is None else len(shape)


def same_shape(a: ir.Value | None, b: ir.Value | None) -> bool:
    """In every run."""
    return shape_of(a) is not None and shape_of(a) == shape_of(b)


def sizes_in(value: ir.Value | None) -> Array | None:
    """What a value of shape arithmetic holds: sizes, with None for each that is not known."""
    return None if value is None else value.meta.get("holds", constant(value))


def entries(value: ir.Value | None) -> Array:
    """Of a vector whose length is known."""
    if (held := sizes_in(value)) is not None:
        return held
    (length,) = shape_of(value) or ()
    if not isinstance(length, int) or length > LONGEST_SHAPE:
        raise ValueError("it is no shape")
    return np.full(length, None)


def permutation(node: ir.Node) -> list[int]:
    """Of a Transpose. Empty if it is not known."""
    return list(attributes(node).get("perm") or reversed(range(rank_of(node.inputs[0]))))


def axes_of(node: ir.Node, rank: int) -> list[int] | None:
    """Those of its second input, counted from the front. None if it has none."""
    if len(node.inputs) < 2 or node.inputs[1] is None:
        return None
    return [range(rank)[axis] for axis in np.ravel(constant(node.inputs[1])).tolist()]  # type: ignore[arg-type]


def broadcast(unknowns: Unknowns, _: object, *shapes: Shape) -> Shape:
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(functools.reduce(unknowns.broadcast, column) for column in columns)[::-1]
