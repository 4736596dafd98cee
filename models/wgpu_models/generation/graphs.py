"""The compiled graphs that work on one cache. Each is built when it is first needed."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import wgpu_ops as ops

from .cache import Cache
from .network import Network, Place
from .sampling import Sampling

LARGEST_CHUNK = 512
_SMALLEST_BOUND = 256


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


class Graphs:
    """Between steps the token and its position stay on the GPU, so a step takes no input."""

    def __init__(self, network: Network, cache: Cache) -> None:
        self.cache = cache
        self._network, self._device = network, network.storage.device
        self._compiled: dict[tuple[object, ...], ops.Recording[Any]] = {}
        self._token = ops.zeros((1, 1), "int32", device=self._device)
        self._position = ops.zeros(1, "int32", device=self._device)
        self._seed = ops.zeros(1, "uint32", device=self._device)
        self._penalty = ops.zeros(1, device=self._device)
        self._penalties = ops.zeros(network.shape.vocabulary, device=self._device)
        """For each token: the penalty if the text has it, or else 1."""

    def feed(self, ids: Sequence[int], start: int, size: int, wants_logits: bool) -> Any:
        """Puts `ids`, padded to `size`, into the cache from `start` on. It may give logits."""
        end = start + len(ids)
        run = self._graph(self._chunk, size, self._bound(max(end, size)), wants_logits)
        padded = np.zeros((1, size), np.int32)
        padded[0, : len(ids)] = ids
        return run(padded, [end - 1], [len(ids)])

    def begin(self, ids: Sequence[int], sampling: Sampling) -> None:
        """Makes the last of `ids` the token of the next step. The cache must have the others."""
        state: list[tuple[ops.Tensor, object]] = [
            (self._token, [[ids[-1]]]),
            (self._position, [len(ids) - 1]),
            (self._seed, [sampling.seed]),
        ]
        if sampling.repetition_penalty != 1:
            penalties = np.ones(self._penalties.shape, np.float32)
            penalties[ids] = sampling.repetition_penalty
            state += [(self._penalty, [sampling.repetition_penalty]), (self._penalties, penalties)]
        # All uploads first: one that follows a call costs a submit.
        values = [ops.tensor(data, target.dtype, device=self._device) for target, data in state]
        for (target, _), value in zip(state, values, strict=True):
            ops.Identity()(value, out=target)

    def step(self, length: int, sampling: Sampling) -> ops.PendingRead:
        """Starts on the token after the first `length`, which is then that of the next step."""
        run = self._graph(self._step, self._bound(length), sampling.repetition_penalty != 1)
        run(temperature=sampling.temperature, top_k=sampling.top_k, top_p=sampling.top_p)
        return self._token.start_read()

    def _bound(self, length: int) -> int:
        return min(max(power_of_two(length), _SMALLEST_BOUND), self.cache.capacity)

    def _graph(self, build: Callable[..., ops.Recording[Any]], *key: object) -> ops.Recording[Any]:
        if (build.__name__, *key) not in self._compiled:
            self._compiled[build.__name__, *key] = build(*key)
        return self._compiled[build.__name__, *key]

    def _chunk(self, size: int, bound: int, wants_logits: bool) -> ops.Recording[Any]:
        # Other sizes are too brief to repay shaders of their own.
        graph = ops.Graph(self._device, exact_sizes=size in (1, LARGEST_CHUNK))
        ids = graph.input(ops.TensorSpec((1, size), "int32"))
        # Copies, since calls that take an input are bound anew for each buffer that it comes in.
        last, count = (graph.copy(graph.input(ops.TensorSpec((1,), "int32"))) for _ in range(2))
        place = Place(last, bound, count if size > 1 else None)
        logits = self._network.logits(graph, ids, self.cache, place)
        # Without logits, the graph drops all that follows the last layer's attention.
        return graph.compile(logits if wants_logits else None)

    def _step(self, bound: int, penalizes: bool) -> ops.Recording[Any]:
        graph = ops.Graph(self._device, exact_sizes=True)
        token, position = graph.constant(self._token), graph.constant(self._position)
        logits = self._network.logits(graph, token, self.cache, Place(position, bound))
        if penalizes:
            logits = self._penalized(graph, logits)
        graph.call(
            ops.Sample(),
            logits,
            self._seed,
            position,  # It is the draw's counter, which Sample advances.
            temperature=graph.scalar("temperature", 0.0),
            top_k=graph.scalar("top_k", 0),
            top_p=graph.scalar("top_p", 1.0),
            out=token,
        )
        return graph.compile()

    def _penalized(self, graph: ops.Graph, logits: ops.Value) -> ops.Value:
        every_id = np.arange(self._penalties.size, dtype=np.int32)
        is_last = graph.call(ops.Equal(), every_id, self._token.reshape(1))
        graph.call(ops.Where(), is_last, self._penalty, self._penalties, out=self._penalties)
        both = (graph.call(op, logits, self._penalties) for op in (ops.Mul(), ops.Div()))
        result: ops.Value = graph.call(ops.Where(), graph.call(ops.Less(), logits, 0.0), *both)
        return result
