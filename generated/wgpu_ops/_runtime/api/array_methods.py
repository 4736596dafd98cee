"""The methods by which a tensor behaves as a numpy array does. Each runs an op."""

from __future__ import annotations

import copy
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar

from ..gpu.adapters import PACKAGE
from ..planning.spec import Shape

_Self = TypeVar("_Self")


@functools.cache
def _operators() -> Any:
    """The package's `Operators`, which load with the first use of one."""
    return importlib.import_module(f"{PACKAGE}._operators").OPERATORS


def _is_data(other: object) -> bool:
    """So that `tensor == None` is False, and another class may define the operator."""
    return isinstance(other, int | float | list | tuple | range) or hasattr(other, "__array__")


def _binary(name: str, form: str = "plain") -> Callable[[_Self, Any], _Self]:
    def method(self: Any, other: Any) -> Any:
        if not _is_data(other):
            return NotImplemented
        if form == "reflected":
            return _operators().binary(name, other, self)
        return _operators().binary(name, self, other, self if form == "in place" else None)

    return method


def _unary(name: str) -> Callable[[_Self], _Self]:
    def method(self: Any) -> Any:
        return _operators().unary(name, self)

    return method


class ArrayMethods:
    __slots__ = ()
    # Above numpy's scalars, which then leave an operator to us. Below its arrays, or
    # `array += tensor` would rebind the name and leave the array as it was.
    __array_priority__ = -1

    @property
    def shape(self) -> Shape:
        raise NotImplementedError

    @property
    def T(self) -> Self:
        """The axes in reverse order."""
        result: Self = _operators().transpose(self)
        return result

    def astype(self, dtype: object) -> Self:
        """A copy in another dtype. Integers wrap, and floats are cut towards zero."""
        result: Self = _operators().astype(self, dtype)
        return result

    def __getitem__(self, index: object) -> Self:
        """Basic indexing. The result is a copy, unless it has every element in the same order."""
        result: Self = _operators().index(self, index)
        return result

    def __setitem__(self, index: object, value: object) -> None:
        """Serves only `x[:] += y`, whose operator has by now changed `x` itself."""
        _operators().assign(self, index, value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor of rank 0 has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[position] for position in range(len(self)))

    def __contains__(self, value: object) -> bool:
        """Whether any element equals it. This waits for the GPU."""
        return _is_data(value) and 1 in _operators().binary("eq", self, value).tobytes()

    def __divmod__(self, other: Any) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Self, Self]:
        return other // self, other % self

    def __pos__(self) -> Self:
        return copy.copy(self)

    __neg__ = _unary("neg")
    __abs__ = _unary("abs")
    __invert__ = _unary("invert")

    __add__ = _binary("add")
    __radd__ = _binary("add", "reflected")
    __iadd__ = _binary("add", "in place")
    __sub__ = _binary("sub")
    __rsub__ = _binary("sub", "reflected")
    __isub__ = _binary("sub", "in place")
    __mul__ = _binary("mul")
    __rmul__ = _binary("mul", "reflected")
    __imul__ = _binary("mul", "in place")
    __truediv__ = _binary("truediv")
    __rtruediv__ = _binary("truediv", "reflected")
    __itruediv__ = _binary("truediv", "in place")
    __floordiv__ = _binary("floordiv")
    __rfloordiv__ = _binary("floordiv", "reflected")
    __ifloordiv__ = _binary("floordiv", "in place")
    __mod__ = _binary("mod")
    __rmod__ = _binary("mod", "reflected")
    __imod__ = _binary("mod", "in place")
    __pow__ = _binary("pow")
    __rpow__ = _binary("pow", "reflected")
    __ipow__ = _binary("pow", "in place")
    __matmul__ = _binary("matmul")
    __rmatmul__ = _binary("matmul", "reflected")
    __imatmul__ = _binary("matmul", "in place")
    __and__ = _binary("and")
    __rand__ = _binary("and", "reflected")
    __iand__ = _binary("and", "in place")
    __or__ = _binary("or")
    __ror__ = _binary("or", "reflected")
    __ior__ = _binary("or", "in place")
    __xor__ = _binary("xor")
    __rxor__ = _binary("xor", "reflected")
    __ixor__ = _binary("xor", "in place")
    __lshift__ = _binary("lshift")
    __rlshift__ = _binary("lshift", "reflected")
    __ilshift__ = _binary("lshift", "in place")
    __rshift__ = _binary("rshift")
    __rrshift__ = _binary("rshift", "reflected")
    __irshift__ = _binary("rshift", "in place")

    __lt__ = _binary("lt")
    __le__ = _binary("le")
    __gt__ = _binary("gt")
    __ge__ = _binary("ge")
    __eq__ = _binary("eq")  # type: ignore[assignment]
    __ne__ = _binary("ne")  # type: ignore[assignment]
    __hash__ = object.__hash__
