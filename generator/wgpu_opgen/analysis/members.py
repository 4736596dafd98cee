"""Resolves the members of a `Call` class: ports, needs, named values and parts' signatures."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from .. import model
from ..problems import Place, Problem, fatal
from ..syntax import types
from ..syntax.nodes import Expr, Invoke, ListOf, Ref, Symbol, symbols_in, walk
from .arithmetic import as_number
from .constants import is_constant, list_of
from .declarations import Signature
from .inheritance import clash
from .interface import CALL_NAMES, resolve_interface
from .locals import BODY_NAMES
from .manifest_resolver import ManifestResolver
from .naming import Names, snake_case
from .resolved import Derive, Interface, Member, Need, Port, Scratch
from .runtime_names import RUNTIME_NAMES
from .scope import RESERVED_NAMES, Scope, ref
from .variants import resolve_scratch


def members_read(expressions: Iterable[Expr]) -> set[str]:
    parts = [part for expression in expressions for part in walk(expression)]
    symbols = [part.symbol for part in parts if isinstance(part, Ref)]
    symbols += [part.macro for part in parts if isinstance(part, Invoke)]
    return {symbol.name for symbol in symbols if symbol.is_member}


class Members:
    def __init__(
        self,
        manifest: model.Manifest,
        inherited: Mapping[str, Member],
        imported: Mapping[str, Signature],
        family: Interface | None,
        problems: list[Problem],
    ) -> None:
        self._manifest = manifest
        self._problems = problems
        self.all = dict(inherited)
        """By Python name."""
        self.own: list[Member] = []
        self._names = Names(CALL_NAMES)
        self.interface = resolve_interface(manifest, self._names, inherited, problems)
        scope = Scope.of_op(self.interface, inherited.values())
        self.resolver = ManifestResolver(scope, imported, manifest.place, problems)

        self.aliases = self._alias_ports()
        self._add_interface()
        needs = [(source, self._need(source)) for source in manifest.needs]
        self.derives = self._derives()
        self.needs = [self._with_default(*pair) for pair in needs]
        if family:
            self.interface.inputs, self.interface.outputs = family.inputs, family.outputs
        else:
            self._resolve_ports()
        self.scratch = [self._scratch(source) for source in manifest.intermediates]
        for part in manifest.parts:
            self._declare_part(part)

    def of_kind(self, what: str) -> dict[str, Member]:
        """By their keys in the sources."""
        return {member.key: member for member in self.all.values() if member.what == what}

    def add_shared_pass(self, method: Symbol, names: Iterable[str]) -> None:
        """A strategy's has the strategy's name, since it shares a class with others unknown."""
        manifest = self._manifest
        own = snake_case(manifest.name)
        prefix = {"op": "", "strategy": f"{own}_", "family": f"{own}_family_"}[manifest.role]
        method.name = self._names.claim(*(prefix + name.removeprefix(prefix) for name in names))
        self._add(Member("method", method.name, method, manifest.place))

    def _report(self, place: Place, message: str) -> None:
        self._problems.append(Problem(place, message))

    def _add(self, member: Member) -> Member:
        """Others see the name and type of a value, but not what it stands for."""
        member.symbol = (
            replace(member.symbol, value=None) if member.what == "value" else member.symbol
        )
        self.all[member.symbol.name] = member
        self.own.append(member)
        return member

    def _claim(self, key: str, suffix: str) -> str:
        return self._names.claim(snake_case(key), f"{snake_case(key)}_{suffix}")

    def _alias_ports(self) -> list[Derive]:
        """Gives a strategy's port its value, where the port here has another name."""
        aliases = []
        for key, earlier in self.of_kind("alias").items():
            if key in self._manifest.aliases:
                place = self._manifest.place.key("portAliases").key(key)
                self._report(place, f"{earlier.place.file} has given {key} a port already")
        for needed in self.of_kind("port").values():
            port = self.interface.ports.get(self._manifest.aliases.get(needed.key, needed.key))
            if port and port.symbol.name != needed.symbol.name:
                self._refuse_rival_port(needed)
                place, reads = self._manifest.place, {port.symbol.name}
                self._add(Member("alias", needed.key, needed.symbol, place, reads, replaces=needed))
                aliases.append(Derive(needed.symbol, ref(port.symbol)))
        return aliases

    def _refuse_rival_port(self, needed: Member) -> None:
        """The alias takes the Python name of the strategy's port, so no other port may have it."""
        for rival in self.interface.ports.values():
            if rival.symbol.name == needed.symbol.name:
                advice = "change its `onnx` name" if rival.source.onnx else "give it another key"
                taken = f"{needed.place.file} already has the port {needed.key}"
                message = f"{taken}, and both would be {needed.symbol.name} in Python: {advice}"
                raise fatal(rival.source.place, message)

    def _add_interface(self) -> None:
        interface, place = self.interface, self._manifest.place
        members = [Member("port", k, p.symbol, p.source.place) for k, p in interface.ports.items()]
        members += [
            Member("type variable", k, s, place) for k, s in interface.type_variables.items()
        ]
        for what, parameters in (
            ("attribute", interface.attributes),
            ("argument", interface.args),
            ("tunable", interface.tunables),
        ):
            members += [
                Member(what, p.source.key, p.symbol, p.source.place, parameter=p)
                for p in parameters
            ]
        for member in members:
            earlier = self.all.get(member.symbol.name)
            if earlier is None or member.what == earlier.what == "tunable":
                self._add(replace(member, replaces=earlier))
            elif earlier.what != member.what:
                self._problems.append(clash(earlier, member))
            elif member.what == "type variable" and member.symbol.type.undefined:
                self._report(
                    place, f"{earlier.place.file} needs a required port of dtype {member.key}"
                )

    def _need(self, source: model.Declaration) -> Member:
        if source.name in RESERVED_NAMES or self.resolver.scope.find((source.name,)):
            self._report(source.place, f"the name {source.name!r} is taken")
        declared = self.resolver.type_of(source.type, source.place)
        symbol = Symbol(source.name, declared, True, name=self._claim(source.name, "value"))
        self.resolver.scope.define("derive", source.name, ref(symbol))
        need = Need(symbol, source.description, is_required=source.default is None)
        return self._add(Member("value", source.name, symbol, source.place, need=need))

    def _with_default(self, source: model.Declaration, member: Member) -> Need:
        assert member.need
        if source.default:
            value = self.resolver.typed(
                source.default, member.symbol.type, source.place, source.name
            )
            member.need.default = self.resolver.scope.named.shorten(value)
            member.reads = members_read([member.need.default])
        return member.need

    def _derives(self) -> list[Derive]:
        resolver = self.resolver
        earlier = self.of_kind("value")
        defined: list[tuple[Derive, Member]] = []
        for source in resolver.upcoming(self._manifest.derives):
            needed = earlier.get(source.name)
            member = Member(
                "value", source.name, Symbol(source.name), source.place, replaces=needed
            )
            if needed and (not needed.need or needed in self.own):
                self._problems.append(clash(needed, member))
                continue
            value, declared = resolver.value_of(source, needed.symbol.type if needed else None)
            only_renames = isinstance(value, Ref) and value.symbol.source_name == source.name
            if only_renames and not needed and self._manifest.role == "op":
                resolver.scope.define("derive", source.name, value)
                continue
            symbol = resolver.define(source.name, value, declared)
            symbol.is_member = True
            symbol.name = needed.symbol.name if needed else self._claim(source.name, "value")
            member.symbol = symbol
            defined.append((Derive(symbol, value, source.description), self._add(member)))
        for derive, member in defined:
            # Named values are computed on demand, so one may use a name that is given after it.
            derive.value = resolver.scope.named.shorten(derive.value, defining=derive.symbol)
            member.reads = members_read([derive.value])
        return [derive for derive, _ in defined]

    def _resolve_ports(self) -> None:
        resolver = self.resolver
        inputs = {port.source.key for port in self.interface.inputs}
        for port in (*self.interface.inputs, *self.interface.outputs):
            source = port.source
            # Only an output's shape has an effect, but a slip in the others is still reported.
            _, shape = (part and resolver.expression(part) for part in (source.rank, source.shape))
            if shape and source.key not in inputs:
                port.shape = shape
                self._add(
                    Member("port", source.key, port.symbol, source.place, members_read([shape]))
                )
            if isinstance(source.range, ListOf):
                bounds = (as_number(resolver.expression(bound)) for bound in source.range.items)
                self._port_method(port, "range", list_of(*bounds))
            axis = source.counted and source.counted.axis
            for keyword, written, declared in (
                ("dtype_code", source.dtype_code, types.INT),
                ("counted_axis", axis, types.INT),
                ("range_exempt", source.range_exempt, types.INT),
                ("indexes", source.indexes, types.SHAPE),
            ):
                if written:
                    value = resolver.typed(written, declared, source.place, keyword)
                    self._port_method(port, keyword, resolver.scope.named.shorten(value))

    def _port_method(self, port: Port, keyword: str, value: Expr) -> None:
        method = Symbol(port.source.key, name=self._names.claim(f"{port.symbol.name}_{keyword}"))
        self._add(Member(keyword, port.source.key, method, port.source.place))
        port.methods[keyword] = method, value

    def _scratch(self, source: model.Intermediate) -> Scratch:
        scratch = resolve_scratch(self.resolver, source)
        scratch.symbol.is_member, scratch.symbol.name = True, self._claim(source.id, "scratch")
        member = Member("intermediate", source.id, scratch.symbol, source.place)
        member.reads = members_read([scratch.shape])
        if earlier := self.of_kind("intermediate").get(source.id):
            self._problems.append(clash(earlier, member))
        self._add(member)
        return scratch

    def _declare_part(self, source: model.Part) -> None:
        earlier = self.of_kind("part").get(source.name)
        if earlier and earlier.signature:
            symbol, signature = earlier.symbol, earlier.signature
        else:
            symbol = Symbol(source.name, is_member=True, name=self._claim(source.name, source.kind))
            signature = self._signature(symbol, source)
        member = Member("part", source.name, symbol, source.place, replaces=earlier)
        member.signature = signature
        if source.is_need:
            member.need = Need(symbol, source.description, is_required=not source.optional)
        if earlier and (not earlier.need or earlier in self.own or source.is_need):
            self._problems.append(clash(earlier, member))
        elif earlier:
            needed = next(
                p for m in self._manifest.lineage[1:] for p in m.parts if p.name == source.name
            )
            if source.kind != needed.kind or source.parameters:
                message = f"{earlier.place.file} needs {needed.kind} here, and gives the parameters"
                self._report(source.place, message)
        self._add(member)

    def _signature(self, symbol: Symbol, source: model.Part) -> Signature:
        resolver = self.resolver
        signature = Signature(symbol, types.ANY, by_keyword=True)
        imported = (other.symbol.name for other in resolver.imported.values())
        names = Names([*BODY_NAMES, *RUNTIME_NAMES, *imported])
        for parameter in source.parameters:
            key, place = parameter.name, parameter.place
            if key in RESERVED_NAMES:
                self._report(place, f"the name {key!r} is reserved")
            declared = resolver.type_of(parameter.type, place)
            name = names.claim(snake_case(key), f"{snake_case(key)}_value")
            signature.parameters[key] = Symbol(key, declared, name=name)
            if parameter.default:
                signature.defaults[key] = resolver.typed(parameter.default, declared, place, key)
                if not is_constant(signature.defaults[key]) or any(
                    symbols_in(signature.defaults[key])
                ):
                    self._report(place, "a parameter's default must be written out")
        return signature
