"""A tensor's values as host data, read at once or waited for later."""

import math
import sys
from typing import Any

from ..gpu.forms import Form
from ..gpu.transfer import Fetch
from ..gpu.webgpu import GPUBuffer
from ..language.dtypes import DTYPES
from ..language.errors import ArgumentError
from .host_data import elements, nibbles
from .tracing.active import refuse_while_recording


class Readable:
    __slots__ = ()
    _form: Form

    def tolist(self) -> Any:
        """Nested lists of Python numbers, or one number for rank 0."""
        return elements.nested_list(self._host_bytes(), self._form.spec)

    def item(self) -> Any:
        """Its one element, as a Python number."""
        spec = self._form.spec
        if math.prod(spec.shape) != 1:
            raise ArgumentError(f"item() takes a tensor of one element, and this is {spec}")
        value = self.tolist()
        for _ in spec.shape:
            (value,) = value
        return value

    def numpy(self) -> Any:
        """A new numpy array. The program must have imported numpy."""
        return self.__array__()

    def tobytes(self) -> bytes:
        """The elements in row-major order, each at its dtype's own width."""
        return self._host_bytes().tobytes()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ArgumentError("a tensor cannot leave the GPU without a copy")
        engine, spec = self._form.engine, self._form.spec
        engine.check_caller()
        numpy = sys.modules.get("numpy")
        if numpy is None:
            raise ArgumentError("import numpy before converting a tensor to an array")
        with engine.lock:
            data = engine.landing.array(numpy, self._form.nbytes)
        self._read_into(memoryview(data))
        if spec.dtype in nibbles.DTYPES:
            count = math.prod(spec.shape)
            data = numpy.asarray(nibbles.unpacked(memoryview(data), spec.dtype, count))
        own = DTYPES[spec.dtype].host_name
        values = data.view(elements.ON_GPU.get(own, own))
        values = values.astype(own, copy=False).reshape(spec.shape)
        return values if dtype is None else values.astype(dtype, copy=False)

    def _host_bytes(self) -> memoryview:
        data = bytearray(self._form.nbytes)
        self._read_into(memoryview(data))
        return elements.narrowed(data, self._form.spec.dtype)

    def _read_into(self, data: memoryview) -> None:
        raise NotImplementedError


class PendingRead(Readable):
    """What `Tensor.start_read` returns. Its methods wait for the calls before it, and no others."""

    __slots__ = ("_data", "_faults", "_fetch", "_form")

    def __init__(self, form: Form, buffer: GPUBuffer) -> None:
        """The caller holds the device's lock."""
        engine = form.engine
        self._form = form
        self._data = memoryview(bytearray(form.nbytes))
        self._faults = engine.faults.snapshot() if engine.faults.armed else None
        parts = [(buffer, 0, self._data)] if self._data else []
        if self._faults:
            parts.append(self._faults)
        self._fetch: Fetch | None = engine.transfers.start(parts) if parts else None

    def __repr__(self) -> str:
        return f"<PendingRead of {self._form.spec}>"

    def _read_into(self, data: memoryview) -> None:
        refuse_while_recording("read a tensor")
        engine = self._form.engine
        with engine.access():
            if self._fetch:
                engine.transfers.finish(self._fetch)
                self._fetch = None
                if self._faults:
                    engine.faults.raise_seen(self._faults)
        data[:] = self._data
