"""Op calls over specs, built without running them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex

from ...graph.dataflow import Node, Scalar, Value, as_number
from ...graph.schedule import Schedule
from ...language.errors import ArgumentError
from ...planning.spec import TensorSpec
from ..recordings.recording import Recording

if TYPE_CHECKING:
    from ..op import DeviceLike, Op


class Graph:
    """Collects op calls, to compile them into one `Recording`. Build it from one thread at a time.

    Args:
        device: What to plan for, by default the default device. With a `DeviceInfo` the graph needs
            no GPU, and can be scheduled but not compiled.
        exact_sizes: Plan shaders for the exact sizes, as `record` does. Some run faster, but every
            new size then has to be compiled.
    """

    def __init__(self, device: DeviceLike = None, *, exact_sizes: bool = False) -> None:
        from .building import Builder  # Late, to keep importing the package quick.

        self._builder = Builder(device, exact_sizes)
        self._flow = self._builder.flow
        self._names: list[str] = []

    @property
    def nodes(self) -> Sequence[Node]:
        """Every call so far, those that a schedule would drop too."""
        return tuple(self._flow.nodes)

    def input(self, spec: TensorSpec, name: str | None = None) -> Value:
        """The next positional argument of a run. `name` is what errors call it."""
        if not isinstance(spec, TensorSpec):
            raise ArgumentError(f"spec must be a TensorSpec, got {type(spec).__name__}")
        self._names.append(name or f"input {len(self._names)} of the graph")
        return Value(self._flow, self._flow.add_input(spec))

    def scalar(self, name: str, default: float) -> Scalar:
        """A keyword argument of a run, to pass to calls as an op's scalar argument."""
        if not isinstance(name, str) or name in self._flow.scalars:
            raise ArgumentError(f"name must be a string that no other scalar has, got {name!r}")
        self._flow.scalars[name] = scalar = Scalar(name, as_number(name, default))
        return scalar

    def constant(self, data: object) -> Value:
        """A tensor, by reference, or a copy of host data. Updates in place last from run to run."""
        return self._builder.value(data, "data")

    def empty(self, shape: Iterable[SupportsIndex], dtype: object = "float32") -> Value:
        """Zeros, afresh on each run."""
        return self._builder.zeros(TensorSpec(shape, dtype))

    def copy(self, value: object) -> Value:
        """What `value` holds at this point, safe from later updates."""
        return self._builder.copy(self._builder.value(value, "value"))

    def call(self, op: Op, /, *inputs: object, **keywords: object) -> Any:
        """Plans `op(*inputs, **keywords)`, or `op.run(...)` if `outputs` is given.

        It returns what that would, with values for tensors. Tensors and host data among the
        arguments become constants.
        """
        stand_in = self._builder.stand_in(op)
        return (stand_in.run if "outputs" in keywords else stand_in)(*inputs, **keywords)

    def schedule(self, outputs: object = None) -> Schedule:
        """What `compile` would run, and in how much memory. It touches no GPU."""
        from .compiling import schedule

        return schedule(self._builder, outputs)[0]

    def compile(self, outputs: object = None) -> Recording[Any]:
        """Compiles the calls that lead to `outputs` or that update an input or a constant.

        `outputs` has values in any nesting of tuples, lists, dicts and dataclasses, and each run
        returns tensors nested alike.
        """
        from .compiling import compile_graph

        return compile_graph(self._builder, outputs, self._names)
