"""An op's reference page."""

import libcst as cst

from ..analysis import resolved
from ..model import passes_in
from ..runtime.language.values import text
from ..syntax.nodes import Expr
from . import python
from .expressions import Expressions
from .op_class import OpClassEmitter, parameter_summary, port_summary
from .scaffolding import render


def page(op: resolved.Op, package: str, module_path: str) -> str:
    module = python.Module()
    emitter = OpClassEmitter(op, module)
    methods = (emitter.constructor(), emitter.call_method(), emitter.run_method())
    stubs = [
        method.with_changes(body=cst.SimpleStatementSuite([cst.Expr(cst.Ellipsis())]))
        for method in methods
    ]

    def code(expression: Expr) -> str:
        return python.code_of(Expressions(module, None)(expression))

    return render(
        "op.md",
        op=op,
        package=package,
        module_path=module_path,
        signature=python.formatted(
            python.code_of(python.class_of(op.class_name, python.name("Op"), stubs))
        ),
        python_of=code,
        number=text,
        passes_in=passes_in,
        port_summary=port_summary,
        parameter_summary=parameter_summary,
    )
