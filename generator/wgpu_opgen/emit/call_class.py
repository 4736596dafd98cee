"""The `Call` class of an op or a strategy: what it is given, what it derives, and its parts."""

from collections.abc import Sequence

import libcst as cst

from ..analysis import resolved
from ..analysis.constants import is_constant, literal, value_of
from ..analysis.naming import citing
from ..runtime.planning.definition import TUNABLE_KINDS
from ..syntax.nodes import Symbol
from ..syntax.types import Type
from . import python
from .bodies import BodyEmitter, list_of
from .expressions import Expressions
from .literals import docstring, string
from .python import Module, Node, Statement, call, line

_ABOUT_AN_OP = "One request on one device, and the values that the manifest names."
_PORT_RESULTS = {"range": "tuple[float, float]", "indexes": "tuple[int, ...]"}
_SHAPED = {False: "output_of_shape", True: "outputs_of_shapes"}
_GIVEN = ("port", "type variable", "attribute", "argument")
_RESULTS = {"bindings": "Bindings", "fields": "Fields", "shader": "Shader", "passes": "Passes"}


class CallClassEmitter:
    def __init__(self, unit: resolved.Unit, module: Module) -> None:
        self._unit = unit
        self._module = module
        self._emit = Expressions(module, "self")
        self._bodies = BodyEmitter(unit, module, "self")

    def definition(self) -> Statement:
        unit, module = self._unit, self._module
        needs = [
            resolved.Derive(n.symbol, n.default, n.description) for n in unit.needs if n.default
        ]
        values = [*unit.aliases, *needs, *unit.derives]
        is_op = unit.manifest.role == "op"
        body = python.paragraphs(
            self._about(_ABOUT_AN_OP if is_op else unit.manifest.description, depth=1),
            self._given(),
            [
                s
                for n in unit.needs
                if not n.default
                for s in self._field(n.symbol, None, n.description)
            ],
            [s for tunable in unit.interface.tunables for s in self._tunable(tunable, is_op)],
            [s for value in values if is_constant(value.value) for s in self._constant(value)],
            [
                *([] if unit.family else self._port_methods()),
                *(self._derived(value) for value in values if not is_constant(value.value)),
                *map(self._scratch, unit.scratch),
                *map(self._part, unit.parts),
            ],
        )
        bases = [module.member_of(base.module, base.call_name) for base in unit.bases]
        return python.class_of(unit.call_name, bases or [module.use("BaseCall")], body)

    def _about(self, description: str, depth: int) -> Sequence[Statement]:
        return docstring(citing(description, self._unit.members), depth=depth)

    def _field(self, symbol: Symbol, value: Node | None, about: str = "") -> list[Statement]:
        declared = self._module.annotation(symbol.type)
        return [python.assign(symbol.name, value, declared), *self._about(about, depth=1)]

    def _given(self) -> list[Statement]:
        """What the runtime sets for each call."""
        shaped = {port.symbol for port in self._unit.interface.outputs if port.shape}
        symbols = (m.symbol for m in self._unit.own_members if m.what in _GIVEN)
        return [s for symbol in symbols if symbol not in shaped for s in self._field(symbol, None)]

    def _constant(self, derive: resolved.Derive) -> list[Statement]:
        value = self._emit(literal(value_of(derive.value)))
        return self._field(derive.symbol, value, derive.description)

    def _tunable(self, tunable: resolved.Parameter, is_op: bool) -> list[Statement]:
        """An op describes its own in the class that users call."""
        source = tunable.source
        default = (
            python.name("None") if source.default is None else self._emit.value(source.default)
        )
        options: dict[str, Node] = {}
        if TUNABLE_KINDS.get(type(source.default)) != tunable.kind:
            options["kind"] = string(tunable.kind)
        if tunable.name != tunable.symbol.name:
            options["name"] = string(tunable.name)
        value = call(self._module.use("tunable"), default, keywords=options)
        return self._field(tunable.symbol, value, "" if is_op else source.description)

    def _method(
        self, name: str, returns: str | Type, body: list[Statement], decorator: str = ""
    ) -> Statement:
        marker = self._module.use(decorator) if decorator else None
        declared = self._module.annotation(returns)
        return python.function(name, [python.SELF], declared, body, decorator=marker)

    def _port_methods(self) -> list[Statement]:
        interface, emit = self._unit.interface, self._emit.returning
        methods = [
            self._method(
                port.symbol.name, port.shape.type, emit(port.shape), _SHAPED[port.source.variadic]
            )
            for port in interface.outputs
            if port.shape
        ]
        return methods + [
            self._method(symbol.name, _PORT_RESULTS.get(keyword, "int"), emit(value))
            for port in (*interface.inputs, *interface.outputs)
            for keyword, (symbol, value) in port.methods.items()
        ]

    def _derived(self, derive: resolved.Derive) -> Statement:
        body = [*self._about(derive.description, depth=2), *self._emit.returning(derive.value)]
        return self._method(derive.symbol.name, derive.symbol.type, body, "derived")

    def _scratch(self, scratch: resolved.Scratch) -> Statement:
        made = line(cst.Return(self._bodies.scratch(scratch)))
        return self._method(scratch.symbol.name, "Scratch", [made], "derived")

    def _part(self, part: resolved.Part) -> Statement:
        signature, module = part.signature, self._module
        defaults = {key: self._emit(value) for key, value in signature.defaults.items()}
        parameters = [
            module.parameter(symbol.name, symbol.type, defaults.get(key))
            for key, symbol in signature.parameters.items()
        ]
        unmet = line(cst.Raise(python.name("NotImplementedError")))
        body = [unmet] if part.is_abstract else self._part_body(part)
        return python.function(
            signature.symbol.name,
            [python.SELF],
            module.annotation(_RESULTS.get(part.kind, "Pass")),
            [*self._about(part.description, depth=2), *body],
            keyword_only=parameters,
        )

    def _part_body(self, part: resolved.Part) -> list[Statement]:
        bodies = self._bodies
        if part.kind == "pass":
            (step,) = part.passes()
            return [*bodies.locals(part.derives), line(cst.Return(bodies.one_pass(step)))]
        statements, passes = bodies.passes(part)
        if part.shader:
            result = bodies.shader(part.shader)
        elif part.kind == "fields":
            result = bodies.fields(part.fields)
        elif part.kind == "bindings":
            result = bodies.bindings(part.bindings)
        else:
            is_one_list = len(passes) == 1 and passes[0][1]
            result = passes[0][0] if is_one_list else list_of(passes, one_per_line=False)
        return [*statements, line(cst.Return(result))]
