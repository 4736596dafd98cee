"""Puts the values in a guard into words, such as "gamma has 512 elements"."""

import ast
from collections.abc import Iterator
from typing import Any

from ..language.values import EVALUATION_ERRORS, Record, plain
from ..language.wording import listed
from .buffers import HostPort, Port, Ports
from .call import DeriveError
from .source_view import SourceView, member_name


def facts(view: SourceView, node: ast.expr) -> list[str]:
    """A phrase for each thing about the request or the device that `node` reads."""
    return list(dict.fromkeys(_facts(view, node)))


def _facts(view: SourceView, node: ast.AST) -> Iterator[str]:
    try:
        phrase = _fact(view, node) if isinstance(node, ast.expr) else None
    except (DeriveError, *EVALUATION_ERRORS):
        phrase = None
    if phrase:
        yield phrase
    else:
        for child in ast.iter_child_nodes(node):
            yield from _facts(view, child)


def _fact(view: SourceView, node: ast.expr) -> str | None:
    if phrase := _port_fact(view, node):
        return phrase
    name = node.id if isinstance(node, ast.Name) and node.id in view.locals else member_name(node)
    if definition := view.definition(node):
        sources = [source for source in dict.fromkeys(arguments(view, node)) if source != name]
        origin = f" (from {listed(sources, 'and')})" if sources else ""
        return _port_fact(view, definition) or f"{name} is {_shown(view.value(node))}{origin}"
    match node:
        case ast.Compare(ast.Constant(feature), _, [ast.Attribute(owner)]) if (
            member_name(owner) == "device"
        ):
            present = feature in view.value(node.comparators[0])
            return f"the device {'has' if present else 'lacks'} {feature!s}"
        case ast.Call(ast.Name("f16_ok")) if not view.value(node):
            return "float16 needs the feature shader-f16, which the device lacks"
        case ast.Attribute(owner, variable) if member_name(owner) == "logical_dtypes":
            return f"{variable} is {view.value(node)}"
        case ast.Attribute(ast.Attribute(owner), fact) if member_name(owner) == "device":
            return f"the device's {fact} is {_shown(view.value(node))}"
        case ast.Attribute(owner) if isinstance(view.value(owner), Record):
            return f"{view.text(node)} is {_shown(view.value(node))}"
    if name and name != "device":
        value = view.value(node)
        return None if isinstance(value, Port | Ports) else f"{name} is {_shown(value)}"
    return None


def _port_fact(view: SourceView, node: ast.expr) -> str | None:
    match node:
        case ast.Call(ast.Name("dim"), [ast.Attribute(owner, "shape"), axis]) if member_name(owner):
            port, fact = view.value(owner), "dim"
        case ast.Attribute(owner, fact) if member_name(owner):
            port = view.value(owner)
        case _:
            return None
    if not isinstance(port, Port | Ports):
        return None
    if not port.present or fact == "present":
        is_input = any(port.name == other.name for other in view.call._definition.inputs)
        state = "given" if is_input else "requested"
        return f"{port.name} is {state if port.present else 'not ' + state}"
    if fact == "dtype":
        return f"{port.name} is {port.dtype}"
    if isinstance(port, Ports):
        each = map(list, port.shapes) if fact == "shapes" else port.ranks
        return f"{port.name} has the {fact} {listed(each, 'and')}"
    if fact == "dim" and port.rank > 1:
        index = view.value(axis) % port.rank
        which = "last axis" if index == port.rank - 1 else f"axis {plain(index)}"
        return f"{port.name}'s {which} has {view.value(node)}"
    if fact == "numel" or (fact == "dim" and port.rank == 1):
        return f"{port.name} has {port.numel} element{'s' * (port.numel != 1)}"
    if isinstance(port, HostPort) and fact == "values":
        return f"{port.name} holds {_shown(port.values)}"
    if fact == "rank":
        return f"{port.name} has rank {port.rank}"
    return f"{port.name} has shape {list(port.shape)}"


def arguments(view: SourceView, node: ast.expr) -> Iterator[str]:
    """The inputs, attributes, arguments and tunables that `node` depends on."""
    declared = view.call._definition
    names = {port.name: port.name for port in declared.inputs}
    for parameter in (*declared.attributes, *declared.args, *declared.tunables):
        names[parameter.member or parameter.name] = parameter.name
    pending, seen = [node], set()
    while pending:
        for part in ast.walk(pending.pop(0)):
            if isinstance(part, ast.Name) and part.id in view.locals:
                pending.append(view.locals[part.id])
            if isinstance(part, ast.Attribute) and (name := member_name(part)) and name not in seen:
                seen.add(name)
                if name in names:
                    yield names[name]
                elif definition := view.definition(part):
                    pending.append(definition)


def _shown(value: Any) -> str:
    if value is None:
        return "not set"
    return repr(list(plain(value)) if isinstance(value, tuple) else plain(value))
