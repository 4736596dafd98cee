"""ONNX Runtime WebGPU, in a worker process. The cache stays on the GPU and is updated in place."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from .. import onnx_runtime
from . import onnx_decoder
from .shapes import Shape
from .timing import GRAPH, PROMPT, Figures, decode_graph, median_speed


class _Bound:
    """A session for runs of `new` tokens, with a cache of `capacity`."""

    def __init__(self, shape: Shape, path: Path, new: int, capacity: int) -> None:
        captures = path.name == onnx_decoder.CAPTURED
        options = onnx_runtime.session_options(
            enableGraphCapture=str(int(captures)), validationMode="disabled"
        )
        self._session = onnxruntime.InferenceSession(path, options, enable_fallback=0)
        self._binding = self._session.io_binding()
        allocate = functools.partial(
            self._session.create_ortvalue_from_shape_and_type, device_type="webgpu"
        )
        self._logits = allocate((1, 1, shape.vocabulary), np.float16)
        self._binding.bind_ortvalue_output("logits", self._logits)
        size = (1, shape.kv_heads, capacity, shape.head_size)
        self._caches = {
            pair: allocate(size, np.float16) for pair in onnx_decoder.caches(shape).items()
        }
        for (past, present), cache in self._caches.items():
            self._binding.bind_ortvalue_input(past, cache)
            self._binding.bind_ortvalue_output(present, cache)
        # A captured graph reads the tensors that it was captured with.
        lengths = {"input_ids": new, "attention_mask": capacity} if captures else {}
        self._fixed = {name: allocate((1, length), np.int64) for name, length in lengths.items()}
        for name, value in self._fixed.items():
            self._binding.bind_ortvalue_input(name, value)

    def step(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Any:
        for name, data in {"input_ids": ids, "attention_mask": mask}.items():
            if self._fixed:
                self._fixed[name].update_inplace(data)
            else:
                self._binding.bind_cpu_input(name, data)
        self._session.run_with_iobinding(self._binding)
        return self._logits.numpy()


class Prompt:
    def __init__(self, shape: Shape, folder: Path) -> None:
        self._length = shape.prompt
        bound = _Bound(shape, folder / onnx_decoder.PRUNED, shape.prompt, shape.prompt)
        ids = np.array([shape.ids(shape.prompt)], np.int64)
        self._run = functools.partial(bound.step, ids, np.ones_like(ids))
        self._run()

    def measure(self) -> Figures:
        return {"version": onnxruntime.__version__, PROMPT: median_speed(self._length, self._run)}


class Graph:
    def __init__(self, shape: Shape, folder: Path) -> None:
        self._new = shape.new_tokens
        bound = _Bound(shape, folder / onnx_decoder.CAPTURED, 1, shape.new_tokens)
        self._decode = functools.partial(decode_graph, shape, bound.step)
        self._logits = self._decode(4)

    def measure(self) -> Figures:
        speed = median_speed(self._new, lambda: self._decode(self._new))
        return {GRAPH: speed, "logits": self._logits}
