"""Calls an op of a generated package as a case says."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

from ..runtime.planning.variadic import grouped, itemized, port_name
from . import data
from .case import Case, CaseTensor


class Caller:
    """The case's op, constructed. `settings` may override its `tunables` or force a `variant`."""

    def __init__(
        self,
        package: ModuleType,
        op_id: str,
        case: Case,
        tunables: Mapping[str, Any] | None = None,
        variant: str | None = None,
    ) -> None:
        self.package = package
        self.case = case
        self.op = package.load(op_id)(
            **case.attributes, tunables={**case.tunables, **(tunables or {})}, variant=variant
        )
        self._outputs = [
            port.name
            for port in self.op.definition.outputs
            if port.optional and port.name in map(port_name, case.outputs)
        ]
        stated = {
            name: self._spec(tensor) for name, tensor in case.outputs.items() if tensor.stated
        }
        self._arguments = {**case.args, **({"out": grouped(stated)} if stated else {})}
        self._has_lists = any(port.variadic for port in self.op.definition.inputs)
        self._host = {
            port.name: _host_data(case.inputs[port.name])
            for port in self.op.definition.inputs
            if port.host and port.name in case.inputs
        }

    @property
    def has_tensors(self) -> bool:
        return len(self.case.inputs) > len(self._host)

    def plan(self, device_info: object) -> Any:
        specs = {name: self._spec(tensor) for name, tensor in self.case.inputs.items()}
        inputs = self._given(specs)
        return self.op.plan(**inputs, outputs=self._outputs, device=device_info, **self._arguments)

    def __call__(self, inputs: Mapping[str, Any]) -> object:
        return self.ready(inputs)()

    def ready(self, inputs: Mapping[str, Any]) -> Callable[[], object]:
        """The plainest call that gives the case's outputs, for timing."""
        arguments = {**self._given(inputs), **self._arguments}
        if self._outputs:
            return partial(self.op.run, **arguments, outputs=self._outputs)
        return partial(self.op, **arguments)

    def results(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs that are present, by name."""
        result = self.op.run(**self._given(inputs), outputs=self._outputs, **self._arguments)
        tensors: dict[str, Any] = {}
        for port in self.op.definition.outputs:
            if (value := getattr(result, port.name)) is not None:
                tensors |= itemized(port.name, value) if port.variadic else {port.name: value}
        return tensors

    def _given(self, inputs: Mapping[str, Any]) -> Mapping[str, Any]:
        """As the op takes them."""
        inputs = grouped(inputs) if self._has_lists else inputs
        return {**inputs, **self._host} if self._host else inputs

    def _spec(self, tensor: CaseTensor) -> object:
        return self.package.TensorSpec(tensor.shape, tensor.dtype)


@contextmanager
def as_default(package: ModuleType, device: Any) -> Iterator[None]:
    """A call without a tensor, such as Range's, runs on the default device."""
    usual = package.default_device()
    package.set_default_device(device)
    try:
        yield
    finally:
        package.set_default_device(usual)


def _host_data(tensor: CaseTensor) -> object:
    """Sizes and axes as a list, which is how callers write them and is the quickest to look up."""
    values = data.values(tensor)
    return (
        values.tolist() if tensor.dtype == "int64" and values.ndim == 1 and values.size else values
    )


def with_outputs(case: Case, plan: Any) -> Case:
    """The case with every output that `plan` has."""
    outputs = {}
    for name, port in plan.outputs.items():
        listed = case.outputs.get(name, CaseTensor(port.shape, port.spec.dtype))
        outputs[name] = replace(listed, shape=port.shape)
    return replace(case, outputs=outputs)


def work_of(plan: Any) -> tuple[object, ...]:
    """Equal for two plans of one request that have the GPU do the same."""
    return tuple(
        (step.wgsl, step.dispatch, *(getattr(binding, "data", None) for binding in step.bindings))
        for step in plan.passes
        if step.runs
    )
