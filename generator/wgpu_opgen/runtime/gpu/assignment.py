"""The routine that clears or copies a tensor."""

from collections.abc import Sequence

from ..planning.layout import Demand
from . import kernels
from .adapters import PACKAGE
from .forms import Form
from .routine import Routine
from .steps import Slot
from .work import Block, Label, Work


class Assignment(Routine):
    """Creates a tensor of zeros, or a copy of the given one."""

    def __init__(self, form: Form, word: str) -> None:
        copies = word == kernels.COPY
        super().__init__(form.device, ["the tensor"] * copies, [form])
        self.demands = {0: Demand(exact=True)} if copies else {}
        self.title = "copy" if copies else "clear"
        label = Label(PACKAGE, self.title)
        source = Slot(0, form.nbytes) if copies else None
        target = Slot(len(self.names), form.nbytes)
        self._steps = kernels.assign(self.engine.compiler, label, target, word, source)

    @classmethod
    def of(cls, form: Form, word: str) -> Routine:
        key, routines = (form, word), form.engine.assignments
        routine: Routine | None = routines.get(key)
        if routine is None:
            with form.engine.access():
                routine = cls(form, word)
                routines.add(key, routine)
        return routine

    def bind(self, blocks: Sequence[Block]) -> Work:
        work = Work.join([step.bind(self.engine.gpu, blocks) for step in self._steps])
        return Work(work.commands, work.weight, blocks)
