"""Attributes that hold an object, as a published Constant's does. The search can make up none."""

from collections import defaultdict
from collections.abc import Iterator

from ..model import Derive
from ..syntax.nodes import Call, Const, Expr, Member, Name, walk
from .checks.unused import contents
from .subject import Subject


def object_attributes(subject: Subject) -> list[str]:
    """Those of no known type whose members are read, or that a default or a case shows as one."""
    pairs = zip(subject.manifest.attributes, subject.definition.attributes, strict=True)
    untyped = {source.key: own for source, own in pairs if own.kind == "any"}
    if not untyped:
        return []
    parts = [part for owner in subject.manifest.lineage for part in contents(owner)]
    derives: dict[str, list[Expr]] = defaultdict(list)
    for derive in (part for part in parts if isinstance(part, Derive)):
        derives[derive.name].append(derive.value)

    def attributes_in(expression: Expr) -> Iterator[str]:
        for node in walk(expression):
            match node:
                case Member(Name("attrs"), Const(str(key))):
                    yield key
                case Name(name):
                    for value in derives.pop(name, ()):
                        yield from attributes_in(value)

    read: set[str] = set()
    for node in (node for part in parts if isinstance(part, Expr) for node in walk(part)):
        match node:
            case Member(owner, Const(str(key))) if key != "length":
                read.update(attributes_in(owner))
            case Call("function", "has", [owner, _]):
                read.update(attributes_in(owner))
    examples = [probe.values for probe in subject.examples()]
    return [
        key
        for key, own in untyped.items()
        if key in read
        or any(isinstance(v, dict) for v in (own.default, *(e.get(own.name) for e in examples)))
    ]
