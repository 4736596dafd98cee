"""The functions that choose: `select`, a strategy's `check`, and one for each variant."""

import libcst as cst

from ..analysis import resolved
from ..runtime.language.values import text
from ..syntax.nodes import Expr
from . import python
from .bodies import BodyEmitter
from .expressions import Expressions
from .literals import docstring, string
from .python import Module, Node, Statement, call, line


class SelectorEmitter:
    def __init__(self, unit: resolved.Unit, module: Module) -> None:
        self._unit = unit
        self._module = module
        self._emit = Expressions(module, "c")
        self._bodies = BodyEmitter(unit, module, "c")

    def functions(self) -> list[Statement]:
        unit = self._unit
        if unit.manifest.role == "op":
            first = [self._select()]
        else:
            about = docstring("What every request must meet.", depth=1)
            body = [*about, *self._guards(unit.guards)]
            first = [self._function("check", "None", body)] if unit.guards else []
        return [*first, *map(self._variant, unit.variants)]

    def _function(self, name: str, returns: str, body: list[Statement]) -> Statement:
        parameter = cst.Param(python.name("c"), cst.Annotation(python.name(self._unit.call_name)))
        return python.function(name, [parameter], self._module.annotation(returns), body)

    def _guards(self, guards: list[Expr]) -> list[Statement]:
        return [line(call(self._module.use("require"), self._emit(guard))) for guard in guards]

    def _select(self) -> Statement:
        def entry(function: Node, comment: str | None) -> cst.Arg:
            end = cst.TrailingWhitespace(
                cst.SimpleWhitespace("  "), cst.Comment(comment) if comment else None
            )
            return cst.Arg(
                function, comma=cst.Comma(whitespace_after=cst.ParenthesizedWhitespace(end))
            )

        unit, module = self._unit, self._module
        checks = [
            line(call(module.member_of(strategy.module, "check"), python.name("c")))
            for strategy in unit.strategies
            if strategy.guards
        ]
        entries = [entry(python.name("c"), None)]
        for owner, variant in unit.selection_order:
            priority = variant.source.priority
            comment = f"# priority {text(priority)}" if priority else None
            entries.append(entry(module.member_of(owner.module, variant.name), comment))
        choice = line(cst.Return(cst.Call(module.use("first_match"), entries)))
        return self._function("select", "Plan", [*self._guards(unit.guards), *checks, choice])

    def _variant(self, variant: resolved.Variant) -> Statement:
        source = variant.source
        rivals = f"Superseded by {', '.join(source.superseded_by)}." if source.superseded_by else ""
        head: list[Statement] = [*docstring(source.description, rivals, depth=1)]
        for derives, guard in zip(variant.early_derives, variant.guards, strict=True):
            head += [*self._bodies.locals(derives), *self._guards([guard])]
        for demotion in variant.demotions:
            head.append(line(call(python.attribute("c", "demote_if"), self._emit(demotion))))
        head.append(line(call(python.attribute("c", "commit"))))
        body, passes = self._bodies.passes(variant)
        arguments = [cst.Arg(node, star="*" if spread else "") for node, spread in passes]
        plan = cst.Call(self._module.use("Plan"), [cst.Arg(string(source.id)), *arguments])
        statements = python.paragraphs(head, [*body, line(cst.Return(plan))])
        return self._function(variant.name, "Plan", statements)
