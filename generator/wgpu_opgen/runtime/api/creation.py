"""The ways to make a tensor other than by an op."""

import copy
import copyreg
import math
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex

from ..gpu import kernels
from ..gpu.assignment import Assignment
from ..gpu.device import Device, as_device
from ..gpu.forms import Form, form_of
from ..gpu.memory import Lease
from ..gpu.webgpu import BufferUsage, GPUBuffer, GPUDevice
from ..gpu.work import Block
from ..language.errors import ArgumentError, Error
from ..planning.buffers import padded
from ..planning.spec import Shape, TensorSpec, dtype_name, plain_name, reshaped, whole_sizes
from .host_data.elements import HostArray
from .host_data.intake import host_array, is_raw, raw_array
from .tensor import Tensor, duplicate, launch
from .tracing.active import current_trace


def tensor(
    data: object,
    dtype: object = None,
    *,
    shape: Iterable[SupportsIndex] | None = None,
    device: Device | GPUDevice | None = None,
) -> Tensor:
    """Copies data to the GPU.

    Args:
        data: A number, nested lists, a numpy array, a torch tensor, any buffer, or a `Tensor`.
            Plain bytes are read as elements of `dtype`: two to a byte for int4 and uint4. Those
            of "bfloat16" become float32.
        dtype: A name such as "float16", or numpy's or torch's dtype. By default the data's own,
            except that Python numbers, float64 and int64 become float32 and int32. A value
            that does not fit is an error.
        shape: Another shape for the same elements, in which one size may be -1.
        device: By default the given tensor's device, or the default device.
    """
    if dtype is not None and plain_name(dtype) == "bfloat16" and is_raw(data):
        data, dtype = raw_array("data", data, "bfloat16"), None
    name = None if dtype is None else dtype_name(dtype)
    if shape is not None:
        shape = whole_sizes(shape if isinstance(shape, Iterable) else [shape])
    if (source := as_tensor(data)) is not None:
        device = as_device(device or source.device)
        sizes = source.shape if shape is None else reshaped(source.shape, shape)
        if device is source.device and name in (None, source.dtype):
            return duplicate(source).reshape(sizes)
        array = raw_array("data", source.tobytes(), source.dtype, count=source.size)
        spec = TensorSpec(sizes, name or source.dtype)
    else:
        if isinstance(data, HostArray):
            array = data
        elif name and is_raw(data):
            count = None if shape is None else math.prod(map(int, shape))
            array = raw_array("data", data, name, big_endian=_is_big_endian(dtype), count=count)
        else:
            array = host_array("data", data)
        sizes = array.shape if shape is None else reshaped(array.shape, shape)
        spec = TensorSpec(sizes, name or array.default_dtype)
    form = form_of(as_device(device), spec, "data")
    return upload(form, array, array.encode(spec.dtype))


def zeros(
    shape: Iterable[SupportsIndex] | SupportsIndex,
    dtype: object = "float32",
    *,
    device: Device | GPUDevice | None = None,
) -> Tensor:
    """A tensor of zeros."""
    spec = TensorSpec(shape if isinstance(shape, Iterable) else [shape], dtype)
    return launch(Assignment.of(form_of(as_device(device), spec), kernels.ZERO), [])[-1]


empty = zeros
"""A tensor to pass as `out` holds zeros too, never what another tensor left behind."""


def wrap(
    buffer: GPUBuffer,
    shape: Iterable[SupportsIndex],
    dtype: object = "float32",
    *,
    offset: int = 0,
    device: Device | GPUDevice | None = None,
) -> Tensor:
    """A tensor in your own buffer, which is neither copied nor ever destroyed.

    Calls that use the tensor are submitted at once, so they stay in order with your own work.

    Args:
        buffer: A buffer with the STORAGE usage. An int16 takes four bytes, and a bool one.
        offset: In bytes, a multiple of the device's `min_storage_buffer_offset_alignment`.
        device: The device that made the buffer, if it is not the default device.
    """
    if not isinstance(buffer, GPUBuffer):
        raise ArgumentError(f"buffer must be a wgpu.GPUBuffer, got {type(buffer).__name__}")
    if not buffer.usage & BufferUsage.STORAGE:
        raise ArgumentError("buffer must have the STORAGE usage")
    if _is_big_endian(dtype):
        raise ArgumentError(f"a GPU buffer is little-endian, so its dtype cannot be {dtype}")
    form = form_of(as_device(device), TensorSpec(shape, dtype))
    alignment = form.engine.info.limits.min_storage_buffer_offset_alignment
    if not isinstance(offset, SupportsIndex) or (offset := operator.index(offset)) % alignment:
        raise ArgumentError(f"offset must be a multiple of {alignment} bytes, got {offset!r}")
    if not 0 <= offset <= buffer.size - padded(form.nbytes):
        raise ArgumentError(
            f"{form.spec} takes {padded(form.nbytes)} bytes, "
            f"which a buffer of {buffer.size} bytes does not have at offset {offset}"
        )
    if not form.nbytes:
        return empty(form.spec.shape, form.spec.dtype, device=form.device)
    lease = Lease()
    lease.block = Block(buffer, offset, shared=True)
    with form.engine.access():
        form.engine.check_shared(lease.block, "the tensor")
    return Tensor(form, lease)


def restore(data: bytes, dtype: str, shape: Shape) -> Tensor:
    """Unpickles a tensor, onto the default device."""
    try:
        return tensor(data, dtype, shape=shape)
    except Error as error:
        return _Stranded(error, (data, dtype, shape))


copyreg.pickle(Tensor, lambda tensor: (restore, (tensor.tobytes(), tensor.dtype, tensor.shape)))


class _Stranded(Tensor):
    """An unpickled tensor that the device could not take. Each use raises the reason.

    An error while unpickling would kill a `multiprocessing` worker, and so hang its pool.
    """

    __slots__ = ("_error", "_pickled")

    def __init__(self, error: Error, pickled: tuple[bytes, str, Shape]) -> None:
        self._error, self._pickled = error, pickled

    def __getattr__(self, name: str) -> Any:
        if name in ("_form", "_lease"):
            raise copy.copy(self._error)
        return object.__getattribute__(self, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, self._pickled

    def __repr__(self) -> str:
        return f"<Tensor on no device: {self._error}>"


def is_tensor(value: object) -> bool:
    """Whether `value` is a `Tensor` of this or of another generated package."""
    return hasattr(type(value), "gpu_buffer")


def is_described(value: object) -> bool:
    """Whether it is a tensor or a spec, of this or of another generated package."""
    return is_tensor(value) or type(value).__name__ == TensorSpec.__name__


def as_tensor(value: Any) -> Tensor | None:
    """Our view of a tensor, which for another package's shares its buffer. Else None."""
    if isinstance(value, Tensor):
        return value
    if not is_tensor(value):
        return None
    try:
        binding = value.gpu_buffer()
    except ValueError as error:  # The other package's errors are not ours.
        raise ArgumentError(str(error)) from error
    return wrap(
        binding.buffer, value.shape, value.dtype, offset=binding.offset, device=value.device
    )


def upload(form: Form, array: HostArray, data: memoryview, *, read_only: bool = False) -> Tensor:
    """A tensor of `data`, which is `array` in the form's dtype."""
    trace, engine = current_trace(), form.engine
    engine.check_caller()
    with engine.lock:  # Most small uploads need nothing of wgpu yet.
        lease = engine.pool.reuse(form.shelf)
        # Only now: until the block is ours, a finalizer may queue work that reads it.
        if lease and data and engine.queue.takes_upload(len(data)):
            engine.queue.uploads.add(lease.block.buffer, data)
        else:
            with engine.access():
                lease = lease or engine.pool.lease(form.shelf)
                if data:
                    engine.transfers.write(lease.block.buffer, data)
    result = Tensor(form, lease)
    if trace is None:
        return result
    trace.add_upload(form, lease, array)
    # A replay repeats no upload, so it must start from a copy that nothing has written to.
    return result if read_only else duplicate(result)


def _is_big_endian(dtype: object) -> bool:
    return getattr(dtype, "byteorder", None) == ">"
