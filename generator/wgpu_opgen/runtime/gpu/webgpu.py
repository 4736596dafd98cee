"""wgpu, and all that the runtime knows of its private names and the wording of its errors.

The distributions cap wgpu at the release that this was tested with. Its classes are imported here
because it exports them through a computed `__all__`, which type checkers cannot follow.
"""

# mypy: disable-error-code="import-untyped"

import functools
import itertools
import re
import sys
import threading
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

import wgpu
from wgpu import BufferBinding, BufferUsage, MapMode, ShaderStage

from ..language.errors import DeviceError

if TYPE_CHECKING:
    from wgpu._classes import (
        GPUAdapter,
        GPUBindGroup,
        GPUBindGroupLayout,
        GPUBuffer,
        GPUCommandEncoder,
        GPUComputePipeline,
        GPUDevice,
        GPUError,
        GPUValidationError,
    )

    from ..planning.wgsl import Position
else:
    from wgpu import (
        GPUAdapter,
        GPUBindGroup,
        GPUBindGroupLayout,
        GPUBuffer,
        GPUCommandEncoder,
        GPUComputePipeline,
        GPUDevice,
        GPUError,
        GPUValidationError,
    )

__all__ = [
    "BufferBinding",
    "BufferUsage",
    "Copy",
    "Driver",
    "GPUAdapter",
    "GPUBindGroup",
    "GPUBindGroupLayout",
    "GPUBuffer",
    "GPUCommandEncoder",
    "GPUComputePipeline",
    "GPUDevice",
    "GPUError",
    "GPUValidationError",
    "MapMode",
    "ShaderStage",
    "bind_group",
    "binding_fault",
    "compute_pipeline",
    "device_count",
    "is_out_of_memory",
    "shader_fault",
    "shader_position",
    "wgpu",
]

Dispatch = tuple[GPUComputePipeline, GPUBindGroup, int, int, int, Any]
Copy = tuple[GPUBuffer, int, GPUBuffer, int, int]
"""The source and its offset, the target and its offset, and the size."""

_tickets = itertools.count(1)
_outcomes: dict[object, int] = {}
"""By ticket: the status with which a request has ended."""


class Driver:
    """Submits and waits through wgpu's C functions, for a third of what its methods cost.

    Those functions abort on an invalid command buffer, on a destroyed or mapped buffer in a submit,
    and on the range of a buffer that is not mapped. So a step is taken only if the one before it
    reported no error, and callers pass only buffers that are ours or have just been checked.
    """

    def __init__(self, gpu: Any, spin_seconds: float) -> None:
        # Late: importing the back end loads its library, which planning does not need.
        from wgpu.backends.wgpu_native import _api

        native: Any = _api
        self._gpu, self._ffi, self._lib, self._checked = gpu, native.ffi, native.lib, native.libf
        self.thread_class: type[threading.Thread] = native.PollThread
        """That of the threads in which wgpu polls."""
        self.spin_seconds = spin_seconds
        """How long a wait polls before it sleeps. Waking can take as long as a small model runs."""
        # One check for errors around the whole batch, where wgpu has one around each call.
        self._checked_encode = self._checked._make_proxy_func("encode", Driver._encode)
        self._finished = self._ffi.new("WGPUCommandBuffer[1]")
        self._on_mapped = _callback_info(self._ffi, self._lib, "WGPUBufferMapCallback")
        self._on_done = _callback_info(self._ffi, self._lib, "WGPUQueueWorkDoneCallback")

    def submit(
        self,
        dispatches: Sequence[Dispatch],
        after: Sequence[Copy] = (),
        before: Sequence[Copy] = (),
    ) -> int:
        """Submits one compute pass between two lists of copies, and gives the submit's index."""
        finished, queue = self._finished, self._gpu.queue._internal
        try:
            self._checked_encode(self, before, dispatches, after)
            index: int = self._checked.wgpuQueueSubmitForIndex(queue, 1, finished)
            return index
        finally:
            if commands := finished[0]:
                finished[0] = self._ffi.NULL
                self._lib.wgpuCommandBufferRelease(commands)

    def wait(self) -> None:
        """Blocks until all submitted work has run."""
        request, queue = self._checked.wgpuQueueOnSubmittedWorkDone, self._gpu.queue._internal
        self._complete(request, (queue,), self._on_done, self._lib.WGPUQueueWorkDoneStatus_Success)

    def map(
        self, buffer: Any, mode: int, offset: int, size: int, submit: int | None = None
    ) -> memoryview:
        """Waits for the work on a buffer, and gives some of its bytes, for `unmap` to take back.

        Without the index of the last submit to use it, a long wait lasts until the GPU is idle.
        """
        lib, handle = self._lib, buffer._internal
        request, success = self._checked.wgpuBufferMapAsync, lib.WGPUMapAsyncStatus_Success
        self._complete(request, (handle, mode, offset, size), self._on_mapped, success, submit)
        start = lib.wgpuBufferGetMappedRange(handle, offset, size)
        return memoryview(self._ffi.buffer(start, size))

    def unmap(self, buffer: Any, mapped: memoryview) -> None:
        mapped.release()
        self._checked.wgpuBufferUnmap(buffer._internal)

    def _encode(
        self, before: Sequence[Any], dispatches: Sequence[Dispatch], after: Sequence[Any]
    ) -> None:
        lib, null = self._lib, self._ffi.NULL
        copy = lib.wgpuCommandEncoderCopyBufferToBuffer
        encoder = lib.wgpuDeviceCreateCommandEncoder(self._gpu._internal, null)
        try:
            for source, start, target, offset, size in before:
                copy(encoder, source._internal, start, target._internal, offset, size)
            if dispatches:
                self._encode_pass(encoder, dispatches)
            for source, start, target, offset, size in after:
                copy(encoder, source._internal, start, target._internal, offset, size)
            self._finished[0] = lib.wgpuCommandEncoderFinish(encoder, null)
        finally:
            lib.wgpuCommandEncoderRelease(encoder)

    def _encode_pass(self, encoder: object, dispatches: Sequence[Any]) -> None:
        lib, null = self._lib, self._ffi.NULL
        set_pipeline = lib.wgpuComputePassEncoderSetPipeline
        set_bind_group = lib.wgpuComputePassEncoderSetBindGroup
        dispatch = lib.wgpuComputePassEncoderDispatchWorkgroups
        compute = lib.wgpuCommandEncoderBeginComputePass(encoder, null)
        try:
            current = None
            for pipeline, bind_group, x, y, z, _ in dispatches:
                if pipeline is not current:
                    current = pipeline
                    set_pipeline(compute, pipeline._internal)
                set_bind_group(compute, 0, bind_group._internal, 0, null)
                dispatch(compute, x, y, z)
            lib.wgpuComputePassEncoderEnd(compute)
        finally:
            lib.wgpuComputePassEncoderRelease(compute)

    def _complete(
        self,
        request: Callable[..., object],
        arguments: Sequence[object],
        info: Any,
        success: int,
        submit: int | None = None,
    ) -> None:
        """Polls in this thread. wgpu would hand the wait to its own, and have two to wake."""
        poll = self._checked.wgpuDevicePoll
        until = self._ffi.NULL if submit is None else self._ffi.new("uint64_t *", submit)
        info.userdata1 = ticket = self._ffi.cast("void *", next(_tickets))
        deadline, sleeps = perf_counter() + self.spin_seconds, False
        try:
            self.refuse_destroyed()
            request(*arguments, info[0])
            while ticket not in _outcomes:
                self.refuse_destroyed()
                poll(self._gpu._internal, sleeps, until)
                sleeps = perf_counter() >= deadline
        finally:
            status = _outcomes.pop(ticket, None)
        self.refuse_destroyed()
        if status != success:
            raise DeviceError(f"the device did not finish its work (status {status})")

    def refuse_destroyed(self) -> None:
        if self._gpu._poller is None:
            raise DeviceError("the device has been destroyed")


def _callback_info(ffi: Any, lib: Any, kind: str) -> Any:
    mode = lib.WGPUCallbackMode_AllowProcessEvents
    return ffi.new(f"{kind}Info *", {"mode": mode, "callback": _callback(ffi, kind)})


@functools.cache
def _callback(ffi: Any, kind: str) -> object:
    """Kept for good, since wgpu may answer a request long after its wait has failed."""

    def note(status: int, message: object, ticket: object, unused: object) -> None:
        _outcomes[ticket] = status

    return ffi.callback(kind, note)


@functools.cache
def _array_types(ffi: Any) -> dict[str, Any]:
    """In one declaration, since cffi takes 10 ms to parse each, and wgpu's methods need 17."""
    names = ("BindGroupEntry", "BindGroupLayoutEntry", "BindGroupLayout", "ShaderSourceWGSL")
    function = ffi.typeof(f"void(*)({', '.join(f'WGPU{name}(*)[]' for name in names)})")
    return {name: pointer.item for name, pointer in zip(names, function.args, strict=True)}


def bind_group(gpu: Any, layout: Any, ranges: Sequence[tuple[Any, int, int]]) -> GPUBindGroup:
    """`create_bind_group` for buffers with their offsets and sizes, at a third of its cost."""
    native = sys.modules[type(gpu).__module__]
    ffi = native.ffi
    null = ffi.NULL
    # Fields go by position here, which is fastest. Each struct starts with its extensions.
    entries = ffi.new(
        _array_types(ffi)["BindGroupEntry"],
        [(null, at, buffer._internal, start, n) for at, (buffer, start, n) in enumerate(ranges)],
    )
    wanted = (null, (null, 0), layout._internal, len(ranges), entries)
    handle = native.libf.wgpuDeviceCreateBindGroup(gpu._internal, [wanted])
    group: GPUBindGroup = native.GPUBindGroup("", handle, gpu)
    return group


def compute_pipeline(
    gpu: Any, name: str, wgsl: str, binding_types: Sequence[str]
) -> tuple[GPUComputePipeline, GPUBindGroupLayout]:
    """With one group of buffers, and `main` as its entry point. Any thread may call it."""
    native = sys.modules[type(gpu).__module__]
    ffi, types = native.ffi, _array_types(native.ffi)
    texts = [ffi.from_buffer(text.encode()) for text in (name, wgsl, "main")]
    label, code, main = ((text, len(text)) for text in texts)

    def create(kind: str, **fields: object) -> Any:
        handle = getattr(native.libf, f"wgpuDeviceCreate{kind}")(gpu._internal, [fields])
        return getattr(native, f"GPU{kind}")(name, handle, gpu)

    kinds = [native.enummap[f"BufferBindingType.{kind}"] for kind in binding_types]
    stage = ShaderStage.COMPUTE
    rows = [{"binding": i, "visibility": stage, "buffer": {"type": k}} for i, k in enumerate(kinds)]
    entries = ffi.new(types["BindGroupLayoutEntry"], rows)
    group = create("BindGroupLayout", entryCount=len(entries), entries=entries)
    groups = ffi.new(types["BindGroupLayout"], [group._internal])
    layout = create("PipelineLayout", bindGroupLayoutCount=1, bindGroupLayouts=groups)
    chain = {"sType": native.lib.WGPUSType_ShaderSourceWGSL}
    source = ffi.new(types["ShaderSourceWGSL"], [{"chain": chain, "code": code}])
    module = create("ShaderModule", nextInChain=ffi.addressof(source[0], "chain"))
    compute = {"module": module._internal, "entryPoint": main}
    return create("ComputePipeline", label=label, layout=layout._internal, compute=compute), group


def device_count() -> int:
    """How many devices exist in this process, whoever made them."""
    diagnostics: Any = wgpu.diagnostics
    return int(diagnostics.object_counts.get_dict()["Device"]["count"])


def is_out_of_memory(error: GPUError) -> bool:
    return "memory" in str(error).lower()


def binding_fault(error: GPUError) -> str:
    """Why wgpu would not bind a buffer, as the end of a sentence about that buffer."""
    if "doesn't match Device" in str(error):
        return "belongs to another device"
    return "has been destroyed" if "destroyed" in str(error) else "cannot be bound"


def shader_fault(error: GPUError) -> str:
    """What wgpu says of a shader, without the preamble."""
    preamble = r"\AValidation Error\s+Caused by:\s+In \w+\s+(Shader '' parsing error: |Shader )?"
    return re.sub(preamble, "", str(error)).rstrip()


def shader_position(fault: str, wgsl: str) -> "Position | None":
    """Where the excerpt in `fault` points: its last underline, or else where it starts."""
    from ..planning.wgsl import Position  # Only an error needs it.

    lines = wgsl.split("\n")
    underlines = re.findall(r"^ *(\d+)( │.*)\n *( │[ │]*)[-^]+(?: |$)", fault, re.MULTILINE)
    for number, shown, indent in underlines[-1:]:
        margin = len(shown.rstrip()) - len(lines[int(number) - 1].rstrip())
        return Position(int(number), max(1, len(indent) - margin + 1))
    start = re.search(r"┌─ \w*:(\d+):(\d+)", fault)
    return Position(int(start[1]), int(start[2])) if start else None
