"""The result of selection: the passes to run. Plain data, made without a GPU."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, cast

from ..language.errors import PlanError
from ..language.helpers import ceil_div, max, min
from ..language.values import integer
from .bindings import Binding, Storage, declarations
from .buffers import Port, Scratch
from .shader import Shader

Grid = tuple[int, int, int]

FOLD_WIDTH = 65535
MAX_PASSES = 131072


def grid(x: float, y: float = 1, z: float = 1) -> Grid:
    """Workgroup counts. Planning checks that they are whole once a variant is chosen."""
    return cast(Grid, (x, y, z))


def folded_grid(workgroups: float) -> Grid:
    """Lays `workgroups` out in rows of at most 65535. The shader skips the excess."""
    return grid(min(workgroups, FOLD_WIDTH), ceil_div(workgroups, FOLD_WIDTH))


def balanced_grid(workgroups: float) -> Grid:
    """As `folded_grid`, but with rows so short that the excess is less than one for each."""
    rows = ceil_div(workgroups, FOLD_WIDTH)
    return grid(ceil_div(workgroups, max(1, rows)), rows)


class _ThreadGrid(tuple[int, int, int]):
    per_workgroup: tuple[float, ...]


def thread_grid(threads: float, *per_workgroup: float) -> Grid:
    """A `folded_grid` for `threads`, of which a workgroup takes the product of `per_workgroup`."""
    return _noting(folded_grid(ceil_div(threads, math.prod(per_workgroup))), per_workgroup)


def balanced_thread_grid(threads: float, *per_workgroup: float) -> Grid:
    """As `thread_grid`, but a `balanced_grid`."""
    return _noting(balanced_grid(ceil_div(threads, math.prod(per_workgroup))), per_workgroup)


def _noting(counts: Grid, per_workgroup: tuple[float, ...]) -> Grid:
    noted = _ThreadGrid(counts)
    noted.per_workgroup = per_workgroup
    return noted


def repeat(count: float) -> range:
    """The indices of a repeat group."""
    return range(integer("a repeat count", count, 0, FOLD_WIDTH))


class PassList(list["Pass"]):
    """The passes of a variant in which some repeat or are conditional."""

    def append(self, step: "Pass") -> None:
        if len(self) == MAX_PASSES:
            raise PlanError(f"a plan may have at most {MAX_PASSES} passes")
        super().append(step)

    def extend(self, steps: Iterable["Pass"]) -> None:
        for step in steps:
            self.append(step)


class Pass:
    """One dispatch of one shader. Binding i is `@group(0) @binding(i)`."""

    def __init__(
        self,
        name: str,
        *,
        shader: Shader,
        bindings: Iterable[Binding | None],
        dispatch: Grid,
        submit_after: bool = False,
        view_alias: Iterable[tuple[str, str]] = (),
    ) -> None:
        self.name = name
        self.shader = shader
        self.bindings = tuple(binding for binding in bindings if binding is not None)
        self.dispatch = dispatch[:]
        self.per_workgroup = dispatch.per_workgroup if isinstance(dispatch, _ThreadGrid) else ()
        """The factors of the workgroup size that the grid counts on, if it was told one."""
        self.submit_after = submit_after
        self.view_alias = tuple(view_alias)
        """Pairs of binding names. The pass is skipped if each pair is the same memory."""

    @cached_property
    def wgsl(self) -> str:
        """The shader's text, as wgpu compiles it. The entry point is `main`."""
        return self.shader.wgsl(declarations(self.bindings))

    @property
    def binding_types(self) -> tuple[str, ...]:
        """As WebGPU names them."""
        return tuple([binding.type for binding in self.bindings])

    @cached_property
    def code_key(self) -> tuple[object, ...]:
        """Equal only for passes with the same `wgsl`, and found without rendering it."""
        return type(self.shader), str(self.shader), *[b.signature for b in self.bindings]

    @property
    def runs(self) -> bool:
        return all(self.dispatch)

    def __repr__(self) -> str:
        return f"Pass({self.name!r}, dispatch={self.dispatch})"


Passes = Sequence[Pass]


class ValueCheck(NamedTuple):
    """Every element of the input, or one of each tuple, must lie in the half-open range."""

    input: str
    low: int
    high: int
    meaning: str = ""
    """Whose range it is, where it is not the port's own."""
    position: int = 0
    tuple_size: int = 1
    exempt: int | None = None
    """A value outside the range that passes."""

    @property
    def subject(self) -> str:
        """What errors call the elements."""
        return self.input if self.tuple_size == 1 else f"{self.input}[..., {self.position}]"

    def __str__(self) -> str:
        besides = "" if self.exempt is None else f", or {self.exempt}"
        allowed = f"from {self.low} to {self.high - 1}{besides}"
        return f"{self.subject} is checked on the GPU to be {allowed}"


class Count(NamedTuple):
    """Where the passes leave the size of one axis of an output."""

    axis: int
    scratch: str
    at: int


class Plan:
    """How one request runs."""

    remake: Callable[[], "Plan"]
    """Plans its request again, which is how an error finds its line in a template."""

    def __init__(self, variant: str, *passes: Pass) -> None:
        self.variant = variant
        self.passes = passes
        self.inputs: Mapping[str, Port] = {}
        """The inputs that are present on the GPU."""
        self.outputs: Mapping[str, Port] = {}
        """The outputs that are present."""
        self.ranges: Mapping[str, tuple[float, float]] = {}
        """For integer inputs that index something: each element must be in [low, high)."""
        self.checks: Sequence[ValueCheck] = ()
        """What the GPU verifies before the passes. A failure raises at the next read."""
        self.views: Mapping[str, str] = {}
        """The outputs that are an input's memory, each with that input."""
        self.counts: Mapping[str, Count] = {}
        """The outputs whose size depends on values. `outputs` has the largest that they can be."""

    @property
    def scratch(self) -> tuple[Scratch, ...]:
        """The intermediates that some running pass binds."""
        bindings = (binding for step in self.passes if step.runs for binding in step.bindings)
        sources = (binding.source for binding in bindings if isinstance(binding, Storage))
        return tuple(dict.fromkeys(source for source in sources if isinstance(source, Scratch)))

    def __repr__(self) -> str:
        return f"Plan({', '.join(map(repr, (self.variant, *self.passes)))})"
