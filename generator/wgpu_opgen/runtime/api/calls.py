"""From the arguments of a call to its program, and from there to the queue."""

from __future__ import annotations

import math
import weakref
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..gpu.device import Device, as_device, default_device
from ..gpu.forms import form_of
from ..gpu.program import Program
from ..language.device_info import DeviceInfo
from ..language.errors import ArgumentError, Error
from ..planning.definition import Definition
from ..planning.planning import make_plan
from ..planning.request import Settings
from ..planning.spec import TensorSpec
from ..planning.variadic import items_among
from .arguments import Arguments, named_destinations
from .counting import trim
from .creation import as_tensor, is_tensor, upload
from .host_data.conversion import encode_input
from .host_data.elements import HostArray
from .host_values import host_key
from .tensor import Tensor, launch
from .tracing.active import current_trace, recorders

_LEAST_CALL_BYTES = 2**24
"""What a fast GPU moves in the time that any call takes."""


class Caller:
    """An op with its settings. Equal ones are one object, so they share their programs."""

    def __init__(self, definition: Definition, settings: Settings) -> None:
        self.definition = definition
        self.settings = settings
        self._first_output = definition.outputs[0].name

    @classmethod
    def of(cls, definition: Definition, settings: Settings) -> Caller:
        kind = Caller if definition.has_plain_ports else _GeneralCaller
        return _callers.setdefault((definition, repr(settings)), kind(definition, settings))

    def call(
        self, inputs: Sequence[Any], args: Sequence[Any], outputs: tuple[str, ...], out: Any
    ) -> tuple[Program, list[Tensor]]:
        """Queues a call. Returns its program, and its tensors by the program's positions."""
        # The warm call: tensors only, in forms seen before. Anything else is sorted out below.
        try:
            # repr tells apart values that are equal but not alike: 0.0 and -0.0, 1 and True.
            key = [self, outputs, args and (args, repr(args))]
            tensors = []
            for value in inputs:
                if value is None:
                    key.append(None)
                else:
                    key.append(value._form)
                    tensors.append(value)
            if out is not None:
                named = out.items() if isinstance(out, dict) else [(self._first_output, out)]
                for name, value in named:
                    key += name, value._form
                    tensors.append(value)
            program = tensors[0]._form.engine.programs[tuple(key)]
            program.calls_left -= 1
        except (AttributeError, LookupError, TypeError):
            program = None
        if program is None or program.calls_left < 0 or recorders:
            return self._call_in_full(inputs, args, outputs, out)
        return program, launch(program, tensors)

    def prepare(
        self,
        arguments: Arguments,
        args: Sequence[Any],
        outputs: tuple[str, ...],
        device: Device,
        recurs: bool = True,
    ) -> Program:
        """The program for these arguments, under the key that `call` will look for.

        It is made for their exact sizes if the request `recurs`, or has been seen to.
        """
        engine = device._engine
        inputs = {name: form_of(device, spec, name) for name, spec in arguments.specs.items()}
        key: list[Any] = [self, outputs, args and (args, repr(args))]
        for port in self.definition.inputs:
            if port.name in arguments.host:
                key.append(host_key(port.name, arguments.host[port.name].source))
            elif port.variadic:
                key.append(tuple(inputs[name] for name in items_among(port.name, inputs)) or None)
            else:
                key.append(inputs.get(port.name))
        destinations = {}
        for name, value in arguments.destinations.items():
            spec = TensorSpec(value.shape, value.dtype)
            if is_tensor(value):
                destinations[name] = form_of(device, spec, name)
            key += name, destinations.get(name, spec)

        cacheable = all(isinstance(value, Hashable) for value in args)
        program: Program | None = engine.programs.get(tuple(key)) if cacheable else None

        def build(info: DeviceInfo) -> Program:
            plan = make_plan(self.definition, self.settings, arguments.request, info)
            with engine.access():
                built = Program(device, self.definition, plan, inputs, destinations)
                if not info.exact_sizes:
                    built.calls_left = engine.exact_after / max(built.nbytes, _LEAST_CALL_BYTES)
                return engine.programs.add(tuple(key), built) if cacheable else built

        if program is None:
            exact = recurs and engine.exact_after < math.inf
            program = build(replace(device.info, exact_sizes=True) if exact else device.info)
        elif program.calls_left < (math.inf if recurs else 0):
            program.calls_left = math.inf
            # A call that has worked goes on working, should there be no exact plan that does.
            with suppress(Error):
                program = build(replace(device.info, exact_sizes=True))
        program.calls_left -= 1
        return program

    def _call_in_full(
        self, inputs: Sequence[Any], args: Sequence[Any], outputs: tuple[str, ...], out: Any
    ) -> tuple[Program, list[Tensor]]:
        arguments = Arguments(self.definition, inputs, args, outputs, out)
        for name, value in arguments.inputs.items():
            if not is_tensor(value) and not isinstance(value, HostArray):
                raise ArgumentError(f"{name} needs data, got a TensorSpec")
        device = as_device(arguments.device)
        program = self.prepare(arguments, args, outputs, device, current_trace() is not None)

        if trace := current_trace():
            for array in arguments.host.values():
                trace.captures.add(array)
        tensors = []
        for position, (name, value) in enumerate(arguments.inputs.items()):
            if isinstance(value, HostArray):
                form = form_of(device, arguments.specs[name])
                data = encode_input(value, form.spec.dtype, program.demands.get(position))
                tensors.append(upload(form, value, data, read_only=position not in program.exposed))
            else:
                tensors += _ours({name: value})
        tensors += _ours(arguments.destinations)
        return program, launch(program, tensors)


class _GeneralCaller(Caller):
    """For an op whose ports are not all plain. Others keep the shorter warm call."""

    def call(
        self, inputs: Sequence[Any], args: Sequence[Any], outputs: tuple[str, ...], out: Any
    ) -> tuple[Program, list[Tensor]]:
        program, tensors = self._launch(inputs, args, outputs, out)
        if program.plan.counts:
            trim(program, tensors)
        for position, form in program.views:
            tensors.append(Tensor(form, tensors[position]._held()))
        return program, tensors

    def _launch(
        self, inputs: Sequence[Any], args: Sequence[Any], outputs: tuple[str, ...], out: Any
    ) -> tuple[Program, list[Tensor]]:
        try:
            key: list[Any] = [self, outputs, args and (args, repr(args))]
            tensors: list[Tensor] = []
            for port, value in zip(self.definition.inputs, inputs, strict=True):
                if value is None:
                    key.append(None)
                elif port.host:
                    key.append(host_key(port.name, value))
                elif port.variadic:
                    # Anything but a list misses, and is refused below.
                    items = value if type(value) in (list, tuple) else ()
                    key.append(tuple([item._form for item in items]))
                    tensors += items
                else:
                    key.append(value._form)
                    tensors.append(value)
            if out is not None:
                for name, value in named_destinations(self.definition, out).items():
                    key += name, value._form
                    tensors.append(value)
            engine = tensors[0]._form.engine if tensors else default_device()._engine
            program = engine.programs[tuple(key)]
            program.calls_left -= 1
        except (AttributeError, LookupError, TypeError, OverflowError):
            program = None
        if program is None or program.calls_left < 0 or recorders:
            return self._call_in_full(inputs, args, outputs, out)
        return program, launch(program, tensors)


_callers: weakref.WeakValueDictionary[Hashable, Caller] = weakref.WeakValueDictionary()


def _ours(values: Mapping[str, object]) -> list[Tensor]:
    return [tensor for tensor in map(as_tensor, values.values()) if tensor is not None]
