"""An op under audit: its manifest, and its generated code ready to be probed."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from ..cases.case import Case
from ..cases.case_file import dtype_is_open
from ..cases.files import read_benchmarks, read_tests
from ..model import Library, Port, Template, dependencies
from ..runtime.language.device_info import binding_limit
from ..runtime.language.errors import ArgumentError, Error, PlanError
from ..runtime.language.values import EVALUATION_ERRORS
from ..runtime.planning.bindings import declarations
from ..runtime.planning.buffers import tensors_of
from ..runtime.planning.definition import Definition, Input, Output, Parameter
from ..runtime.planning.explanation import Explanation
from ..runtime.planning.origins import ModuleMap
from ..runtime.planning.plan import Pass, Plan
from ..runtime.planning.planning import make_settings, select
from ..runtime.planning.request import Request, Settings
from ..runtime.planning.selection import Selection
from ..runtime.planning.spec import TensorSpec
from ..runtime.planning.variadic import port_name
from ..syntax.nodes import Const, Expr, Source
from . import host_inputs, tracing
from .build import Build
from .loading import loaded
from .probe import MAX_RANK, Probe
from .profiles import DESKTOP, LIMIT_RANGES
from .variadic_inputs import as_ports

_SCALARS = (int, float, str)


class Status(Enum):
    PLANNED = "a variant gave a plan"
    REFUSED = "the op's signature or its own guards do not admit the request"
    UNSERVED = "the op's guards hold, but no variant's do"
    BROKEN = "the chosen variant gave no plan that can run"


@dataclass(frozen=True)
class Outcome:
    status: Status
    trace: list[tracing.Comparison]
    selection: Selection | None = None
    error: str = ""

    @property
    def plan(self) -> Plan | None:
        return self.selection.plan if self.selection else None

    @property
    def variant(self) -> str | None:
        return self.plan.variant if self.plan else None

    @property
    def reason(self) -> str:
        """Why there is no plan. Slow."""
        return str(Explanation.of(self.selection).common_cause()) if self.selection else self.error


class Rendering(NamedTuple):
    text: str | None
    """The template's own, before it is adapted to wgpu. None if it cannot be rendered."""
    trace: list[tracing.Comparison]
    """The distinct comparisons of numbers and text that it made."""


class Subject:
    def __init__(self, build: Build, definition: Definition) -> None:
        self.kernel = build.kernel
        self.manifest = manifest = build.kernel.manifest
        self.definition = definition
        self.parameters: dict[str, Parameter] = {
            parameter.name: parameter for parameter in (*definition.attributes, *definition.args)
        }
        self.ports: list[Input | Output] = [*definition.inputs, *definition.outputs]
        on_gpu = [port for port in definition.inputs if not port.host]
        self.inputs = {item.name: item for port in on_gpu for item in as_ports(port)}
        outputs = zip(manifest.outputs, definition.outputs, strict=True)
        self.stated: dict[str, Input | Output] = self.inputs | {
            port.name: port
            for source, port in outputs
            if not port.variadic
            if port.name not in self.inputs
            and (not source.shape or self._dtype_is_open(source, port))
        }
        """The ports whose shape and dtype a request gives."""
        self.optional_outputs = [
            port.name
            for port in definition.outputs
            if port.optional and port.name not in self.stated
        ]
        sources = (*manifest.inputs, *manifest.outputs)
        self.ranks = {
            port.name: rank
            for source, port in zip(sources, self.ports, strict=True)
            if (rank := _constant(source.rank)) is not None
        }
        """The ranks that the manifest gives as numbers."""
        self.ranks |= {k: self.ranks[p] for k in self.inputs if (p := port_name(k)) in self.ranks}
        self._host = {
            port.name: host_inputs.as_parameter(definition, port, self.ranks.get(port.name))
            for port in definition.inputs
            if port.host
        }
        self.parameters |= self._host
        code = "".join(build.modules.values())
        self.limits_read = [name for name in LIMIT_RANGES if name in code or "reported(" in code]
        self._source_lines = build.source_lines
        self._renderings: dict[Hashable, Rendering] = {}
        self._attributes = {parameter.name for parameter in definition.attributes}

    def source_lines(self, module: str) -> ModuleMap:
        return self._source_lines.get(module.partition(".")[2], {})

    @property
    def template_files(self) -> dict[str, Path]:
        """Of every template, include and library, by the name that it was found as."""
        templates: list[Template] = []
        for unit in (*dependencies(self.kernel), self.kernel):
            templates += (
                [unit.template] if isinstance(unit, Library) else (unit.templates or {}).values()
            )
        return {name: file for template in templates for file, name in template.names.items()}

    def _dtype_is_open(self, source: Port, port: Output) -> bool:
        manifest = self.manifest
        return not port.dtype_attribute and dtype_is_open(manifest, source, manifest.inputs)

    def run(self, probe: Probe, variant: str | None = None) -> Outcome:
        tracing.is_selecting = True
        try:
            return self._run(probe, variant)
        except tracing.TooLong as error:
            return Outcome(Status.REFUSED, [], error=str(error))
        finally:
            tracing.is_selecting = False

    def _run(self, probe: Probe, variant: str | None) -> Outcome:
        tracing.trace = []
        trace = tracing.trace
        try:
            settings, request = self._request(probe, variant)
            selection = select(self.definition, settings, request, probe.device)
        except ArgumentError as error:
            return Outcome(Status.REFUSED, trace, error=str(error))
        except (Error, *EVALUATION_ERRORS) as error:
            tracing.trace = []
            status = Status.BROKEN if self._fits(probe) else Status.REFUSED
            return Outcome(status, trace, error=str(error))
        tracing.trace = []
        if selection.plan:
            return Outcome(Status.PLANNED, trace, selection)
        unserved = selection.declines[0].variant is not None and self._fits(probe)
        return Outcome(Status.UNSERVED if unserved else Status.REFUSED, trace, selection)

    def renderable(self, outcome: Outcome) -> list[Pass]:
        if outcome.plan is None or self.kernel.templates is None:
            return []
        return [step for step in outcome.plan.passes if step.runs]

    def rendering(self, step: Pass) -> Rendering:
        """Slow the first time."""
        if (key := step.code_key) not in self._renderings:
            tracing.trace, text = [], None
            with suppress(PlanError, NameError, RecursionError, *EVALUATION_ERRORS):
                text = step.shader.render(declarations(step.bindings))
            scalar = (c for c in tracing.trace if type(c[1]) in _SCALARS and type(c[2]) in _SCALARS)
            self._renderings[key] = Rendering(text, list(dict.fromkeys(scalar)))
        return self._renderings[key]

    def shader_trace(self, outcome: Outcome) -> list[tracing.Comparison]:
        steps = {str(step.shader): step for step in self.renderable(outcome)}
        return [comparison for step in steps.values() for comparison in self.rendering(step).trace]

    def examples(self) -> Iterator[Probe]:
        """The cases of test.json and bench.json."""
        benchmarks = read_benchmarks(self.manifest, self.definition).cases
        yield from map(self._probe_of, read_tests(self.manifest, self.definition))
        yield from (replace(self._probe_of(case), profile=DESKTOP) for case in benchmarks)

    def _probe_of(self, case: Case) -> Probe:
        tensors = {k: t for k, t in {**case.outputs, **case.inputs}.items() if k in self.stated}
        values = {**case.attributes, **case.args}
        for name in self._host.keys() & case.inputs.keys():
            values[name] = host_inputs.from_case(self._host[name], case.inputs[name])
        return Probe(
            {name: tensors[name].shape for name in self.stated if name in tensors},
            {name: tensors[name].dtype for name in self.stated if name in tensors},
            frozenset(map(port_name, case.outputs)).intersection(self.optional_outputs),
            {k: tuple(v) if isinstance(v, list) else v for k, v in values.items()},
        )

    def _request(self, probe: Probe, variant: str | None) -> tuple[Settings, Request]:
        for name in probe.values.keys() - self.parameters.keys():
            raise ArgumentError(f"there is no attribute or argument {name}")
        attributes = {k: v for k, v in probe.values.items() if k in self._attributes}
        specs = {k: TensorSpec(shape, probe.dtypes[k]) for k, shape in probe.shapes.items()}
        inputs = {name: specs.pop(name) for name in self.inputs if name in specs}
        for name in specs.keys() - {port.name for port in self.definition.outputs}:
            raise ArgumentError(f"there is no input {name}")
        args = {k: v for k, v in probe.values.items() if k not in self._attributes}
        host = {}
        for name in (name for name in self._host if name in args):
            parameter, value = self._host[name], args.pop(name)
            inputs[name], host[name] = host_inputs.as_input(
                self.definition, parameter, value, inputs
            )
        request = Request(
            inputs,
            {**dict.fromkeys(probe.outputs), **specs},
            args,
            host,
        )
        return make_settings(self.definition, attributes, None, variant), request

    def _fits(self, probe: Probe) -> bool:
        """Whether the device could hold the request's own tensors. If not, nothing can serve it."""
        device = probe.device
        with suppress(Error):
            call = self.definition.call(self.definition, *self._request(probe, None), device)
            ports = [t for port in self.ports for t in tensors_of(getattr(call, port.name))]
            limit = binding_limit(device.limits)
            has_f16 = "shader-f16" in device.features
            return all(
                port.nbytes <= limit and (has_f16 or port.dtype != "float16") for port in ports
            )
        return False


def _constant(rank: Expr | None) -> int | None:
    match rank:
        case Const(int(value)) | Source(Const(int(value))) if 0 <= value <= MAX_RANK:
            return value
    return None


@contextmanager
def open_subject(build: Build) -> Iterator[Subject]:
    with loaded(build) as definition:
        yield Subject(build, definition)
