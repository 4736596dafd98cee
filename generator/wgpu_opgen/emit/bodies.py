"""The statements of a variant or a part: locals, passes, bindings and shaders."""

import keyword
from collections.abc import Iterable

import libcst as cst

from ..analysis import resolved
from ..syntax.nodes import Expr
from . import python
from .expressions import Expressions, Level
from .literals import string
from .python import Module, Node, Statement, call, line

Entry = tuple[Node, bool]
"""Of a list, and whether it is itself a list to spread there."""


def list_of(entries: Iterable[Entry], one_per_line: bool = True) -> Node:
    elements = [
        cst.StarredElement(node) if spread else cst.Element(node) for node, spread in entries
    ]
    return cst.List(python.one_per_line(elements, one_per_line))


class BodyEmitter:
    def __init__(self, unit: resolved.Unit, module: Module, owner: str) -> None:
        """`owner` is what the call is named in the function."""
        self._unit = unit
        self._module = module
        self._emit = Expressions(module, owner)

    def _runtime(self, function: str, *arguments: Node, **keywords: Node) -> Node:
        return call(self._module.use(function), *arguments, keywords=keywords)

    def locals(self, derives: list[resolved.Derive]) -> list[Statement]:
        return [
            python.local(derive.symbol, self._emit(derive.value), derive.description, self._module)
            for derive in derives
        ]

    def scratch(self, scratch: resolved.Scratch) -> Node:
        source = scratch.source
        zeroed = {"zeroed": python.name("True")} if source.zero_init else {}
        arguments = string(source.id), string(source.dtype), self._emit(scratch.shape)
        return self._runtime("Scratch", *arguments, **zeroed)

    def passes(self, body: resolved.Body) -> tuple[list[Statement], list[Entry]]:
        """The statements of `body`, and what then lists its passes."""
        statements = self.locals(body.derives)
        statements += [python.assign(item.symbol.name, self.scratch(item)) for item in body.scratch]
        steps = [s for s in body.steps if not isinstance(s, resolved.Repeat) and not s.condition]
        if len(steps) < len(body.steps):
            statements.append(python.assign("passes", self._runtime("PassList")))
            return statements + self._appends(body.steps), [(python.name("passes"), True)]
        entries = []
        for step in steps:
            made, entry = self._step(step)
            statements += made
            entries.append(entry)
        return statements, entries

    def _step(self, step: resolved.Pass | resolved.Splice) -> tuple[list[Statement], Entry]:
        statements = self.locals(step.derives)
        if isinstance(step, resolved.Splice):
            return statements, (self._emit(step.call), not step.is_single)
        statements.append(python.assign(step.symbol.name, self.one_pass(step)))
        return statements, (python.name(step.symbol.name), False)

    def _appends(self, steps: list[resolved.Step]) -> list[Statement]:
        statements: list[Statement] = []
        for step in steps:
            if isinstance(step, resolved.Repeat):
                indices = self._runtime("repeat", python.name(step.count.symbol.name))
                body = python.block(self._appends(step.steps))
                statements += self.locals([step.count])
                statements.append(cst.For(python.name(step.index.name), indices, body))
                continue
            added, (node, spread) = self._step(step)
            added.append(
                line(call(python.attribute("passes", "extend" if spread else "append"), node))
            )
            condition = step.condition and self._emit(step.condition)
            statements += [cst.If(condition, python.block(added))] if condition else added
        return statements

    def one_pass(self, step: resolved.Pass) -> Node:
        source, emit = step.source, self._emit
        keywords = {
            "shader": self.shader(step.shader),
            "bindings": self.bindings(step.bindings),
            "dispatch": self._runtime(step.layout, *map(emit, step.grid)),
        }
        if source.submit_after:
            keywords["submit_after"] = python.name("True")
        if source.view_alias:
            keywords["view_alias"] = python.list_of(map(emit.value, source.view_alias))
        return call(self._module.use("Pass"), emit(step.label), keywords=keywords, spread=True)

    def shader(self, use: resolved.TemplateUse | resolved.Splice) -> Node:
        if isinstance(use, resolved.Splice):
            return self._emit(use.call)
        values = {symbol.name: self._emit(value) for symbol, value in use.values.items()}
        if use.shader is None:
            return call(self._module.use("Template"), string(use.name), keywords=values)
        class_name = self._module.use(use.shader.class_name, f"{self._unit.module}_shaders")
        return call(class_name, keywords=values)

    def bindings(self, bindings: list[resolved.Binding]) -> Node:
        return list_of(map(self._binding, bindings), one_per_line=len(bindings) > 1)

    def _binding(self, binding: resolved.Binding) -> Entry:
        emit = self._emit
        if isinstance(binding, resolved.Splice):
            return self._spread(emit(binding.call), binding.condition)
        if isinstance(binding, resolved.Storage):
            length = {"length": emit(binding.length)} if binding.length else {}
            arguments = string(binding.name), emit(binding.source), emit(binding.element)
            access = ("write" if binding.writable else "read") + "_each" * binding.is_variadic
            node = self._runtime(access, *arguments, **length)
            if binding.is_variadic:
                return self._spread(node, binding.condition)
        else:
            node = self._uniform(binding)
        return self._conditional(node, binding.condition, python.name("None")), False

    def _spread(self, entries: Node, condition: Expr | None) -> Entry:
        node = self._conditional(entries, condition, cst.Tuple([]))
        return python.parenthesized(node) if condition else node, True

    def _conditional(self, node: Node, condition: Expr | None, otherwise: Node) -> Node:
        return cst.IfExp(self._emit(condition, Level.OR), node, otherwise) if condition else node

    def _field(self, field: resolved.Field | resolved.Splice) -> Node:
        if isinstance(field, resolved.Splice):
            return self._emit(field.call)
        if field.is_list:
            kind = self._module.use(field.type)
            return self._runtime("numbered", string(field.name), kind, self._emit(field.value))
        return self._runtime(field.type, self._emit(field.value))

    def fields(self, fields: list[resolved.Field | resolved.Splice]) -> Node:
        return cst.Dict(
            [
                cst.DictElement(string(field.name), self._field(field))
                if isinstance(field, resolved.Field) and not field.is_list
                else cst.StarredDictElement(self._field(field))
                for field in fields
            ]
        )

    def _uniform(self, binding: resolved.Uniform) -> Node:
        names: list[Node] = [string(binding.name), string(binding.struct_name)]
        uniform = self._module.use("uniform")
        named = (field.name for field in binding.fields if isinstance(field, resolved.Field))
        if any(keyword.iskeyword(name) or name.startswith("__") for name in named):
            return call(uniform, *names, self.fields(binding.fields))
        if binding.struct_name == "Params":
            names = names[: binding.name != "params"]
        fields = [
            cst.Arg(self._field(field), python.name(field.name))
            if isinstance(field, resolved.Field) and not field.is_list
            else cst.Arg(self._field(field), star="**")
            for field in binding.fields
        ]
        return cst.Call(uniform, [*map(cst.Arg, names), *fields])
