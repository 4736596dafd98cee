"""Outputs whose size depends on values: the call waits for their counts."""

from ..gpu.forms import form_of
from ..gpu.program import Program
from ..language.errors import PlanError
from ..planning.spec import TensorSpec
from .tensor import Tensor, duplicate
from .tracing.active import refuse_while_recording


def trim(program: Program, tensors: list[Tensor]) -> None:
    """Takes the counters off the end of `tensors`, and gives the counted ones their real shapes."""
    refuse_while_recording(f"wait for the size of the output of {program.title}")
    counters = {name: tensors.pop().tolist() for name in reversed(program.counters)}
    for name, count in program.plan.counts.items():
        whole = tensors[program.positions[name]]
        shape = list(whole.shape)
        # A counter that no running pass binds has counted nothing.
        found = counters.get(count.scratch, [0] * (count.at + 1))[count.at : count.at + 1]
        if not found or found[0] > shape[count.axis]:
            raise PlanError(f"{program.title}: {count.scratch} holds no size that {name} can have")
        shape[count.axis] = found[0]
        part = Tensor(form_of(whole.device, TensorSpec(shape, whole.dtype)), whole._held())
        # A copy frees the room that was kept for the largest result.
        is_snug = part._form.shelf is whole._form.shelf
        tensors[program.positions[name]] = part if is_snug else duplicate(part)
