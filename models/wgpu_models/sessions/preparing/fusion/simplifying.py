"""Removes what does nothing, and gives one spelling to what has several."""

from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from ...nodes import constant, op_id
from ..constants import constant_result
from ..editing import Editor
from .inference import Inference
from .rules import Match, Stage, maker, named, number, replace, stated
from .shapes import permutation, rank_of, same_shape, shape_of, sizes_in

SIMPLIFYING = Stage()
_BINARY = {f"ai.onnx.{name}" for name in ("Add", "Div", "Mul", "Pow", "Sub")}


def inferred_nodes(model: ir.Model, inference: Inference) -> Iterator[ir.Node]:
    """Each node with its shapes, but for those that the shapes show to be constant."""
    for node in list(model.graph.all_nodes()):
        if node.graph is None:
            continue
        inference.visit(node)
        if (result := _known_result(node)) is not None:
            replace(node.outputs[0], Editor(node).value(result))
            continue
        if op_id(node) in _BINARY:
            _tidy_constant_operand(node)
        yield node


def _known_result(node: ir.Node) -> object:
    if op_id(node) == "ai.onnx.Identity":
        return None if node.outputs[0].is_graph_output() else node.inputs[0]
    held = sizes_in(node.outputs[0])
    if held is not None and all(isinstance(size, int) for size in held.flat):
        return held.astype(np.int64)
    return constant_result(node)


def _tidy_constant_operand(node: ir.Node) -> None:
    """A constant goes second if it may, and one number has rank 0 if that changes no shape."""
    editor, (x, given) = Editor(node), node.inputs
    if node.op_type in ("Add", "Mul") and constant(x) is not None:
        x, given = given, x
        editor.set_input(0, x)
        editor.set_input(1, given)
    if (data := constant(given)) is not None and data.size == 1 and 0 < data.ndim <= rank_of(x):
        editor.set_input(1, data.reshape(()))


@SIMPLIFYING.rule("Cast", lambda op, v: [v.x])
def cast_to_the_same_dtype(m: Match) -> ir.Value | None:
    return m.x if m.x.dtype == stated(m.output)["to"] else None


@SIMPLIFYING.rule("Add Sub Mul Div", lambda op, v: [v.x, v.constant])
def neutral_operand(m: Match) -> ir.Value | None:
    data = constant(m.constant)
    neutral = 0 if m.node.op_type in ("Add", "Sub") else 1
    return m.x if data is not None and not data.ndim and data == neutral else None


@SIMPLIFYING.rule(
    "Add",
    lambda op, v: [v.x, op.Where(named(op.Expand, "all", v.seen), v.zero, v.hidden)],
    shared=True,
)
def mask_that_hides_nothing(m: Match) -> ir.Value | None:
    """PyTorch exports one for models that were given no mask."""
    seen = constant(m.seen)
    is_empty = seen is not None and seen.all() and number(m.zero) == 0
    return m.x if is_empty and same_shape(m.x, m.output) else None


@SIMPLIFYING.rule("Reshape Expand", lambda op, v: [v.x])
@SIMPLIFYING.rule("Reshape", lambda op, v: [named(op.Reshape, "between", v.x)], shared=True)
def reshape_to_the_same_shape(m: Match) -> ir.Value | None:
    return m.x if same_shape(m.x, m.output) else None


@SIMPLIFYING.rule("Reshape", lambda op, v: [op.Softmax(op.Flatten(v.x), axis=-1)])
def softmax_of_flattened_rows(m: Match) -> ir.Value | None:
    """As opsets before 13 are upgraded where the rank is not known."""
    rows, shape = shape_of(m.node.inputs[0]), shape_of(m.x)
    if not (rows and shape and rows[-1] == shape[-1] and same_shape(m.x, m.output)):
        return None
    return m.add("Softmax", m.x, axis=-1)


@SIMPLIFYING.rule(
    "Reshape",
    lambda op, v: [op.Transpose(named(op.Reshape, "stack", v.x), perm=[0, 2, 1])],
    shared=True,
)
def transpose_of_stacked_matrices(m: Match) -> ir.Value | None:
    shape, stack = shape_of(m.x), shape_of(m.stack)
    if not (shape and stack and shape[-2:] == stack[1:]):
        return None
    if shape_of(m.output) != (*shape[:-2], shape[-1], shape[-2]):
        return None
    return m.add("Transpose", m.x, perm=last_two_swapped(len(shape)))


@SIMPLIFYING.rule("Reshape", lambda op, v: [v.x, v.target])
def reshape_without_arithmetic(m: Match) -> ir.Value | None:
    """0 and -1 say all that most computed shapes do."""
    before, after = shape_of(m.x), shape_of(m.output)
    if constant(m.target) is not None or before is None or after is None or 0 in after:
        return None
    target = [
        size if isinstance(size, int) else 0 if before[axis : axis + 1] == (size,) else -1
        for axis, size in enumerate(after)
    ]
    held = sizes_in(m.target)
    # A copied size may be 0, and then none can be worked out from it.
    if held is None or None in held.tolist() or target.count(-1) > (0 not in target):
        return None
    return m.add("Reshape", m.x, np.array(target, np.int64))


@SIMPLIFYING.rule("Unsqueeze", lambda op, v: [op.Unsqueeze(v.x, v.first), v.second])
def unsqueeze_of_an_unsqueeze(m: Match) -> ir.Value | None:
    first, second, rank = constant(m.first), constant(m.second), rank_of(m.x)
    if first is None or second is None or rank < 0 or not (first.size and second.size):
        return None
    is_new = np.zeros(rank, bool)
    for axes in (first.ravel(), second.ravel()):
        rank += axes.size
        if len({axis % rank for axis in axes.tolist() if -rank <= axis < rank}) < axes.size:
            return None  # The node is wrong, and a run will say how.
        is_new = np.insert(is_new, np.sort(axes % rank) - np.arange(axes.size), True)
    return m.add("Unsqueeze", m.x, np.flatnonzero(is_new))


@SIMPLIFYING.rule("Transpose", lambda op, v: [named(op.Transpose, "first", v.x)], shared=True)
def transpose_of_a_transpose(m: Match) -> ir.Value | None:
    first, second = permutation(maker(m.first)), permutation(m.node)
    if not first or not sorted(first) == sorted(second) == list(range(len(first))):
        return None
    both = [first[axis] for axis in second]
    return m.x if both == sorted(both) else m.add("Transpose", m.x, perm=both)


def last_two_swapped(rank: int) -> list[int]:
    return [*range(rank - 2), rank - 1, rank - 2]
