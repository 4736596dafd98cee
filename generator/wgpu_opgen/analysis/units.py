"""Resolves ops, and once each the strategies and libraries that they build on."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, TypeVar

from .. import model
from ..problems import Problem, SourceError, collecting
from ..syntax.nodes import Expr, Ref, Symbol
from . import template_code
from .declarations import Signature
from .inheritance import bases_among, cycles, inherited_members, unmet_needs, unseen_names
from .libraries import import_names, imports_of, resolve_library
from .linking import link_problems
from .locals import BODY_NAMES, checks_the_request, tidy
from .members import Members, members_read
from .naming import Names, functions_in, pascal_case, snake_case
from .resolved import Body, Derive, TemplateUse, Unit
from .runtime_names import RUNTIME_NAMES
from .scope import Scope
from .shared_passes import share_passes
from .templates import resolve_template
from .variants import BodyResolver

Resolved = TypeVar("Resolved", Unit, template_code.Library)

# What an op's modules define or import, apart from the helpers that its expressions call.
_OP_CLASSES = (
    *("Any", "BaseCall", "Call", "Collection", "Definition", "Destination", "DeviceLike"),
    *("Explanation", "Input", "Iterable", "NamedTuple", "Op", "Output", "Parameter", "Pass"),
    *("PassList", "Plan", "Port", "Scratch", "Sequence", "SpecLike", "Template", "Tensor"),
    *("TensorLike", "Tunables", "INFINITY", "NAN", "NULL", "REQUIRED", "UNDEFINED"),
)
_ALL_CLASSES = (*_OP_CLASSES, "Callable", *RUNTIME_NAMES)
_FUNCTIONS = ("check", "derived", "first_match", "output_of_shape", "select", "super", "tunable")
_FOLDERS = {"strategy": "strategies", "family": "families"}


@dataclass
class Analysis:
    package_names: frozenset[str]
    """Those at the top of the package, which no domain's module may take."""
    _resolved: dict[model.Unit, Any] = field(default_factory=dict)

    def library(self, library: model.Library) -> template_code.Library:
        return self._once(
            library, lambda problems: resolve_library(library, self.library, problems)
        )

    def strategy(self, kernel: model.Kernel) -> Unit:
        return self._once(kernel, lambda problems: self.unit(kernel, problems))

    def _once(self, source: model.Unit, resolve: Callable[[list[Problem]], Resolved]) -> Resolved:
        """Any problem in a shared file is fatal to what builds on it."""
        if source not in self._resolved:
            problems: list[Problem] = []
            with collecting(problems):
                self._resolved[source] = resolve(problems)
            if problems:
                self._resolved[source] = SourceError(problems)
        if isinstance(found := self._resolved[source], SourceError):
            raise SourceError(found.problems)
        result: Resolved = found
        return result

    def unit(self, kernel: model.Kernel, problems: list[Problem]) -> Unit:
        manifest = kernel.manifest
        strategies = [self.strategy(used) for used in manifest.uses]
        bases = bases_among(strategies, manifest.place, problems)
        family = next((base.interface for base in bases if base.manifest.role == "family"), None)
        inherited = inherited_members(bases, problems)
        members = Members(manifest, inherited, self._imports(manifest), family, problems)

        guarded = members.resolver.nested(manifest.place)
        guards = guarded.guards(manifest.guards)
        bodies = BodyResolver(
            guarded,
            members.interface,
            parts={key: m.signature for key, m in members.of_kind("part").items() if m.signature},
            buffers={key: m.symbol for key, m in members.of_kind("intermediate").items()},
            labels_passes=manifest.role != "op",
        )
        parts = [bodies.part(source) for source in manifest.parts]
        variants = [bodies.variant(source) for source in manifest.variants]

        class_name, call_name, classes = _class_names(manifest)
        shaders = self._shaders(kernel, bodies.template_scopes, classes, problems)
        for body in (*parts, *variants):
            tidy(body)
        for part in parts:
            members.all[part.signature.symbol.name].reads = members_read(part.expressions())
        problems += unseen_names(strategies, members.resolver.scope)
        problems += cycles(members.all, members.own)
        if manifest.role == "op":
            problems += unmet_needs(manifest, members.all)
            problems += [] if problems else link_problems(manifest)
        parts += share_passes(variants, members)
        every_body: list[Body] = [*parts, *variants]
        for body in every_body:
            tidy(body)

        unit = Unit(
            kernel=kernel,
            module=self._module(manifest),
            class_name=class_name,
            call_name=call_name,
            strategies=strategies,
            bases=bases,
            interface=members.interface,
            members=members.all,
            own_members=members.own,
            aliases=members.aliases,
            needs=members.needs,
            derives=members.derives,
            scratch=members.scratch,
            guards=guards,
            parts=parts,
            variants=variants,
            shaders=shaders,
            undefined_reads=members.resolver.scope.undefined_reads,
        )
        if manifest.role == "op":
            _drop_unread_members(unit)
        _name_variants(unit)
        return unit

    def _module(self, manifest: model.Manifest) -> str:
        folder = _FOLDERS.get(manifest.role) or Names(self.package_names).claim(
            snake_case(manifest.domain)
        )
        return f"{folder}.{Names().claim(snake_case(manifest.name))}"

    def _imports(self, manifest: model.Manifest) -> dict[str, Signature]:
        imported: dict[str, Signature] = {}
        for entry in manifest.imports:
            if messages := import_names(self.library(entry.library), entry.names, imported):
                raise SourceError(Problem(entry.place, message) for message in messages)
        return imported

    def _shaders(
        self,
        kernel: model.Kernel,
        template_scopes: list[tuple[TemplateUse, Scope]],
        classes: Names,
        problems: list[Problem],
    ) -> list[template_code.Shader]:
        if kernel.templates is None:
            for use, scope in template_scopes:
                _offer_local_values(use, scope)
            return []
        users: dict[str, list[tuple[TemplateUse, Scope]]] = defaultdict(list)
        for use, scope in template_scopes:
            users[use.name].append((use, scope))
        shaders = []
        for file, template in kernel.templates.items():
            if file not in users:
                continue
            name = pascal_case(PurePosixPath(file).name.partition(".wgsl")[0])
            shader = resolve_template(
                template,
                classes.claim(f"{name}Shader"),
                [scope for _, scope in users[file]],
                imports_of(template, self.library),
                problems,
            )
            shaders.append(shader)
            for use, scope in users[file]:
                found = ((symbol, scope.find(path)) for path, symbol in shader.fields.items())
                use.shader = shader
                use.values = {
                    symbol: scope.named.shorten(value) for symbol, value in found if value
                }
        return shaders


def _class_names(manifest: model.Manifest) -> tuple[str, str, Names]:
    """Of the op's class and of its `Call`, and all that a shader's class may not be named."""
    if manifest.role == "op":
        own = manifest.name[0].upper() + manifest.name[1:]
        class_name, call_name = Names(_OP_CLASSES).claim(own, f"{own}Op"), "Call"
    else:
        own = pascal_case(manifest.name)
        class_name, call_name = f"{own}Op", Names(_ALL_CLASSES).claim(own, f"{own}Call")
    return (
        class_name,
        call_name,
        Names([*_ALL_CLASSES, class_name, f"{class_name}Outputs", call_name]),
    )


def _offer_local_values(use: TemplateUse, scope: Scope) -> None:
    """Without the template, every value of the variant and the pass may be one that it reads."""
    names = Names()
    for name, value in scope.namespaces["derive",].items():
        if not (
            isinstance(value, Ref) and value.symbol.is_member and value.symbol.source_name == name
        ):
            use.values[Symbol(name, name=names.claim(snake_case(name)))] = value


def _results(unit: Unit) -> list[Expr]:
    """The expressions that are there for their own sake."""
    bodies: Iterable[Body] = (*unit.parts, *unit.variants)
    results = [*unit.guards, *(part for body in bodies for part in body.expressions())]
    results += [port.shape for port in unit.interface.outputs if port.shape]
    ports = (*unit.interface.inputs, *unit.interface.outputs)
    return results + [value for port in ports for _, value in port.methods.values()]


def _drop_unread_members(op: Unit) -> None:
    """A strategy's all stay, since they are there for others."""

    def is_wanted(derive: Derive) -> bool:
        return bool(op.members[derive.symbol.name].replaces) or checks_the_request(derive)

    pending = [*members_read(_results(op)), *(d.symbol.name for d in op.derives if is_wanted(d))]
    read = set()
    while pending:
        if (name := pending.pop()) in op.members and name not in read:
            read.add(name)
            pending += op.members[name].reads
    op.derives = [derive for derive in op.derives if derive.symbol.name in read]
    op.scratch = [scratch for scratch in op.scratch if scratch.symbol.name in read]


def _name_variants(unit: Unit) -> None:
    values = [*(derive.value for derive in unit.derives), *(item.shape for item in unit.scratch)]
    values += [need.default for need in unit.needs if need.default]
    functions = Names([*_FUNCTIONS, *BODY_NAMES, *functions_in([*_results(unit), *values])])
    for variant in unit.variants:
        name = snake_case("variant_" * variant.source.id[0].isdigit() + variant.source.id)
        variant.name = functions.claim(name, f"{name}_variant")
