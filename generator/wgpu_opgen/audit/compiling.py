"""Has wgpu compile shaders, in a child process that serves all the ops of a worker."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from ..child import Aborted, Child
from ..runtime.gpu import adapters
from ..runtime.gpu.webgpu import GPUError, compute_pipeline, shader_fault
from ..runtime.language.device_info import DeviceInfo
from ..runtime.language.errors import DeviceError
from ..runtime.planning.bindings import Storage
from ..runtime.planning.plan import Pass
from ..runtime.planning.wgsl import without_comments
from .shader_limits import broken_limits

ABORTS = "wgpu aborts the process on this shader, though it may be valid WGSL"
_NEEDS = {
    "shader-f16": re.compile(r"\benable\b[^;]*\bf16\b"),
    "subgroups": re.compile(r"\bsubgroup[A-Z]\w*\s*\(|@builtin\s*\(\s*(?:num_)?subgroup"),
    "chromium-experimental-subgroup-matrix": re.compile(r"\bsubgroup_matrix"),
}


class Adapter(NamedTuple):
    name: str
    info: DeviceInfo

    def lacks(self, step: Pass) -> str | None:
        """A feature that the pass's shader needs."""
        missing = (name for name in _NEEDS if name not in self.info.features)
        return next((n for n in missing if _NEEDS[n].search(without_comments(step.wgsl))), None)

    def can_run(self, step: Pass) -> bool:
        limits = self.info.limits
        buffers = sum(isinstance(binding, Storage) for binding in step.bindings)
        fits = buffers <= limits.max_storage_buffers_per_shader_stage
        return fits and not any(broken_limits(step.wgsl, limits))


class _Gpu:
    def __init__(self) -> None:
        self._gpu = adapters.open_gpu(None, (), None)

    def describe(self) -> Adapter:
        return Adapter(str(self._gpu.adapter.info["device"]), adapters.describe(self._gpu))

    def fault(self, wgsl: str, binding_types: tuple[str, ...] | None) -> str:
        try:
            if binding_types is None:
                self._gpu.create_shader_module(code=wgsl)
            else:
                compute_pipeline(self._gpu, "", wgsl, binding_types)
        except GPUError as error:
            return shader_fault(error)
        return ""


_child = Child(_Gpu)


@cache
def adapter() -> Adapter | str:
    """Or why there is none."""
    try:
        return _child.call(_Gpu.describe)
    except (Aborted, DeviceError) as error:
        return str(error)


def fault_in(step: Pass, in_full: bool) -> str:
    """What wgpu has against the pass's shader, if anything.

    Validating it finds the mistakes in its text. A pipeline, which `in_full` asks for, also shows
    whether it has `main`, fits its bindings and can be translated for the driver.
    """
    return _fault(step.wgsl, step.binding_types if in_full else None)


@lru_cache(maxsize=4096)
def _fault(wgsl: str, binding_types: tuple[str, ...] | None) -> str:
    try:
        return _child.call(_Gpu.fault, wgsl, binding_types)
    except Aborted as error:
        return f"{ABORTS}: {error}"
