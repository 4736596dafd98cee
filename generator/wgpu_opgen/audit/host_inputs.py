"""A probe holds a host input's values among its attributes, so the search turns them alike."""

from collections.abc import Mapping
from typing import Any

from ..cases import data
from ..cases.case import CaseTensor
from ..runtime.language.dtypes import BOUNDS
from ..runtime.language.errors import ArgumentError
from ..runtime.planning.definition import Definition, Input, Parameter
from ..runtime.planning.parameters import checked
from ..runtime.planning.spec import TensorSpec


def as_parameter(definition: Definition, port: Input, rank: int | None) -> Parameter:
    """A number if the manifest states rank 0, and else a list."""
    is_whole = all(dtype in BOUNDS for dtype in definition.allowed_dtypes(port))
    kind = ("int" if is_whole else "float") + "s" * (rank != 0)
    return Parameter(port.name, kind, required=not port.optional)


def from_case(parameter: Parameter, tensor: CaseTensor) -> Any:
    flat = data.values(tensor).reshape(-1).tolist()
    return tuple(flat) if parameter.kind.endswith("s") or len(flat) != 1 else flat[0]


def as_input(
    definition: Definition, parameter: Parameter, value: Any, others: Mapping[str, TensorSpec]
) -> tuple[TensorSpec, tuple[float, ...]]:
    """Its spec and values. The dtype is that of `others` of its type, or else the widest."""
    port, value = definition.input(parameter.name), checked(parameter, value)
    alike = (s.dtype for name, s in others.items() if definition.input(name).dtype == port.dtype)
    allowed = definition.allowed_dtypes(port)
    dtype = next(alike, next((d for d in ("float32", "int64") if d in allowed), allowed[0]))
    values = value if isinstance(value, tuple) else (value,)
    if dtype in BOUNDS:
        low, high = BOUNDS[dtype]
        if not all(low <= item < high and item % 1 == 0 for item in values):
            raise ArgumentError(f"{port.name} must hold {dtype} values")
        values = tuple(map(int, values))
    return TensorSpec([len(values)] if isinstance(value, tuple) else [], dtype), values
