"""The reference page of an op or a strategy."""

import posixpath

import libcst as cst

from ..analysis import resolved
from ..analysis.declarations import type_name
from ..runtime.language.values import text
from ..syntax.nodes import Expr
from . import python
from .expressions import Expressions
from .op_class import OpClassEmitter, parameter_summary, port_summary
from .scaffolding import render


def page_path(unit: resolved.Unit) -> str:
    is_op = unit.manifest.role == "op"
    return f"docs/{unit.manifest.id if is_op else unit.module.replace('.', '/')}.md"


def page(unit: resolved.Unit, package: str) -> str:
    module = python.Module(unit.module)

    def code(expression: Expr) -> str:
        return python.code_of(Expressions(module, None)(expression))

    def link(path: str) -> str:
        return posixpath.relpath(path, posixpath.dirname(page_path(unit)))

    module_path = f"{unit.module.replace('.', '/')}.py"
    is_op = unit.manifest.role == "op"
    return render(
        "op.md" if is_op else "strategy.md",
        unit=unit,
        code_link=f"[{module_path}]({link(f'{package}/{module_path}')})",
        link_to=lambda other: f"[{other.manifest.name}]({link(page_path(other))})",
        signature=_signature(unit, module) if is_op else "",
        python_of=code,
        number=text,
        type_name=type_name,
        port_summary=port_summary,
        parameter_summary=parameter_summary,
    )


def _signature(op: resolved.Unit, module: python.Module) -> str:
    emitter = OpClassEmitter(op, module)
    stubs = [
        method.with_changes(body=cst.SimpleStatementSuite([cst.Expr(cst.Ellipsis())]))
        for method in (emitter.constructor(), emitter.call_method(), emitter.run_method())
    ]
    return python.formatted(
        python.code_of(python.class_of(op.class_name, [python.name("Op")], stubs))
    )
