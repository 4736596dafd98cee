"""What is known of a value before it exists. It decides which Python is safe to emit."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import reduce

_MAX_LIST_NESTING = 3


class Kind(Enum):
    NOTHING = auto()
    """No value, unless the type admits undefined or none."""
    BOOL = auto()
    NUMBER = auto()
    STRING = auto()
    LIST = auto()
    MAP = auto()
    RECORD = auto()
    PORT = auto()
    PORTS = auto()
    """A variadic port, or some of its tensors."""
    SCRATCH = auto()
    FEATURES = auto()
    DEVICE = auto()
    MACRO = auto()
    LOOP = auto()
    ANY = auto()


@dataclass(eq=False)
class Record:
    """A frozen group of values that a shader library declares."""

    name: str
    module: str
    members: "dict[str, tuple[str, Type]]" = field(default_factory=dict)
    """Each one's Python name and type."""


@dataclass(frozen=True)
class Type:
    kind: Kind
    element: "Type | None" = None
    """Of a list, or of a host input's values."""
    whole: bool = False
    """A Python int whenever it is finite."""
    finite: bool = False
    natural: bool = False
    """Never negative."""
    positive: bool = False
    """Never negative or zero."""
    record: Record | None = None
    undefined: bool = False
    null: bool = False

    @property
    def missing(self) -> bool:
        return self.undefined or self.null

    def is_always(self, kind: Kind) -> bool:
        return self.kind is kind and not self.missing

    def or_undefined(self, undefined: bool = True) -> "Type":
        return replace(self, undefined=self.undefined or undefined)


NOTHING = Type(Kind.NOTHING)
UNDEFINED = Type(Kind.NOTHING, undefined=True)
NULL = Type(Kind.NOTHING, null=True)
BOOL = Type(Kind.BOOL)
FLOAT = Type(Kind.NUMBER)
INT = Type(Kind.NUMBER, whole=True, finite=True)
SIZE = Type(Kind.NUMBER, whole=True, finite=True, natural=True)
POSITIVE = replace(SIZE, positive=True)
STRING = Type(Kind.STRING)
MAP = Type(Kind.MAP)
PORT = Type(Kind.PORT)
PORTS = Type(Kind.PORTS)
SCRATCH = Type(Kind.SCRATCH)
LOOP = Type(Kind.LOOP)
ANY = Type(Kind.ANY, undefined=True, null=True)


def list_of(element: Type) -> Type:
    nesting, inner = 1, element
    while inner.element is not None:
        nesting, inner = nesting + 1, inner.element
    # The cap lets the types of a recursive macro settle.
    return Type(Kind.LIST, element if nesting <= _MAX_LIST_NESTING else ANY)


SHAPE = list_of(SIZE)


def element_of(items: Type) -> Type:
    return ANY if items.element is None or items.element.kind is Kind.NOTHING else items.element


def join(*types: Type) -> Type:
    """The narrowest type that covers them all."""
    return reduce(_join, types, NOTHING)


def _join(left: Type, right: Type) -> Type:
    if left.kind is Kind.NOTHING or right.kind is Kind.NOTHING:
        joined = right if left.kind is Kind.NOTHING else left
    elif left.kind is not right.kind or left.record is not right.record:
        return ANY
    else:
        joined = Type(
            left.kind,
            left.element and right.element and _join(left.element, right.element),
            left.whole and right.whole,
            left.finite and right.finite,
            left.natural and right.natural,
            left.positive and right.positive,
            left.record,
        )
    undefined, null = left.undefined or right.undefined, left.null or right.null
    return replace(joined, undefined=undefined, null=null)
