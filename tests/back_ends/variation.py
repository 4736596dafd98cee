"""Requests to an op on an imagined device, and the ways to vary one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from types import ModuleType
from typing import Any

from wgpu_opgen.cases.calling import Caller
from wgpu_opgen.cases.case import Case, CaseTensor
from wgpu_opgen.runtime.planning.variadic import port_name

_HIGHEST_RANK = 8
"""Each further axis may add a line, so the search needs an end."""
_LARGE_LIMITS = {
    "max_buffer_size": 2**32,
    "max_compute_invocations_per_workgroup": 1024,
    "max_compute_workgroup_size_x": 1024,
    "max_compute_workgroup_size_y": 1024,
    "max_compute_workgroup_storage_size": 32768,
    "max_storage_buffer_binding_size": 2**31 - 4,
    "max_storage_buffers_per_shader_stage": 16,
}


@dataclass(frozen=True)
class Profile:
    """A device, with a discrete card's limits or WebGPU's least."""

    backend: str
    large: bool
    has_features: bool
    """Whether it has f16 and subgroups, or neither."""
    exact_sizes: bool = False

    @cache  # noqa: B019 (there are few profiles, and they live for good)
    def info(self, package: ModuleType) -> Any:
        adapter: dict[str, Any] = {"backend": self.backend, "vendor": "nvidia" * self.large}
        if self.has_features:
            narrowest, widest = (32, 32) if self.large else (4, 128)
            adapter |= {"subgroup_min_size": narrowest, "subgroup_max_size": widest}
        return package.DeviceInfo(
            features={"shader-f16", "subgroups"} if self.has_features else (),
            wgsl_language_features={"subgroup_id"} if self.has_features else (),
            limits=package.Limits(**_LARGE_LIMITS if self.large else {}),
            adapter_info=package.AdapterInfo(**adapter),
            exact_sizes=self.exact_sizes,
        )

    def __str__(self) -> str:
        return self.backend + ", with exact sizes" * self.exact_sizes


PROFILES = [
    Profile("opengl", large=False, has_features=False),
    Profile("d3d12", large=True, has_features=False),
    Profile("metal", large=False, has_features=True),
    Profile("vulkan", large=True, has_features=True),
]
PROFILES += [replace(profile, exact_sizes=True) for profile in PROFILES]


@dataclass(frozen=True)
class Request:
    package: ModuleType
    op_id: str
    case: Case
    profile: Profile
    variant: str | None = None

    @property
    def definition(self) -> Any:
        return self.package.load(self.op_id).definition

    def plan(self) -> Any:
        caller = Caller(self.package, self.op_id, self.case, variant=self.variant)
        return caller.plan(self.profile.info(self.package))

    def neighbours(self) -> Iterator["Request"]:
        """The requests that differ from this one in one respect. Many are invalid."""
        yield from (replace(self, profile=profile) for profile in PROFILES)
        yield from (replace(self, variant=variant) for variant in self.definition.variants)
        for vary in (_other_ports, _other_dtypes, _other_values, _other_sizes, _other_ranks):
            yield from (replace(self, case=case) for case in vary(self.case, self.definition))

    def __str__(self) -> str:
        case = self.case
        parts = [f"{name}: {t.dtype}{list(t.shape)}" for name, t in case.inputs.items()]
        parts += [
            f"-> {name}: {t.dtype}{list(t.shape)}" if t.stated else f"-> {name}"
            for name, t in case.outputs.items()
        ]
        settings = {**case.attributes, **case.args, **case.tunables, "variant": self.variant}
        parts += [f"{name}={value!r}" for name, value in settings.items() if value is not None]
        return f"{', '.join(parts)}, on {self.profile}"


def _other_ports(case: Case, definition: Any) -> Iterator[Case]:
    for port in definition.inputs:
        if port.optional and port.name in case.inputs:
            yield replace(case, inputs=_without(case.inputs, port.name))
        elif port.optional and not port.host:
            # Its shape is a guess: that of another input.
            allowed = definition.allowed_dtypes(port)
            for shape, dtype in dict.fromkeys((t.shape, t.dtype) for t in case.inputs.values()):
                tensor = CaseTensor(shape, dtype if dtype in allowed else allowed[0])
                yield replace(case, inputs={**case.inputs, port.name: tensor})
    for port in definition.outputs:
        if port.optional and port.name in case.outputs:
            yield replace(case, outputs=_without(case.outputs, port.name))
        elif port.optional:
            # Naming it asks for it. The op works out its shape and dtype.
            yield replace(case, outputs={**case.outputs, port.name: CaseTensor((), "float32")})


def _other_dtypes(case: Case, definition: Any) -> Iterator[Case]:
    ports = (*definition.inputs, *definition.outputs)
    for variable, dtypes in definition.types.items():
        typed = {port.name for port in ports if port.dtype == variable}
        names = [name for name in (*case.inputs, *case.outputs) if port_name(name) in typed]
        for dtype in dtypes:
            yield _with_tensors(case, {name: {"dtype": dtype} for name in names})


def _other_values(case: Case, definition: Any) -> Iterator[Case]:
    """Where a parameter lists no values, tries those that kernels tend to treat apart."""
    rank = max((len(tensor.shape) for tensor in case.inputs.values()), default=0)
    special = {"int": (0, 1), "bool": (False, True), "ints": [list(range(rank))]}
    special |= dict.fromkeys(("float", "f32"), (0.0, 1.0))
    for group in ("attributes", "args"):
        for parameter in getattr(definition, group):
            for value in parameter.values or special.get(parameter.kind, ()):
                yield replace(case, **{group: {**getattr(case, group), parameter.name: value}})


def _other_sizes(case: Case, definition: Any) -> Iterator[Case]:
    """A size changes wherever it occurs, so ports still agree. Its remainder sets vector widths."""
    inputs = _on_the_gpu(case, definition)
    shapes = {name: tensor.shape for name, tensor in {**case.outputs, **inputs}.items()}
    for old in sorted({size for tensor in inputs.values() for size in tensor.shape}):
        for new in (1, old + 1, old + 2, 4 * old):
            resized = {
                name: {"shape": tuple(new if size == old else size for size in shape)}
                for name, shape in shapes.items()
            }
            yield _with_tensors(case, resized)


def _other_ranks(case: Case, definition: Any) -> Iterator[Case]:
    for name, tensor in _on_the_gpu(case, definition).items():
        if len(tensor.shape) < _HIGHEST_RANK:
            yield _with_tensors(case, {name: {"shape": (2, *tensor.shape)}})


def _on_the_gpu(case: Case, definition: Any) -> dict[str, CaseTensor]:
    """The inputs whose shapes can change without their values."""
    return {name: t for name, t in case.inputs.items() if not definition.input(name).host}


def _with_tensors(case: Case, changes: Mapping[str, Mapping[str, Any]]) -> Case:
    inputs, outputs = (
        {name: replace(tensor, **changes.get(name, {})) for name, tensor in side.items()}
        for side in (case.inputs, case.outputs)
    )
    return replace(case, inputs=inputs, outputs=outputs)


def _without(tensors: Mapping[str, CaseTensor], name: str) -> dict[str, CaseTensor]:
    return {other: tensor for other, tensor in tensors.items() if other != name}
