"""Resolves one op."""

from collections import defaultdict
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

from .. import model
from ..problems import Problem
from ..syntax.nodes import Expr, ListOf, Ref, Symbol, symbols_in
from .arithmetic import as_number
from .constants import list_of
from .interface import CALL_NAMES, resolve_interface
from .manifest_resolver import ManifestResolver
from .naming import Names, functions_in, pascal_case, snake_case
from .resolved import Derive, Interface, Op, Pass
from .scope import Scope
from .template_code import Shader
from .templates import resolve_template
from .variants import BODY_NAMES, VariantResolver, checks_the_request, tidy

# What an op's modules define or import, apart from the helpers that its expressions call.
_OP_CLASSES = (
    *("Any", "BaseCall", "Call", "Collection", "Definition", "Destination", "DeviceLike"),
    *("Explanation", "Input", "Iterable", "NamedTuple", "Op", "Output", "Parameter", "Pass"),
    *("PassList", "Plan", "Port", "Scratch", "Sequence", "SpecLike", "Template", "Tensor"),
    *("TensorLike", "Tunables", "INFINITY", "NAN", "NULL", "REQUIRED", "UNDEFINED"),
)
_SHADER_CLASSES = ("Callable", "DeviceInfo", "Loop", "Shader", "Writer")
_FUNCTIONS = ("derived", "first_match", "output_of_shape", "select", "super", *BODY_NAMES)


def resolve_op(kernel: model.Kernel, problems: list[Problem]) -> Op:
    manifest = kernel.manifest
    members = Names(CALL_NAMES)
    interface = resolve_interface(manifest, members, problems)
    resolver = ManifestResolver(Scope.of_op(interface), manifest.place, problems)

    derives = resolver.derives(manifest.derives, is_member=True)
    for derive in derives:
        # Named values are computed on demand, so one may use a name that is given after it.
        derive.value = resolver.scope.named.shorten(derive.value, defining=derive.symbol)
        name = snake_case(derive.symbol.source_name)
        derive.symbol.name = members.claim(name, f"{name}_value")
    _resolve_ports(interface, resolver, members)
    _check_for_cycles(interface, derives, problems)
    guards = resolver.guards(manifest.guards)
    variant_resolver = VariantResolver(resolver, interface, guards)
    variants = [variant_resolver.variant(source) for source in manifest.variants]

    own_name = manifest.name[0].upper() + manifest.name[1:]
    class_name = Names(_OP_CLASSES).claim(own_name, f"{own_name}Op")
    classes = Names([*_OP_CLASSES, *_SHADER_CLASSES, class_name, f"{class_name}Outputs"])
    shaders = _resolve_shaders(kernel, variant_resolver.pass_scopes, classes, problems)
    for variant in variants:
        tidy(variant)

    roots = [*guards, *(part for variant in variants for part in variant.expressions())]
    roots += [port.shape for port in interface.outputs if port.shape]
    roots += [port.range[1] for port in interface.inputs if port.range]
    derives = _read_derives(derives, roots)
    functions = Names([*_FUNCTIONS, *functions_in([*roots, *(d.value for d in derives)])])
    for variant in variants:
        name = snake_case("variant_" * variant.source.id[0].isdigit() + variant.source.id)
        variant.name = functions.claim(name, f"{name}_variant")
    return Op(kernel, class_name, interface, derives, guards, variants, shaders)


def _resolve_ports(interface: Interface, resolver: ManifestResolver, members: Names) -> None:
    inputs = {port.source.key for port in interface.inputs}
    for port in (*interface.inputs, *interface.outputs):
        source = port.source
        # Only an output's shape has an effect, but a slip in the others is still reported.
        _, shape = (part and resolver.expression(part) for part in (source.rank, source.shape))
        if source.key not in inputs:
            port.shape = shape
        if isinstance(source.range, ListOf):
            bounds = (as_number(resolver.expression(bound)) for bound in source.range.items)
            method = Symbol(source.key, name=members.claim(f"{port.symbol.name}_range"))
            port.range = (method, list_of(*bounds))


def _check_for_cycles(interface: Interface, derives: list[Derive], problems: list[Problem]) -> None:
    shaped = {port.symbol: port for port in interface.outputs if port.shape}
    needs = {derive.symbol: set(symbols_in(derive.value)) for derive in derives}
    needs |= {symbol: set(symbols_in(port.shape)) for symbol, port in shaped.items() if port.shape}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        # Derives see only earlier ones, so every cycle passes through an output.
        port = min((shaped[s] for s in error.args[1] if s in shaped), key=interface.outputs.index)
        problems.append(Problem(port.source.place.key("shape"), "the shape depends on itself"))


def _resolve_shaders(
    kernel: model.Kernel,
    pass_scopes: list[tuple[Pass, Scope]],
    classes: Names,
    problems: list[Problem],
) -> list[Shader]:
    if kernel.templates is None:
        for step, scope in pass_scopes:
            _offer_local_values(step, scope)
        return []
    users: dict[str, list[tuple[Pass, Scope]]] = defaultdict(list)
    for step, scope in pass_scopes:
        users[step.source.shader].append((step, scope))
    shaders = []
    for file, template in kernel.templates.items():
        name = pascal_case(PurePosixPath(file).name.partition(".wgsl")[0])
        class_name = classes.claim(name, f"{name}Shader")
        shader = resolve_template(
            template, class_name, [scope for _, scope in users[file]], problems
        )
        shaders.append(shader)
        for step, scope in users[file]:
            step.shader = shader
            found = ((symbol, scope.find(path)) for path, symbol in shader.fields.items())
            step.shader_values = {s: scope.named.shorten(value) for s, value in found if value}
    return shaders


def _offer_local_values(step: Pass, scope: Scope) -> None:
    """Without the template, every value of the variant and the pass may be one that it reads."""
    names = Names()
    for name, value in scope.namespaces["derive",].items():
        if not (
            isinstance(value, Ref) and value.symbol.is_member and value.symbol.source_name == name
        ):
            step.shader_values[Symbol(name, name=names.claim(snake_case(name)))] = value


def _read_derives(derives: list[Derive], roots: Iterable[Expr]) -> list[Derive]:
    values = {derive.symbol: derive.value for derive in derives}
    pending = [symbol for root in roots for symbol in symbols_in(root)]
    pending += [derive.symbol for derive in derives if checks_the_request(derive)]
    read = set()
    while pending:
        if (symbol := pending.pop()) in values and symbol not in read:
            read.add(symbol)
            pending += symbols_in(values[symbol])
    return [derive for derive in derives if derive.symbol in read]
