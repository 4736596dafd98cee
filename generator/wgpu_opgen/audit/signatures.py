"""How an op's interface differs between two versions."""

from collections.abc import Iterator
from typing import Any

from ..runtime.language.wording import listed
from ..runtime.planning.definition import Definition, Input, Output, Parameter

_PARTS = {
    "inputs": "input",
    "outputs": "output",
    "attributes": "attribute",
    "args": "argument",
    "tunables": "tunable",
}


def signature_changes(old: Definition, new: Definition) -> Iterator[str]:
    if old.since_version != new.since_version:
        yield f"sinceVersion was {old.since_version or 'none'}, is {new.since_version or 'none'}"
    for part, what in _PARTS.items():
        before, after = ({p.name: _facts(d, p) for p in getattr(d, part)} for d in (old, new))
        yield from (f"{what} {name} is removed" for name in before if name not in after)
        for name, facts in after.items():
            if name not in before:
                yield f"{what} {name} is added"
                continue
            for fact, value in facts.items():
                if value != before[name][fact]:
                    yield f"{what} {name}: {fact} was {before[name][fact]}, is {value}"
        # Inputs are passed, and outputs returned, by position.
        moved = any(list(before).index(k) != list(after).index(k) for k in before if k in after)
        if moved and part in ("inputs", "outputs"):
            yield f"the order of {part} was {', '.join(before)}; is {', '.join(after)}"
    yield from (f"variant {name} is removed" for name in old.variants if name not in new.variants)
    yield from (f"variant {name} is added" for name in new.variants if name not in old.variants)


def _facts(definition: Definition, item: Input | Output | Parameter) -> dict[str, Any]:
    if isinstance(item, Parameter):
        return {
            "type": item.kind,
            "default": "none" if item.default is None else repr(item.default),
            "presence": "required" if item.required else "optional",
            "value": "any" if item.values is None else listed(sorted(map(repr, item.values))),
        }
    held = (
        item.storage,
        isinstance(item, Input) and item.narrowing,
        isinstance(item, Input) and item.host and "on the host",
        item.packed and "packed",
        isinstance(item, Output) and item.view and f"a view of {item.view}",
        isinstance(item, Output) and item.counted_by and "counted on the GPU",
    )
    return {
        "dtype": listed(sorted(definition.allowed_dtypes(item))),
        "presence": "optional" if item.optional else "required",
        "count": "variadic" if item.variadic else "one",
        "storage": ", ".join(fact for fact in held if fact) or "plain",
    }
