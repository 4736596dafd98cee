"""The class that users call."""

import libcst as cst

from ..analysis import resolved
from ..runtime.language.wording import listed
from . import python
from .definition import definition
from .expressions import Expressions
from .literals import docstring, string
from .python import Module, Node, Statement, call, line

_ANNOTATIONS = {
    **dict.fromkeys(("int", "u32", "i32"), "int"),
    **dict.fromkeys(("float", "f32"), "float"),
    "string": "str",
    "bool": "bool",
    "ints": "Sequence[int]",
    "floats": "Sequence[float]",
    "strings": "Sequence[str]",
    "any": "Any",
    "tensor": "Any",
}
_NONE = python.name("None")


def parameter_annotation(parameter: resolved.Parameter) -> str:
    return _ANNOTATIONS[parameter.kind]


def _result(port: resolved.Port) -> str:
    return "Sequence[Tensor]" if port.source.variadic else "Tensor"


def outputs_class(op: resolved.Unit, module: Module) -> Statement:
    fields = [
        python.assign(
            port.symbol.name,
            None,
            module.annotation(_result(port) + " | None" * port.source.optional),
        )
        for port in op.interface.outputs
    ]
    about = docstring("What `run` returns. An output that was not asked for is None.", depth=1)
    return python.class_of(
        f"{op.class_name}Outputs", [module.use("NamedTuple")], python.paragraphs(about, fields)
    )


def port_summary(op: resolved.Unit, port: resolved.Port) -> str:
    source = port.source
    return (
        listed(op.manifest.types.get(source.dtype, (source.dtype,)))
        + ", a list of tensors" * source.variadic
        + ", host values" * source.host
        + ", optional" * source.optional
    )


def parameter_summary(parameter: resolved.Parameter) -> str:
    values = parameter.source.values
    if parameter.kind == "tensor":
        return "an array"
    return listed(map(repr, values)) if values else parameter_annotation(parameter)


class OpClassEmitter:
    def __init__(self, op: resolved.Unit, module: Module) -> None:
        self._op = op
        self._module = module
        self._interface = op.interface
        self._given: list[Node] = [
            python.tuple_of(python.name(port.symbol.name) for port in op.interface.inputs),
            python.tuple_of(python.name(arg.name) for arg in op.interface.args),
        ]

    def op_class(self) -> Statement:
        op, module = self._op, self._module
        members = [python.assign("definition", definition(op, module)), self.constructor()]
        if op.family:
            base = module.member_of(op.family.module, op.family.class_name)
        else:
            base, members = module.use("Op"), [*members, *self._calling_methods()]
        return python.class_of(op.class_name, [base], [*self._docstring(), *members])

    def family_class(self) -> Statement:
        about = docstring("How every op of the family is called.", depth=1)
        body = [*about, *self._calling_methods()]
        return python.class_of(self._op.class_name, [self._module.use("Op")], body)

    def _calling_methods(self) -> list[Statement]:
        return [
            self.call_method(),
            self.run_method(),
            self._planning("plan", "Plan", "The passes that `run` would dispatch. Needs no GPU."),
            self._planning(
                "explain", "Explanation", "The plan, and why each earlier variant declined."
            ),
            self._planning("compile", "None", "Compiles the shaders now, ahead of the first call."),
        ]

    def _docstring(self) -> list[cst.SimpleStatementLine]:
        op, interface = self._op, self._interface
        tuned = [strategy.module for strategy in op.strategies if strategy.interface.tunables]

        def section(title: str, entries: list[tuple[str, str, str]]) -> str:
            lines = (
                f"    {name} ({summary}){': ' if about else ''}{' '.join(about.split())}"
                for name, summary, about in entries
            )
            return "\n".join((f"{title}:", *lines)) if entries else ""

        def ports(title: str, group: list[resolved.Port]) -> str:
            return section(
                title, [(p.symbol.name, port_summary(op, p), p.source.description) for p in group]
            )

        def parameters(title: str, group: list[resolved.Parameter]) -> str:
            return section(
                title, [(p.name, parameter_summary(p), p.source.description) for p in group]
            )

        return docstring(
            op.manifest.description or f"The op {op.manifest.id}.",
            parameters("Attributes", interface.attributes),
            ports("Inputs", interface.inputs),
            parameters("Scalar arguments", interface.args),
            ports("Outputs", interface.outputs),
            parameters("Tunables", interface.tunables),
            f"Its strategies have tunables: see {listed(tuned, 'and')}." if tuned else "",
            depth=1,
        )

    def _keyword(self, parameter: resolved.Parameter) -> cst.Param:
        source, declared = parameter.source, parameter_annotation(parameter)
        if source.default is not None:
            default = Expressions(self._module, None).value(source.default)
            return self._module.parameter(parameter.name, declared, default)
        if source.required:
            return self._module.parameter(parameter.name, declared)
        return self._module.parameter(
            parameter.name, declared + " | None" * (declared != "Any"), _NONE
        )

    def constructor(self) -> cst.FunctionDef:
        attributes = self._interface.attributes
        keywords = [
            *map(self._keyword, attributes),
            self._module.parameter("tunables", "Tunables", _NONE),
            self._module.parameter("variant", "str | None", _NONE),
        ]
        parent = cst.Attribute(call(python.name("super")), python.name("__init__"))
        values = python.dict_of((string(a.name), python.name(a.name)) for a in attributes)
        body = [
            *docstring(
                "`tunables` overrides tunables by name; `variant` forces one variant.", depth=2
            ),
            line(call(parent, values, python.name("tunables"), python.name("variant"))),
        ]
        returns = self._module.annotation("None")
        return python.function("__init__", [python.SELF], returns, body, keyword_only=keywords)

    def _method(
        self,
        name: str,
        input_type: str,
        options: list[str],
        returns: str,
        about: str,
        *body: Statement,
    ) -> cst.FunctionDef:
        module = self._module
        inputs = [python.SELF]
        for port in self._interface.inputs:
            declared = f"Sequence[{input_type}]" if port.source.variadic else input_type
            if port.source.optional:
                inputs.append(module.parameter(port.symbol.name, f"{declared} | None", _NONE))
            else:
                default = module.use("REQUIRED") if inputs[-1].default else None
                inputs.append(module.parameter(port.symbol.name, declared, default))
        keywords = [*map(self._keyword, self._interface.args)]
        for option in options:
            declared = {"outputs": "Iterable[str]", "out": "Destination", "device": "DeviceLike"}[
                option
            ]
            keywords.append(
                module.parameter(option, declared, cst.Tuple([]) if option == "outputs" else _NONE)
            )
        statements = [*docstring(about, depth=2), *body]
        return python.function(
            name, inputs, module.annotation(returns), statements, keyword_only=keywords
        )

    def _delegate(self, method: str, options: list[str]) -> Node:
        return call(python.attribute("self", method), *self._given, *map(python.name, options))

    def call_method(self) -> cst.FunctionDef:
        ports = [port for port in self._interface.outputs if not port.source.optional]
        required, results = [port.symbol.name for port in ports], [*map(_result, ports)]
        tensors = self._delegate(
            "_call_for_lists" if "Sequence[Tensor]" in results else "_call", ["out"]
        )

        def item(owner: Node, index: int) -> Node:
            return cst.Subscript(owner, [cst.SubscriptElement(cst.Index(cst.Integer(str(index))))])

        body: list[Statement]
        if len(required) == 1 and ports[0].source.variadic:
            returns = results[0]
            declared = self._module.annotation(returns)
            body = [
                python.assign("_tensors", item(tensors, 0), declared),
                line(cst.Return(python.name("_tensors"))),
            ]
        elif len(required) == 1:
            returns, body = results[0], [line(cst.Return(item(tensors, 0)))]
        else:
            returns = f"tuple[{', '.join(results) or '()'}]"
            each = python.tuple_of(item(python.name("_tensors"), i) for i in range(len(required)))
            body = [python.assign("_tensors", tensors), line(cst.Return(each))]
        about = f"Returns {listed((f'`{name}`' for name in required), 'and')}, on the GPU."
        return self._method("__call__", "TensorLike", ["out"], returns, about, *body)

    def run_method(self) -> cst.FunctionDef:
        options, returns = ["outputs", "out"], f"{(self._op.family or self._op).class_name}Outputs"
        result = cst.Call(
            python.name(returns), [cst.Arg(self._delegate("_run", options), star="*")]
        )
        about = "Returns the required outputs, and the optional ones that `outputs` or `out` names."
        return self._method("run", "TensorLike", options, returns, about, line(cst.Return(result)))

    def _planning(self, name: str, returns: str, about: str) -> cst.FunctionDef:
        options = ["outputs", "out", "device"]
        result = self._delegate(f"_{name}", options)
        body = line(result if returns == "None" else cst.Return(result))
        return self._method(name, "SpecLike", options, returns, about, body)
