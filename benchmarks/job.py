"""One line of the results: a case, and the settings that our op is given for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import wgpu_ops as ops
from wgpu_opgen.cases.calling import Caller
from wgpu_opgen.cases.case import Case

Figures = dict[str, Any]


@dataclass(frozen=True)
class Job:
    op_id: str
    case: Case
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Tunables, and perhaps "variant". Peers run only where there are none."""

    @property
    def op_name(self) -> str:
        return self.op_id.rpartition(".")[2]

    @property
    def definition(self) -> Any:
        return ops.load(self.op_id).definition

    @property
    def key(self) -> str:
        return f"{self.op_id} {self.case.name} {self.case.dtype} {self.settings}"

    def caller(self) -> Caller:
        tunables = dict(self.settings)
        variant = tunables.pop("variant", None)
        return Caller(ops, self.op_id, self.case, tunables, variant)
