"""What the names in a manifest's expressions mean at each level."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass

from ..problems import Problem
from ..runtime.language import helpers, values
from ..runtime.language.device_info import AdapterInfo, Limits, camel_case
from ..runtime.planning.plan import FOLD_WIDTH
from ..syntax import types
from ..syntax.nodes import Apply, Attribute, Expr, MapOf, Ref, Symbol
from ..syntax.types import Kind, Type
from .constants import TRUE, literal
from .facts import Facts
from .functions import EXTRA_HELPERS, HELPERS
from .resolved import Interface, Member, Port
from .resolver import DEVICE_NAMESPACES, NAMESPACES, Path
from .reuse import NamedValues

RESERVED_NAMES = frozenset(
    {*NAMESPACES, *(HELPERS.keys() - EXTRA_HELPERS.keys()), "device", "DISPATCH_FOLD_WIDTH"}
    | {"true", "false", "none", "True", "False", "None"}
    | {"env", "constants", "source", "range", "loop", "namespace", "dict"}
)
_ADAPTER_TYPES = {
    "vendor": types.STRING,
    "architecture": types.STRING,
    "backend": types.STRING,
    "is_fallback_adapter": types.BOOL,
    "subgroup_min_size": types.SIZE.or_undefined(),
    "subgroup_max_size": types.SIZE.or_undefined(),
    "subgroup_matrix_configs": types.ANY,
}


def ref(symbol: Symbol) -> Expr:
    return Ref(symbol, type=symbol.type)


def _op_namespaces(interface: Interface) -> dict[Path, dict[str, Expr]]:
    ports = interface.ports

    def of_ports(fact: str, value: Type) -> dict[str, Expr]:
        return {key: of_port(port, fact, value) for key, port in ports.items()}

    def of_port(port: Port, fact: str, value: Type) -> Expr:
        if port.source.variadic and fact != "dtype":
            fact, value = f"{fact}s", types.list_of(value)
        return Attribute(ref(port.symbol), fact, type=value.or_undefined(port.source.optional))

    logical = ref(Symbol("logicalDtypes", is_member=True, name="logical_dtypes"))
    device = ref(DEVICE)
    limits = Attribute(device, "limits")
    adapter = Attribute(device, "adapter_info")
    return {
        ("shapes",): of_ports("shape", types.SHAPE),
        ("ranks",): of_ports("rank", types.SIZE),
        ("tensorDtypes",): of_ports("dtype", types.STRING),
        ("hostValues",): {
            key: Attribute(
                ref(port.symbol),
                "values",
                type=types.list_of(element).or_undefined(port.source.optional),
            )
            for key, port in ports.items()
            if (element := port.symbol.type.element)
        },
        ("present",): {
            key: Attribute(ref(port.symbol), "present", type=types.BOOL)
            if port.source.optional
            else TRUE
            for key, port in ports.items()
        },
        ("dtypes",): {name: ref(symbol) for name, symbol in interface.type_variables.items()},
        ("logicalDtypes",): {
            name: Attribute(logical, name, type=symbol.type)
            for name, symbol in interface.type_variables.items()
        },
        ("attrs",): {p.source.key: ref(p.symbol) for p in interface.attributes},
        ("args",): {p.source.key: ref(p.symbol) for p in interface.args},
        ("device",): {
            "features": Attribute(device, "features", type=Type(Kind.FEATURES)),
            "wgslLanguageFeatures": Attribute(
                device, "wgsl_language_features", type=Type(Kind.FEATURES)
            ),
            "exactSizes": Attribute(device, "exact_sizes", type=types.BOOL),
            "limits": Apply(helpers.reported, (limits,), type=types.MAP),
            "adapterInfo": Apply(helpers.reported, (adapter,), type=types.MAP),
        },
        ("device", "limits"): {
            camel_case(limit.name): Attribute(limits, limit.name, type=types.SIZE)
            for limit in dataclasses.fields(Limits)
        },
        ("device", "adapterInfo"): {
            camel_case(fact.name): Attribute(adapter, fact.name, type=_ADAPTER_TYPES[fact.name])
            for fact in dataclasses.fields(AdapterInfo)
        },
    }


DEVICE = Symbol("device", Type(Kind.DEVICE), is_member=True, name="device")


@dataclass
class Scope:
    namespaces: dict[Path, dict[str, Expr]]
    """`derive` holds the bare names too."""
    named: NamedValues
    facts: Facts
    undefined_reads: dict[Path, Problem] = dataclasses.field(default_factory=dict)
    """One for all scopes of a file: what is wrong if a manifest that uses it has that name."""
    has_type_variables: bool = False
    """From a pass's derives on, `T` means `dtypes.T`."""

    @classmethod
    def of_op(cls, interface: Interface, inherited: Collection[Member]) -> "Scope":
        own_tunables = (p for p in interface.tunables if p.source.default is not None)
        tunables = {m.key: ref(m.symbol) for m in inherited if m.what == "tunable"}
        tunables |= {p.source.key: ref(p.symbol) for p in own_tunables}
        own: dict[Path, dict[str, Expr]] = {
            ("tunables",): tunables,
            ("repeat",): {},
            ("derive",): {m.key: ref(m.symbol) for m in inherited if m.what == "value"},
        }
        named = NamedValues()
        return cls(_op_namespaces(interface) | own, named, Facts(named.numbering))

    def nested(self) -> "Scope":
        changing = {path: dict(self.namespaces[path]) for path in _CHANGING}
        return dataclasses.replace(
            self, namespaces=self.namespaces | changing, named=self.named.copy()
        )

    def define(self, namespace: str, name: str, value: Expr) -> None:
        self.namespaces[namespace,][name] = value

    def bare_names(self) -> dict[str, Expr]:
        variables = self.namespaces["dtypes",] if self.has_type_variables else {}
        fixed = {"DISPATCH_FOLD_WIDTH": literal(FOLD_WIDTH), "device": ref(DEVICE)}
        return fixed | variables | self.namespaces["derive",]

    def choices(self, path: Path) -> dict[str, Expr]:
        """What may stand where the last part of `path` does."""
        return self.namespaces[path[:-1]] if path[:-1] else self.bare_names()

    def find(self, path: Path) -> Expr | None:
        if path in self.namespaces and path not in (("device",), *DEVICE_NAMESPACES):
            members = self.namespaces[path]
            whole = MapOf(tuple(members), tuple(members.values()), type=types.MAP)
            return Apply(values.defined_only, (whole,), type=types.MAP)
        return self.choices(path).get(path[-1])


def undeclared(path: Path) -> str:
    name = ".".join(path)
    return f"{name} is undefined here, though a user of this file has it: declare it or need it"


_CHANGING: tuple[Path, ...] = (("tunables",), ("repeat",), ("derive",))
