"""The dispatch logic of an op: its `Call` class, `select`, and a function for each variant."""

import keyword

import libcst as cst

from ..analysis import resolved
from ..analysis.naming import annotation
from ..runtime.language.values import text
from ..syntax.nodes import Expr
from . import python
from .expressions import Expressions, Level
from .literals import docstring, string
from .python import Module, Node, Statement, call, line


def call_class(op: resolved.Op, module: Module) -> Statement:
    emit = Expressions(module, "self")
    interface = op.interface

    def method(
        name: str, returns: str, value: Expr, decorator: str = "", about: str = ""
    ) -> Statement:
        body = [*docstring(about, depth=2), line(cst.Return(emit(value)))]
        marker = module.use(decorator) if decorator else None
        return python.function(
            name, [python.SELF], module.annotation(returns), body, decorator=marker
        )

    def declared(name: str, declared_type: str) -> Statement:
        return python.assign(name, None, module.annotation(declared_type))

    given = {p.symbol: "Port" for p in (*interface.inputs, *interface.outputs) if not p.shape}
    parameters = (*interface.attributes, *interface.args)
    tunables = (p for p in interface.tunables if p.source.default is not None)
    members = (*interface.type_variables.values(), *(p.symbol for p in (*parameters, *tunables)))
    given |= {symbol: annotation(symbol.type) for symbol in members}
    methods = [
        method(port.symbol.name, annotation(port.shape.type), port.shape, "output_of_shape")
        for port in interface.outputs
        if port.shape
    ]
    methods += [
        method(port.range[0].name, "tuple[float, float]", port.range[1])
        for port in interface.inputs
        if port.range
    ]
    methods += [
        method(d.symbol.name, annotation(d.symbol.type), d.value, "derived", d.description)
        for d in op.derives
    ]
    about = docstring("One request on one device, and the values that the manifest names.", depth=1)
    fields = [declared(symbol.name, declared_type) for symbol, declared_type in given.items()]
    return python.class_of(
        "Call", module.use("BaseCall"), python.paragraphs(about, fields, methods)
    )


def select_function(op: resolved.Op, module: Module) -> Statement:
    def entry(name: str, comment: str | None) -> cst.Arg:
        end = cst.TrailingWhitespace(
            cst.SimpleWhitespace("  "), cst.Comment(comment) if comment else None
        )
        return cst.Arg(
            python.name(name), comma=cst.Comma(whitespace_after=cst.ParenthesizedWhitespace(end))
        )

    entries = [entry("c", None)]
    for variant in op.selection_order:
        priority = variant.source.priority
        entries.append(entry(variant.name, f"# priority {text(priority)}" if priority else None))
    choice = line(cst.Return(cst.Call(module.use("first_match"), entries)))
    return _selector("select", [*_guards(op.guards, module), choice], module)


def _guards(guards: list[Expr], module: Module) -> list[Statement]:
    return [line(call(module.use("require"), Expressions(module, "c")(guard))) for guard in guards]


def _selector(name: str, body: list[Statement], module: Module) -> Statement:
    return python.function(name, [module.parameter("c", "Call")], module.annotation("Plan"), body)


class VariantEmitter:
    def __init__(self, module: Module, shader_module: str) -> None:
        self._module = module
        self._shader_module = shader_module
        self._emit = Expressions(module, "c")

    def function(self, variant: resolved.Variant) -> Statement:
        source, emit = variant.source, self._emit
        rivals = f"Superseded by {', '.join(source.superseded_by)}." if source.superseded_by else ""
        guards: list[Statement] = []
        for derives, guard in zip(variant.early_derives, variant.guards, strict=True):
            guards += [*self._locals(derives), *_guards([guard], self._module)]
        guards += [
            line(call(python.attribute("c", "demote_if"), emit(d))) for d in variant.demotions
        ]
        guards.append(line(call(python.attribute("c", "commit"))))
        body = [*self._locals(variant.derives), *map(self._scratch, variant.scratch)]
        if all(isinstance(step, resolved.Pass) and not step.condition for step in variant.steps):
            for step in variant.passes():
                body += self._locals(step.derives)
                body.append(python.assign(step.symbol.name, self._pass(step)))
            passes = [cst.Arg(python.name(step.symbol.name)) for step in variant.passes()]
        else:
            body.append(python.assign("passes", self._runtime("PassList")))
            body += self._appends(variant.steps)
            passes = [cst.Arg(python.name("passes"), star="*")]
        plan = cst.Call(self._module.use("Plan"), [cst.Arg(string(source.id)), *passes])
        head = [*docstring(source.description, rivals, depth=1), *guards]
        statements = python.paragraphs(head, [*body, line(cst.Return(plan))])
        return _selector(variant.name, statements, self._module)

    def _runtime(self, function: str, *arguments: Node, **keywords: Node) -> Node:
        return call(self._module.use(function), *arguments, keywords=keywords)

    def _locals(self, derives: list[resolved.Derive]) -> list[Statement]:
        statements: list[Statement] = []
        for derive in derives:
            declared = annotation(derive.symbol.type)
            stated = self._module.annotation(declared) if "Any" in declared else None
            statements.append(python.assign(derive.symbol.name, self._emit(derive.value), stated))
            statements += docstring(derive.description, depth=1)
        return statements

    def _scratch(self, scratch: resolved.Scratch) -> Statement:
        source = scratch.source
        zeroed = {"zeroed": python.name("True")} if source.zero_init else {}
        arguments = string(source.id), string(source.dtype), self._emit(scratch.shape)
        return python.assign(scratch.symbol.name, self._runtime("Scratch", *arguments, **zeroed))

    def _appends(self, steps: list[resolved.Pass | resolved.Repeat]) -> list[Statement]:
        statements: list[Statement] = []
        for step in steps:
            if isinstance(step, resolved.Repeat):
                indices = self._runtime("repeat", python.name(step.count.symbol.name))
                body = python.block(self._appends(step.steps))
                statements += self._locals([step.count])
                statements.append(cst.For(python.name(step.index.name), indices, body))
                continue
            added = self._locals(step.derives)
            added.append(python.assign(step.symbol.name, self._pass(step)))
            added.append(
                line(call(python.attribute("passes", "append"), python.name(step.symbol.name)))
            )
            statements += (
                [cst.If(self._emit(step.condition), python.block(added))]
                if step.condition
                else added
            )
        return statements

    def _pass(self, step: resolved.Pass) -> Node:
        source, emit = step.source, self._emit
        values = {symbol.name: emit(value) for symbol, value in step.shader_values.items()}
        if step.shader:
            shader = call(
                self._module.use(step.shader.class_name, self._shader_module), keywords=values
            )
        else:
            shader = call(self._module.use("Template"), string(source.shader), keywords=values)
        keywords = {
            "shader": shader,
            "bindings": python.list_of(map(self._binding, step.bindings), spread=True),
            "dispatch": self._runtime(
                "folded_grid" if step.is_folded else "grid", *map(emit, step.grid)
            ),
        }
        if source.submit_after:
            keywords["submit_after"] = python.name("True")
        if source.view_alias:
            keywords["view_alias"] = python.list_of(map(emit.value, source.view_alias))
        return call(self._module.use("Pass"), string(source.name), keywords=keywords, spread=True)

    def _binding(self, binding: resolved.Storage | resolved.Uniform) -> Node:
        emit = self._emit
        if isinstance(binding, resolved.Storage):
            length = {"length": emit(binding.length)} if binding.length else {}
            arguments = string(binding.name), emit(binding.source), emit(binding.element)
            node = self._runtime("write" if binding.writable else "read", *arguments, **length)
        else:
            node = self._uniform(binding)
        if binding.condition is None:
            return node
        return cst.IfExp(emit(binding.condition, Level.OR), node, python.name("None"))

    def _uniform(self, binding: resolved.Uniform) -> Node:
        source = binding.source
        fields = {
            field.name: self._runtime(field.type, self._emit(value))
            for field, value in zip(source.fields, binding.values, strict=True)
        }
        names: list[Node] = [string(source.name), string(source.struct_name)]
        uniform = self._module.use("uniform")
        if any(keyword.iskeyword(name) or name.startswith("__") for name in fields):
            return call(uniform, *names, python.dict_of((string(k), v) for k, v in fields.items()))
        if source.struct_name == "Params":
            names = names[: source.name != "params"]
        return call(uniform, *names, keywords=fields)
