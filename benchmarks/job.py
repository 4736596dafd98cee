"""One line of the results: a case, and the settings that our op is given for it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import wgpu_ops as ops
from reference.nodes import Node
from wgpu_opgen.cases import data
from wgpu_opgen.cases.calling import Caller, with_outputs
from wgpu_opgen.cases.case import Case
from wgpu_opgen.cases.shrinking import shrunk, unlimited
from wgpu_opgen.runtime.planning.variadic import items_among

Figures = dict[str, Any]


@dataclass(frozen=True)
class Job:
    op_id: str
    case: Case
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Tunables, and perhaps "variant". Peers run only where there are none."""
    onnx_names: Mapping[str, str] = field(default_factory=dict)
    """Each attribute's, by its Python name."""

    @property
    def op_name(self) -> str:
        return self.op_id.rpartition(".")[2]

    @property
    def label(self) -> str:
        """The op's name, or its id if ai.onnx has an op of that name too."""
        namesake = f"ai.onnx.{self.op_name}"
        return self.op_id if namesake in ops.OPS and namesake != self.op_id else self.op_name

    @property
    def title(self) -> str:
        return f"{self.label} {self.case.name} {self.case.dtype}"

    @property
    def definition(self) -> Any:
        return ops.load(self.op_id).definition

    @property
    def key(self) -> str:
        return f"{self.op_id} {self.case.name} {self.case.dtype} {self.settings}"

    @property
    def inputs_by_position(self) -> list[str]:
        return _by_position(self.definition.inputs, self.case.inputs)

    @property
    def outputs_by_position(self) -> list[str]:
        return _by_position(self.definition.outputs, self.case.outputs)

    def node(self, also: Collection[str] = ()) -> Node:
        """The case with its data on the host. `also` names further outputs to ask for."""
        tensors = map(self.case.inputs.get, self.inputs_by_position)
        inputs = [
            None if t is None else data.repeated(t).astype(t.dtype, copy=False) for t in tensors
        ]
        kinds = {attribute.name: attribute.kind for attribute in self.definition.attributes}
        attributes = {
            self.onnx_names[name]: np.float32(value).tolist() if "float" in kinds[name] else value
            for name, value in self.case.attributes.items()
        }
        outputs = _by_position(self.definition.outputs, [*self.case.outputs, *also])
        # A formula takes scalar arguments as it does attributes.
        attributes |= self.case.args
        return Node(self.op_id, inputs, attributes, tuple(map(bool, outputs)))

    def plan(self, device: ops.DeviceInfo) -> Any:
        """None if the op refuses the job, which is then reported when it runs."""
        try:
            return self.caller().plan(device)
        except ops.Error:
            return None

    def sized(self, max_bytes: int | None, device: ops.DeviceInfo) -> "Job":
        """With all the outputs that it gives, and shrunk if `max_bytes` is given."""

        def completed(case: Case) -> Case | None:
            plan = replace(self, case=case).plan(unlimited(device))
            return with_outputs(case, plan) if plan else None

        case = completed(self.case) or self.case
        if max_bytes is not None:
            case = shrunk(case, max_bytes, lambda smaller: completed(smaller) is not None)
        return replace(self, case=completed(case) or case)

    def caller(self) -> Caller:
        tunables = dict(self.settings)
        variant = tunables.pop("variant", None)
        return Caller(ops, self.op_id, self.case, tunables, variant)


def _by_position(ports: Sequence[Any], present: Collection[str]) -> list[str]:
    """The names of a node's tensors, with "" for an absent one."""
    names: list[str] = []
    for port in ports:
        alone = [port.name * (port.name in present)]
        names += items_among(port.name, present) if port.variadic else alone
    return names
