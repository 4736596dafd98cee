"""wgpu-models, in a worker process."""

import functools
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import wgpu_ops as ops
from wgpu_models import Generator, InferenceSession

from . import onnx_decoder
from .shapes import Shape
from .timing import DECODE, DEEP, GRAPH, PROMPT, Figures, decode_graph, median_speed


class Text:
    def __init__(self, shape: Shape, folder: Path) -> None:
        self._shape = shape
        self._generator = Generator(folder, dtype="float16", bits=4)
        # The longest comes first, since a cache that grows drops its graphs.
        self._prompts = {n: shape.ids(n) for n in (shape.depth, shape.prompt, 1)}
        for length in self._prompts:
            self._afresh(length, 3)

    def measure(self) -> Figures:
        shape, new = self._shape, self._shape.new_tokens
        return {
            "adapter": ops.default_device().name,
            DECODE: median_speed(new, lambda: self._afresh(1, new)),
            PROMPT: median_speed(shape.prompt, lambda: self._afresh(shape.prompt, 1)),
            # The run that is not counted leaves the context in the cache.
            DEEP: median_speed(new, lambda: self._generate(shape.depth, new)),
        }

    def profiles(self) -> Figures:
        return {
            DEEP: _profile(lambda: self._generate(self._shape.depth, 1)),
            PROMPT: _profile(lambda: self._afresh(self._shape.prompt, 1)),
            DECODE: _profile(lambda: self._afresh(1, 1)),
        }

    def _afresh(self, length: int, count: int) -> None:
        self._generator.forget()
        self._generate(length, count)

    def _generate(self, length: int, count: int) -> None:
        ids = self._generator.generate(self._prompts[length], max_new_tokens=count, temperature=0)
        assert len(list(ids)) == count


class Graph:
    def __init__(self, shape: Shape, folder: Path) -> None:
        self._shape = shape
        self._session = InferenceSession(folder / onnx_decoder.PLAIN)
        self._binding = self._session.io_binding()
        self._binding.bind_output("logits")
        for past, present in onnx_decoder.caches(shape).items():
            cache = ops.zeros((1, shape.kv_heads, shape.new_tokens, shape.head_size), "float16")
            self._binding.bind_ortvalue_input(past, cache)
            self._binding.bind_ortvalue_output(present, cache)
        self._decode = functools.partial(decode_graph, shape, self._step)
        self._logits = self._decode(4)

    def measure(self) -> Figures:
        new = self._shape.new_tokens
        return {GRAPH: median_speed(new, lambda: self._decode(new)), "logits": self._logits}

    def profiles(self) -> Figures:
        return {GRAPH: _profile(lambda: self._decode(1))}

    def _step(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> Any:
        self._binding.bind_cpu_input("input_ids", ids)
        self._binding.bind_cpu_input("attention_mask", mask)
        self._session.run_with_iobinding(self._binding)
        return self._binding.get_outputs()[0].numpy()


def _profile(call: Callable[[], object]) -> dict[str, tuple[int, float]]:
    """For each kind of pass, its count and the GPU's seconds in all."""
    with ops.profile() as profile:
        call()
    times = defaultdict(list)
    for each in profile.passes:
        times[f"{each.op.rpartition('.')[2]} {each.name}"].append(each.seconds)
    return {name: (len(seconds), sum(seconds)) for name, seconds in times.items()}
