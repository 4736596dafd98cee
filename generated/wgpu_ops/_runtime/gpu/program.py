"""A plan, compiled for one device."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

from ..language.errors import ArgumentError, DeviceError, PlanError
from ..planning.bindings import Storage
from ..planning.buffers import Port, Scratch
from ..planning.definition import Definition
from ..planning.layout import Layout
from ..planning.plan import Pass, Plan
from ..planning.spec import TensorSpec
from ..planning.wgsl import Position
from ..planning.workgroup_size import size_mismatch
from . import kernels
from .device import Device
from .forms import Form, form_of
from .routine import Routine
from .steps import Pipeline, Resource, Slot, Step
from .webgpu import GPUValidationError, shader_position
from .work import Block, Command, Label, Work


class Program(Routine):
    """Its blocks are the inputs, the destinations given, the outputs it creates, then scratch."""

    plan: Plan

    def __init__(
        self,
        device: Device,
        definition: Definition,
        plan: Plan,
        inputs: Mapping[str, Form],
        destinations: Mapping[str, Form],
        layout: Layout | None = None,
    ) -> None:
        self._op = self.title = definition.name
        self.plan = plan
        layout = layout or Layout(definition, plan, _specs(inputs), _specs(destinations))
        created = {name: form_of(device, spec, name) for name, spec in layout.created.items()}
        # An intermediate that holds counts must outlast the passes, so it is made as a tensor.
        counting = {count.scratch for count in plan.counts.values()}
        counters = {
            scratch: form_of(device, TensorSpec([scratch.nbytes // 4], scratch.dtype))
            for scratch in (plan.scratch if counting else ())
            if scratch.name in counting
        }
        super().__init__(device, layout.names, (*created.values(), *counters.values()))
        self.views = [(at, form_of(device, spec)) for at, spec in layout.views]
        self.counters = [scratch.name for scratch in counters]
        """Their tensors come last among those that it creates."""
        self.positions, self.exposed = layout.outputs, layout.exposed
        self.results, self.required = layout.results, layout.required
        self.demands, self.written = layout.demands, layout.written

        self._sizes: list[int] = []
        forms = (*inputs.values(), *destinations.values(), *self.created)
        slots = [self._slot(form.nbytes) for form in forms]
        self._inputs = {name: slots[at] for name, at in layout.inputs.items()}
        self._outputs = {
            name: slots[layout.outputs[name]]
            for name in layout.outputs
            if name in destinations or name not in plan.views
        }
        self._counters = dict(zip(counters, slots[len(slots) - len(counters) :], strict=True))
        self._tensor_count = len(slots)
        self._value_checks = [
            (self._inputs[c.input], self.engine.faults.step(self._op, c, inputs[c.input].spec))
            for c in plan.checks
        ]

        self._poisoned: list[Slot] = []
        self._steps = self._compile(plan, {**destinations, **created}, inputs)
        self.calls_left = math.inf
        """Until it gives way to a program for exact sizes. Infinite if it never will."""
        self.nbytes = sum(self._sizes)

    def bind(self, blocks: Sequence[Block]) -> Work:
        self._refuse_overlapping_outputs(blocks)
        steps = [s for s in self._steps if not (s.identities and _is_redundant(s, blocks))]
        endangered = self._endangered(steps, blocks)
        sizes = self._sizes[self._tensor_count :] + [slot.nbytes for slot in endangered]
        row = [*blocks, *(self.engine.pool.scratch(sizes) if sizes else ())]
        gpu, faults = self.engine.gpu, self.engine.faults

        # Also the blocks that no step binds, for the cache's key holds them.
        held = [*row, faults.block] if self._value_checks else [*row]
        commands = [
            check.command(gpu, [faults.block, blocks[slot.position]])
            for slot, check in self._value_checks
        ]
        weight = sum([check.weight for _, check in self._value_checks])
        for position, slot in enumerate(endangered, len(self._sizes)):
            copy = self._assign("copy input", slot._replace(position=position), kernels.COPY, slot)
            commands += [step.command(gpu, row) for step in copy]
            weight += sum([step.weight for step in copy])
            row[slot.position] = row[position]
        pauses = []
        for step in self._poison(blocks) + steps if self.engine.poison else steps:
            commands.append(self._checked_command(step, row))
            weight += step.weight
            if step.pause_after:
                pauses.append(len(commands))
        return Work(commands, weight, held, pauses)

    def _slot(self, nbytes: int) -> Slot:
        self._sizes.append(nbytes)
        return Slot(len(self._sizes) - 1, nbytes)

    def _assign(self, name: str, target: Slot, word: str, source: Slot | None = None) -> list[Step]:
        label = Label(self._op, name)
        return list(kernels.assign(self.engine.compiler, label, target, word, source))

    def _compile(
        self, plan: Plan, outputs: Mapping[str, Form], inputs: Mapping[str, Form]
    ) -> list[Step]:
        """The passes, between steps that bring tensors to and from the layout of their ports."""
        before: list[Step] = []
        after: list[Step] = []
        homes: dict[str | Scratch, Slot] = {}
        for name, port in plan.inputs.items() if plan.passes else ():
            homes[name] = slot = self._inputs[name]
            dtype = inputs[name].spec.dtype
            if dtype in kernels.UNPACK and not port.packed:
                homes[name] = self._slot(port.nbytes)
                before += self._assign(f"widen {name}", homes[name], kernels.UNPACK[dtype], slot)
            elif dtype == "int64" != port.dtype:
                homes[name] = self._slot(port.nbytes)
                word = kernels.SATURATE[port.dtype]
                before += self._assign(f"narrow {name}", homes[name], word, slot)
        for name, slot in self._outputs.items():
            port = plan.outputs[name]
            if name in plan.views:
                after += self._assign(
                    f"copy {name}", slot, kernels.COPY, self._inputs[plan.views[name]]
                )
                continue
            if port.widened or port.dtype != (outputs.get(name) or inputs[name]).spec.dtype:
                converted = name in inputs and homes[name] != self._inputs[name]
                home = homes[name] if converted else self._slot(port.nbytes)
                action = "pack" if port.widened else "widen"
                after += self._assign(f"{action} {name}", slot, kernels.FROM_PORT[port.dtype], home)
                slot = home
            if name not in homes:
                self._poisoned.append(slot)
            elif homes[name] != slot:
                before += self._assign(f"copy {name}", slot, kernels.COPY, homes[name])
            homes[name] = slot
        for scratch in plan.scratch:
            homes[scratch] = slot = self._counters.get(scratch) or self._slot(scratch.nbytes)
            if scratch.zeroed:
                before += self._assign(f"clear {scratch.name}", slot, kernels.ZERO)
            else:
                self._poisoned.append(slot)
        passes = [self._step(each, homes) for each in plan.passes if each.runs]
        return before + passes + after

    def _step(self, step: Pass, homes: Mapping[str | Scratch, Slot]) -> Step:
        compiler = self.engine.compiler
        resources: list[Resource] = []
        arrays: dict[str, tuple[Slot, str]] = {}
        for binding in step.bindings:
            if isinstance(binding, Storage):
                source = binding.source
                slot = homes[source.name if isinstance(source, Port) else source]
                resources.append(Slot(slot.position, slot.nbytes, binding.writable))
                arrays[binding.name] = slot, source.dtype
            else:
                resources.append(compiler.uniform(binding.data))

        pairs = [(arrays[first], arrays[second]) for first, second in step.view_alias]
        alike = all((a.nbytes, a_type) == (b.nbytes, b_type) for (a, a_type), (b, b_type) in pairs)
        return Step(
            Label(self._op, step.name),
            self._pipeline(step, resources),
            resources,
            step.dispatch,
            step.submit_after,
            [(a.position, b.position) for (a, _), (b, _) in pairs] if alike else [],
        )

    def _pipeline(self, step: Pass, resources: Sequence[Resource]) -> Pipeline:
        compiler = self.engine.compiler
        wgsl = compiler.source(step, self.engine.poison)
        if mismatch := size_mismatch(step, wgsl):
            raise PlanError(f"{self._place(step, mismatch.position)}: {mismatch.message}")
        try:
            return compiler.pipeline(step.name, wgsl, resources)
        except DeviceError as error:
            place = self._place(step, shader_position(str(error), wgsl))
            raise DeviceError(f"{place}: {error}") from None

    def _place(self, step: Pass, position: Position | None) -> str:
        from ..planning.origins import described, origins  # Only an error needs it.

        index = self.plan.passes.index(step)
        found = origins(lambda: self.plan.remake().passes[index], position) if position else []
        return f"{self._op}: {described(found, step.shader.template)}"

    def _refuse_overlapping_outputs(self, blocks: Sequence[Block]) -> None:
        if len({blocks[s.position].buffer for s in self._outputs.values()}) == len(self._outputs):
            return
        for (first, a), (second, b) in combinations(self._outputs.items(), 2):
            one, other = blocks[a.position], blocks[b.position]
            end = min(one.offset + a.nbytes, other.offset + b.nbytes)
            if one.buffer is other.buffer and max(one.offset, other.offset) < end:
                raise ArgumentError(f"outputs {first} and {second} share memory")

    def _endangered(self, steps: Sequence[Step], blocks: Sequence[Block]) -> list[Slot]:
        """The inputs to read from a copy, because the call writes to their buffer.

        Even apart from the race, wgpu refuses a buffer that is bound both read-only and writable.
        """
        if len({block.buffer for block in blocks}) == len(blocks):
            return []
        slots = [slot for step in steps for slot in step.slots if slot.position < len(blocks)]
        bound = {slot.position for slot in slots} - {s.position for s in self._outputs.values()}
        written = {slot.position for slot in slots if slot.writable}
        return [
            slot
            for slot in self._inputs.values()
            if slot.position in bound
            and any(
                blocks[slot.position].buffer is blocks[w].buffer for w in written - {slot.position}
            )
        ]

    def _poison(self, blocks: Sequence[Block]) -> list[Step]:
        read = {blocks[slot.position].buffer for slot in self._inputs.values()}
        return [
            step
            for slot in self._poisoned
            if slot.position >= len(blocks) or blocks[slot.position].buffer not in read
            for step in kernels.assign(self.engine.compiler, None, slot, kernels.POISON)
        ]

    def _checked_command(self, step: Step, blocks: Sequence[Block]) -> Command:
        try:
            command = step.command(self.engine.gpu, blocks)
            if not step.is_checked:
                step.check(command, self.engine.queue)
        except GPUValidationError as error:
            name = step.label.name if step.label else "a pass"
            raise PlanError(f"{self._op}: the device refused to run {name}: {error}") from error
        return command


def _specs(forms: Mapping[str, Form]) -> dict[str, TensorSpec]:
    return {name: form.spec for name, form in forms.items()}


def _is_redundant(step: Step, blocks: Sequence[Block]) -> bool:
    def place(position: int) -> object:
        if position >= len(blocks):
            return position
        return blocks[position].buffer, blocks[position].offset

    return all(place(a) == place(b) for a, b in step.identities)
