"""One request to an op, as test.json or bench.json states it. Names are the Python ones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..runtime.language.dtypes import DTYPES


@dataclass(frozen=True)
class Tolerance:
    """A result may be off by `absolute + relative * |expected|`."""

    absolute: float = 0.0
    relative: float = 0.0


TOLERANCES = {"float32": Tolerance(2e-5, 1e-4), "float16": Tolerance(2e-3, 2e-3)}
"""What holds where a case states none. Other dtypes must be exact."""


@dataclass(frozen=True)
class CaseTensor:
    shape: tuple[int, ...]
    dtype: str
    data: Mapping[str, Any] | None = None
    """A recipe for `data.values`. An output without one has no expected values."""
    tolerance: Tolerance = Tolerance()
    stated: bool = False
    """Whether this is an output whose shape or dtype the caller has to give."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return DTYPES[self.dtype].nbytes(self.size)


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    inputs: Mapping[str, CaseTensor]
    outputs: Mapping[str, CaseTensor] = field(default_factory=dict)
    """Listing an optional output requests it."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    args: Mapping[str, Any] = field(default_factory=dict)
    tunables: Mapping[str, Any] = field(default_factory=dict)
    variant: str | None = None
    """The variant that the case must select."""
    features: tuple[str, ...] = ()
    """What the device must have."""
    skip: str | None = None
    """Why the case cannot be used."""
    is_unreadable: bool = False
    """Whether that is a fault in the case, and not its author's wish."""
    target: str | None = None
    """Which speed target applies."""
    stated_bytes: int | None = None
    """The bytes that a call must move, where that is not the size of its inputs and outputs."""
    chosen_dtype: str | None = None
    """The one of a benchmark's `dtypes` that this case has."""

    @property
    def tensors(self) -> list[CaseTensor]:
        return [*self.inputs.values(), *self.outputs.values()]

    @property
    def moved_bytes(self) -> int:
        """Each input read once, and each output written once."""
        return self.stated_bytes or sum(tensor.nbytes for tensor in self.tensors)

    @property
    def dtype(self) -> str:
        """By which cases are filtered and reported: the chosen one, or the largest tensor's."""
        ranked = sorted(self.tensors, key=lambda t: (t.dtype not in TOLERANCES, -t.size))
        return self.chosen_dtype or (ranked[0].dtype if ranked else "float32")
