"""Sequences are tuples of tensors, so their ops are bookkeeping while a segment is traced."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ..nodes import Array, attributes
from .items import Item
from .scopes import Scope
from .step import Step


class SequenceStep(Step):
    @property
    def steered_by(self) -> Sequence[ir.Value | None]:
        return self.inputs[self._tensors :]

    @property
    def _tensors(self) -> int:
        return FUNCTIONS[self.node.op_type][1] or len(self.inputs)

    def host_sources(self, output: ir.Value) -> Iterable[ir.Value] | None:
        return () if self.node.op_type == "SequenceLength" else None

    def run(self, scope: Scope, runner: Any) -> None:
        known = scope.on_host(*self.steered_by)
        tensors = map(scope.on_gpu, self.inputs[: self._tensors])
        function = FUNCTIONS[self.node.op_type][0]
        self.set_outputs(scope, [function(scope, *tensors, *known, **attributes(self.node))])


def stacked(scope: Scope, tensors: Sequence[Item], axis: int) -> Item:
    """Joined along a new axis."""
    shape = tensors[0].shape
    at = _position(len(shape) + 1, axis)
    layers = [tensor.reshape((*tensor.shape[:at], 1, *tensor.shape[at:])) for tensor in tensors]
    return scope.call(ops.Concat(axis=at), layers)


def unstacked(scope: Scope, tensor: Item, axis: int) -> tuple[Item, ...]:
    at = _position(len(tensor.shape), axis)
    layers = _parts(scope, tensor, at, [1] * tensor.shape[at])
    return tuple(layer.reshape(tensor.shape[:at] + tensor.shape[at + 1 :]) for layer in layers)


def _parts(scope: Scope, tensor: Item, axis: int, sizes: list[int]) -> tuple[Item, ...]:
    return tuple(scope.call(ops.Split(axis=axis), tensor, sizes)) if sizes else ()


def _position(count: int, given: Array | int, most: int | None = None) -> int:
    """From 0 to `most`, which is the last of `count` unless it is given."""
    position = int(np.asarray(given).item())
    if not -count <= position <= (count - 1 if most is None else most):
        raise IndexError(f"position {position} is out of range for {count}")
    return position + count if position < 0 else position


def _insert(scope: Scope, items: Item, tensor: Item, position: Array | None = None) -> Item:
    at = len(items) if position is None else _position(len(items), position, len(items))
    return (*items[:at], tensor, *items[at:])


def _erase(scope: Scope, items: Item, position: Array | None = None) -> Item:
    at = _position(len(items), -1 if position is None else position)
    return items[:at] + items[at + 1 :]


def _concatenate(scope: Scope, items: Item, axis: int, new_axis: int = 0) -> Item:
    if not items:
        raise ValueError("its sequence is empty")
    return stacked(scope, items, axis) if new_axis else scope.call(ops.Concat(axis=axis), items)


def _split(
    scope: Scope, x: Item, split: Array | None = None, axis: int = 0, keepdims: int = 1
) -> Item:
    if split is None and not keepdims:
        return unstacked(scope, x, axis)
    if split is not None and split.ndim:
        return _parts(scope, x, axis, split.tolist())
    size, chunk = x.shape[_position(len(x.shape), axis)], 1 if split is None else split.item()
    if chunk < 1:
        raise ValueError(f"split must be positive, got {chunk}")
    return _parts(scope, x, axis, [min(chunk, size - start) for start in range(0, size, chunk)])


FUNCTIONS: dict[str, tuple[Callable[..., Item], int | None]] = {
    "ConcatFromSequence": (_concatenate, None),
    "SequenceAt": (lambda _, items, position: items[_position(len(items), position)], 1),
    "SequenceConstruct": (lambda _, *tensors: tensors, None),
    "SequenceEmpty": (lambda _, dtype=None: (), None),
    "SequenceErase": (_erase, 1),
    "SequenceInsert": (_insert, 2),
    "SequenceLength": (lambda _, items: np.array(len(items), np.int64), None),
    "SplitToSequence": (_split, 1),
}
"""Each with how many of its inputs are on the GPU, unless all are. The rest are on the host."""
