"""Whether a feed gives one size to the axes of one name. Fusion relies on it, and ONNX does not."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import onnx_ir as ir


class NamedAxes:
    def __init__(self, inputs: Iterable[ir.Value]) -> None:
        by_name = defaultdict[str, list[tuple[str, int]]](list)
        for value in inputs:
            if isinstance(value.type, ir.TensorType):
                for axis, size in enumerate(value.shape or ()):
                    if isinstance(size, ir.SymbolicDim) and size.value:
                        by_name[size.value].append((str(value.name), axis))
        self._groups = [axes for axes in by_name.values() if len(axes) > 1]
        self._inputs = {name for axes in self._groups for name, _ in axes}
        self.may_disagree = bool(self._groups)

    def agree_in(self, feed: Mapping[str, Any]) -> bool:
        try:
            shapes = {name: _shape(feed[name]) for name in self._inputs}
            return all(
                len({shapes[name][axis] for name, axis in axes}) == 1 for axes in self._groups
            )
        except (KeyError, IndexError, ValueError):
            return True  # The feed is about to be refused.


def _shape(given: Any) -> Any:
    return getattr(given, "shape", None) or np.shape(given)
