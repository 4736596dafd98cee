"""Runs the operators of tensors on the ops whose manifests say that they serve them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..gpu.adapters import PACKAGE
from ..gpu.device import Device
from ..language.dtypes import DTYPES
from ..language.errors import ArgumentError
from ..language.operators import DTYPE, SYMBOLS
from ..planning.spec import dtype_name
from . import indexing
from .creation import as_tensor, tensor
from .host_data.elements import NARROW
from .host_data.intake import host_array
from .op import Op
from .promotion import can_store, common_dtype, dtype_beside, operator_dtype
from .tensor import Tensor, duplicate
from .tracing.active import recorders

Server = tuple[str, Mapping[str, Any]]
"""An op's id, and its attributes."""

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class Operators:
    """An operator goes to the first of its ops whose first input allows the dtype."""

    def __init__(
        self, load: Callable[[str], type[Op]], servers: Mapping[str, Sequence[Server]]
    ) -> None:
        self._load = load
        self._servers = servers
        self._ops: dict[tuple[str, str, str], tuple[Any, str]] = {}

    def unary(self, name: str, x: Tensor) -> Tensor:
        return self._apply(name, x.dtype, [x])

    def binary(self, name: str, left: Any, right: Any, out: Tensor | None = None) -> Tensor:
        """One operand is a tensor, and the other may be host data."""
        own, other = (left, right) if isinstance(left, Tensor) else (right, left)
        given = as_tensor(other)
        data = host_array(f"the operand of {SYMBOLS[name]}", other) if given is None else None
        if data is None:
            dtype = common_dtype(own.dtype, str(other.dtype))
        else:
            dtype = dtype_beside(own.dtype, data, name in _COMPARISONS)
        dtype = operator_dtype(name, dtype)
        if out is not None and not can_store(dtype, out.dtype):
            raise ArgumentError(f"{SYMBOLS[name]}= gives {dtype}, and the tensor is {out.dtype}")
        if given is None:
            given = _constant(other, data, dtype, own.device)
        return self._apply(name, dtype, [own, given] if own is left else [given, own], out)

    def astype(self, x: Tensor, dtype: object) -> Tensor:
        name = dtype_name(dtype)
        return duplicate(x) if name == x.dtype else self._converted(x, name)

    def transpose(self, x: Tensor) -> Tensor:
        if sum(size > 1 for size in x.shape) < 2:
            return x.reshape(x.shape[::-1])
        return self._apply("transpose", x.dtype, [x])

    def index(self, x: Tensor, index: object) -> Tensor:
        ranges, shape = indexing.select(x.shape, index)
        if not ranges:
            return x.reshape(shape)
        starts, ends, steps = zip(*(_bounds(r, x.shape[a]) for a, r in ranges.items()), strict=True)
        op, dtype = self._server("slice", x.dtype)
        part = op(self._converted(x, dtype), starts, ends, tuple(ranges), steps)
        return self._converted(part, x.dtype).reshape(shape)

    def assign(self, x: Tensor, index: object, value: object) -> None:
        ranges, shape = indexing.select(x.shape, index)
        is_itself = isinstance(value, Tensor) and value._held() is x._held()
        if ranges or not (is_itself and getattr(value, "shape", None) == shape):
            raise ArgumentError("a tensor takes no assignment to an index: use an op that scatters")

    def _apply(
        self, name: str, dtype: str, operands: Sequence[Tensor], out: Tensor | None = None
    ) -> Tensor:
        op, computed = self._server(name, dtype)
        inputs = [self._converted(operand, computed) for operand in operands]
        wanted = dtype if out is None else out.dtype
        if computed == wanted or name in _COMPARISONS:
            result: Tensor = op(*inputs, out=out)
            return result
        return self._converted(op(*inputs), wanted, out)

    def _converted(self, x: Tensor, dtype: str, out: Tensor | None = None) -> Tensor:
        result: Tensor = (
            x if x.dtype == dtype else self._server("astype", x.dtype, dtype)[0](x, out=out)
        )
        return result

    def _server(self, name: str, dtype: str, target: str = "") -> tuple[Any, str]:
        """With the dtype that it is to be given: a narrow one that no op takes becomes int32."""
        key = name, dtype, target
        if key not in self._ops:
            is_number = dtype != "bool" or name in (*_COMPARISONS, "abs", "matmul")
            widens = dtype in NARROW and is_number and not target
            self._ops[key] = self._find(name, [dtype, *["int32"] * widens], target)
        return self._ops[key]

    def _find(self, name: str, dtypes: Sequence[str], target: str) -> tuple[Op, str]:
        for dtype in dtypes:
            for op_id, stated in self._servers.get(name, ()):
                kind: Any = self._load(op_id)
                if dtype in kind.definition.allowed_dtypes(kind.definition.inputs[0]):
                    attributes = {
                        key: DTYPES[target].onnx_code if value == DTYPE else value
                        for key, value in stated.items()
                    }
                    return kind(**attributes), dtype
        which = f" on {dtypes[0]}" if name in self._servers else ""
        raise ArgumentError(f"no op of {PACKAGE} serves {SYMBOLS[name]}{which}")


def _constant(given: object, data: object, dtype: str, device: Device) -> Tensor:
    """Numbers are kept, since an upload would end the batch of calls that is being gathered."""
    if recorders or not isinstance(given, int | float):
        return tensor(data, dtype, device=device)
    key, engine = (repr(given), dtype), device._engine
    kept: Tensor | None = engine.numbers.get(key)
    if kept is None:
        kept = tensor(data, dtype, device=device)
        with engine.lock:
            engine.numbers.add(key, kept)
    return kept


def _bounds(taken: range, size: int) -> tuple[int, int, int]:
    """A negative end counts from the end, so the one before the first element is -size - 1."""
    if len(taken) <= 1:
        return (taken[0], taken[0] + 1, 1) if taken else (0, 0, 1)
    return taken.start, taken.stop if taken.stop >= 0 else -size - 1, taken.step
