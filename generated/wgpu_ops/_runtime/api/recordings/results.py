"""Takes a recorded function's result apart, and builds its like around the tensors of a replay."""

from __future__ import annotations

import builtins
import dataclasses
import gc
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

from ...language.errors import ArgumentError
from ..tensor import Tensor
from ..tracing.attributes import filled_slots, own_attributes

Build = Callable[[Sequence[Tensor]], Any]
"""Takes a tensor for each of a template's `leaves`."""

_BASES: tuple[Any, ...] = (OrderedDict, dict, list, tuple)
_RULE = "a recorded function must return tensors, alone or in tuples, lists, dicts or dataclasses"


class Template:
    """It holds no tensor of the result, so what else holds one can be seen afterwards."""

    def __init__(
        self,
        result: object,
        leaf: Callable[[Any], Any],
        kinds: tuple[type, ...] = (Tensor,),
        rule: str = _RULE,
    ) -> None:
        """`kinds` are the classes that count as tensors, and `rule` begins each refusal."""
        self._kinds, self._rule = kinds, rule
        self.leaves: list[Any] = []
        """What `leaf` gave for each distinct tensor."""
        self._leaf = leaf
        self._indices: dict[int, int] = {}
        self._carried: dict[int, object] = {}
        """What all replays share: classes, and other objects that cannot be rebuilt."""
        self._open: set[int] = set()
        self.build = self._builder(result)

    def refuse_hidden(self, is_stale: Callable[[Any], bool]) -> None:
        seen = {id(vars(builtins))}
        for root in self._carried.values():
            if any(map(is_stale, _tensors_within(root, self._kinds, seen))):
                name = (root if isinstance(root, type) else type(root)).__name__
                reason = f"a replay cannot replace the one inside {name}"
                raise ArgumentError(f"{self._rule}; {reason}")

    def _builder(self, part: Any) -> Build:
        if isinstance(part, self._kinds):
            index = self._indices.setdefault(id(part), len(self.leaves))
            if index == len(self.leaves):
                self.leaves.append(self._leaf(part))
            return lambda tensors: tensors[index]
        base = next((base for base in _BASES if isinstance(part, base)), object)
        if base is object and not dataclasses.is_dataclass(type(part)):
            if not isinstance(part, Hashable):
                raise ArgumentError(f"{self._rule}, got {type(part).__name__}")
            self._carried[id(part)] = part
            return lambda tensors: part
        if id(part) in self._open:
            got = f"a {type(part).__name__} that contains itself"
            raise ArgumentError(f"{self._rule}, got {got}")
        self._open.add(id(part))
        self._carried[id(type(part))] = type(part)
        build = self._with_attributes(part, self._with_items(part, base))
        self._open.remove(id(part))
        return build

    def _with_items(self, part: Any, base: Any) -> Build:
        """Goes by the built-in base, since a subclass's own methods may take or do anything."""
        cls = type(part)
        try:
            base.__new__(cls)
        except TypeError:
            raise ArgumentError(f"{self._rule}, got {cls.__name__}") from None
        if base is object:
            return lambda tensors: object.__new__(cls)
        if issubclass(base, dict):
            pairs = [(self._builder(key), self._builder(item)) for key, item in base.items(part)]
            if cls is dict:
                return lambda tensors: {key(tensors): item(tensors) for key, item in pairs}

            def mapping(tensors: Sequence[Tensor]) -> Any:
                new = base.__new__(cls)
                for key, item in pairs:
                    base.__setitem__(new, key(tensors), item(tensors))
                return new

            return mapping
        items = list(map(self._builder, base.__iter__(part)))
        if base is tuple:
            return lambda tensors: tuple.__new__(cls, [item(tensors) for item in items])

        def sequence(tensors: Sequence[Tensor]) -> Any:
            new = list.__new__(cls)
            list.extend(new, [item(tensors) for item in items])
            return new

        return sequence

    def _with_attributes(self, part: Any, bare: Build) -> Build:
        slots = [(slot, self._builder(value)) for slot, value in filled_slots(part)]
        attributes = own_attributes(part)
        own = None if attributes is part or not attributes else self._builder(attributes)
        items_are_attributes = attributes is part
        if not (slots or own or items_are_attributes):
            return bare

        def build(tensors: Sequence[Tensor]) -> Any:
            new = bare(tensors)
            for slot, value in slots:
                slot.__set__(new, value(tensors))
            if own or items_are_attributes:
                object.__setattr__(new, "__dict__", own(tensors) if own else new)
            return new

        return build


def _tensors_within(root: object, kinds: tuple[type, ...], seen: set[int]) -> Iterator[object]:
    """Stops at modules and their globals, through which everything reaches everything."""
    pending = [root]
    while pending:
        value = pending.pop()
        if id(value) in seen or issubclass(type(value), ModuleType):
            continue
        seen.add(id(value))
        if type(value) is FunctionType:
            seen.add(id(value.__globals__))
        if isinstance(value, kinds):
            yield value
        else:
            pending += gc.get_referents(value)
