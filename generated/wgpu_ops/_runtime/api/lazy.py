"""Imports an op's module when the op is first named, so a large package loads quickly."""

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ..language.errors import ArgumentError
from ..language.wording import suggestion, unknown

if TYPE_CHECKING:
    from .op import Op


def lazy_members(
    package: str, modules: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `modules` gives each member's relative module."""

    def get(name: str) -> Any:
        if name not in modules:
            hint = suggestion(name, names()) if name[:1] != "_" else ""
            raise AttributeError(f"module {package!r} has no attribute {name!r}{hint}")
        module = importlib.import_module(modules[name], package)
        member = module if modules[name] == f".{name}" else getattr(module, name)
        setattr(sys.modules[package], name, member)
        return member

    def names() -> list[str]:
        return sorted({*vars(sys.modules[package]), *modules})

    return get, names


def load_op(
    package: str,
    classes: Mapping[str, str],
    domains: Mapping[str, str],
    op_id: str,
    opset: int | None,
) -> "type[Op]":
    """`classes` gives each op's class name, and `domains` each domain's relative module."""
    # Late, like the op that needs them anyway.
    from ..planning.definition import Parameter
    from ..planning.parameters import checked

    if op_id not in classes:
        raise ArgumentError(unknown("op", op_id, classes))
    module = importlib.import_module(domains[op_id.rpartition(".")[0]], package)
    op_class: type[Op] = getattr(module, classes[op_id])
    since = op_class.definition.since_version or 0
    if checked(Parameter("opset", "int", default=since), opset) < since:
        raise ArgumentError(
            f"{op_id} is the op of opset {since} and later, and may mean otherwise in opset {opset}"
        )
    return op_class
