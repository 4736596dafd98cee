"""Watches the host data of a recorded function, since a replay holds a copy of what it was then."""

from __future__ import annotations

import array
import functools
import gc
import sys
import types
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ...gpu.adapters import PACKAGE
from ...language.errors import ArgumentError
from ..host_data.elements import HostArray
from ..host_data.intake import host_array
from .attributes import filled_slots, own_attributes

_HOLDERS = (
    *(list, tuple, dict, deque, types.MappingProxyType, types.CellType),
    *(types.MethodType, types.BuiltinMethodType, property, staticmethod, classmethod),
    *(functools.partial, type(functools.cache(int))),
)
"""All that these refer to can be reached without naming it."""
_UNSHARED = 2
"""The references to an object that one variable holds: that one, and `getrefcount`'s."""


class Snapshot:
    """Host data, with what it held. Calling it refuses data that has changed."""

    def __init__(self, name: str, source: object) -> None:
        self.name, self.source = name, source
        self.state = _state(source)

    def changed(self) -> bool:
        return _state(self.source) != self.state

    def __call__(self) -> None:
        if self.changed():
            raise ArgumentError(
                f"host data that the recorded function uses ({self.name}) has changed, which a "
                "replay cannot follow; make it an input, or a tensor that you write to with out="
            )


class Captures:
    """Made before the function runs."""

    def __init__(self, function: object) -> None:
        self._named = list(_named_data(function))
        self._uploaded: dict[int, Snapshot] = {}

    def add(self, uploaded: HostArray) -> None:
        if id(uploaded.source) not in self._uploaded:
            self._uploaded[id(uploaded.source)] = Snapshot(uploaded.name, uploaded.source)

    def guards(self) -> list[Snapshot]:
        """What a replay must check. Refuses data that the function has itself changed."""
        named = {id(each.source): each for each in self._named}
        guards, derived = {}, False
        for key, each in self._uploaded.items():
            if key in named:
                guards[key] = named[key]
                continue
            derived = True
            if _may_change(each):
                guards[key] = each
        # What the function made, it may have computed from any data that it names. A list that it
        # changes and does not upload is taken for a log or a counter.
        for key, each in named.items() if derived else ():
            if not (isinstance(each.source, list | deque) and each.changed()):
                guards[key] = each
        for guard in guards.values():
            guard()
        return list(guards.values())


def _state(source: Any) -> Hashable:
    """None for what is not host data."""
    if _is_array(source):  # Of any dtype, since numbers can be computed from one.
        return source.shape, source.dtype, source.tobytes()
    try:
        data = host_array("", list(source) if isinstance(source, deque) else source)
        return data.shape, data.content()
    except ArgumentError:
        return None


def _may_change(snapshot: Snapshot) -> bool:
    """Whether anything but the snapshot can reach memory of its data that is not immutable."""

    def reachable(data: Any, holders: int) -> bool:
        if isinstance(data, int | float | bytes | range):
            return False
        # This frame holds it, as do the `holders` and `getrefcount`.
        if sys.getrefcount(data) > holders + _UNSHARED:
            return not (isinstance(data, tuple) and all(isinstance(n, int | float) for n in data))
        if isinstance(data, list | tuple):
            return any(reachable(data[index], 1) for index in range(len(data)))
        owns_memory = _is_array(data) and data.flags.owndata
        return not (owns_memory or isinstance(data, array.array | bytearray))

    return reachable(snapshot.source, 1)


def _is_instance(value: object, module: str, name: str) -> bool:
    return issubclass(type(value), getattr(sys.modules.get(module), name, ()))


def _is_array(value: object) -> bool:
    return _is_instance(value, "numpy", "ndarray")


def _starts_with_number(items: Any) -> bool:
    seen = set()
    while issubclass(type(items), list | tuple | deque) and items and id(items) not in seen:
        seen.add(id(items))
        items = items[0]
    return issubclass(type(items), int | float) or _is_instance(items, "numpy", "generic")


def _is_mutable_data(value: Any) -> bool:
    if _is_array(value):
        return bool(value.flags.writeable)
    if _is_instance(value, "torch", "Tensor"):
        return bool(value.is_cpu)
    if issubclass(type(value), list | deque):
        return _starts_with_number(value)
    return type(value) in (array.array, bytearray, memoryview)


def _named_data(function: object) -> Iterator[Snapshot]:
    """The mutable host data that a function reaches by the names in its code and its callees'."""
    names: set[str] = set()
    unnamed = defaultdict[str, list[Any]](list)
    """Attributes and globals that count once some code names them."""
    pending: list[tuple[str, Any]] = [("an argument", function)]
    seen: dict[int, object] = {}
    while pending:
        name, value = pending.pop()
        cls = type(value)
        if cls in (int, float, str, bytes) or id(value) in seen:
            continue
        seen[id(value)] = value
        if _is_mutable_data(value) and (snapshot := Snapshot(name, value)).state is not None:
            yield snapshot
            continue
        if _is_array(value):  # It is read-only, but what it views may not be.
            pending.append((name, value.base))
            continue
        if _is_ours(value):
            continue
        if cls is FunctionType:
            mentioned = set(_names_in(value.__code__))
            names |= mentioned
            pending += [(key, each) for key in mentioned for each in unnamed.pop(key, ())]
            pending += [(key, value.__globals__.get(key)) for key in mentioned]
            pending += zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
            pending += [("a default", each) for each in (value.__defaults__, value.__kwdefaults__)]
        elif issubclass(cls, _HOLDERS):
            pending += [(name, each) for each in gc.get_referents(value)]
        for key, each in _attributes(value):
            if key in names or (callable(each) and _is_implicit(key)):
                pending.append((key, each))
            else:
                unnamed[key].append(each)


def _is_implicit(name: object) -> bool:
    """Whether a method runs unnamed. Not `__init__` or `__repr__`, which name every attribute."""
    return str(name).startswith("__") and name not in vars(object)


def _is_ours(value: Any) -> bool:
    module = (value if type(value) is FunctionType else type(value)).__module__
    return str(module).partition(".")[0] == PACKAGE


def _attributes(value: Any) -> list[tuple[str, Any]]:
    cls = type(value)
    if issubclass(cls, ModuleType):  # Not its functions, or all of a library would be searched.
        return [item for item in list(vars(value).items()) if _is_mutable_data(item[1])]
    if issubclass(cls, type):
        return [*vars(value).items(), *(("__call__", base) for base in value.__bases__)]
    if cls.__module__ == "builtins":
        return list(own_attributes(value).items())
    slots = [(slot.__name__, each) for slot, each in filled_slots(value)]
    return [*own_attributes(value).items(), *slots, ("__call__", cls)]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):  # As for `getattr`.
            yield constant
