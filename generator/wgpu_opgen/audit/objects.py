"""Attributes that hold an object, as a published Constant's does. The search can make up none."""

from ..syntax.nodes import Call, Const, Expr, Member, Name, Source, walk
from .checks.unused import contents
from .subject import Subject


def object_attributes(subject: Subject) -> list[str]:
    """Those without a type that have an object as their default, or whose members are read."""
    manifest = subject.manifest
    parts = [part for owner in manifest.lineage for part in contents(owner)]
    derives = {derive.name: derive.value for owner in manifest.lineage for derive in owner.derives}

    def attribute(node: Expr, depth: int = 0) -> str | None:
        match node:
            case Member(Name("attrs"), Const(str(key))):
                return key
            case Source(tree):
                return attribute(tree, depth)
            case Name(name) if name in derives and depth < len(derives):
                return attribute(derives[name], depth + 1)
        return None

    read = set()
    for node in (node for part in parts if isinstance(part, Expr) for node in walk(part)):
        match node:
            case Member(owner, Const(str(key))) if key != "length":
                read.add(attribute(owner))
            case Call("function", "has", [owner, _]):
                read.add(attribute(owner))
    return [
        a.key
        for a in manifest.attributes
        if a.kind is None and (a.key in read or isinstance(a.default, dict))
    ]
