"""The recurrent layers' formulas in float64, with inputs in ONNX's order and attributes by name."""

from collections.abc import Callable
from typing import Any

import numpy as np

from reference.normalization import Array

Activation = Callable[[Array], Array]
Cell = Callable[..., tuple[Array, Array]]

ACTIVATIONS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "Relu": (lambda x: np.maximum(x, 0), ()),
    "Tanh": (np.tanh, ()),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), ()),
    "Affine": (lambda x, a, b: a * x + b, (1, 0)),
    "LeakyRelu": (lambda x, a: np.where(x < 0, a * x, x), (0.01,)),
    "ThresholdedRelu": (lambda x, a: np.where(x > a, x, 0), (1,)),
    "ScaledTanh": (lambda x, a, b: a * np.tanh(b * x), (1, 1)),
    "HardSigmoid": (lambda x, a, b: np.clip(a * x + b, 0, 1), (0.2, 0.5)),
    "Elu": (lambda x, a: np.where(x < 0, a * np.expm1(x), x), (1,)),
    "Softsign": (lambda x: x / (1 + abs(x)), ()),
    "Softplus": (lambda x: np.logaddexp(x, 0), ()),
}
"""Each function, and the defaults of the coefficients that it takes."""


def _activations(defaults: list[str], attrs: dict[str, Any]) -> list[Activation]:
    given = [iter(attrs.get(name, ())) for name in ("activation_alpha", "activation_beta")]

    def bound(name: str) -> Activation:
        function, usual = ACTIVATIONS[name]
        coefficients = [next(each, default) for each, default in zip(given, usual, strict=False)]
        return lambda x: np.asarray(function(x, *coefficients))

    return list(map(bound, attrs.get("activations", 2 * defaults)))


def _layer(
    cell: Cell, defaults: list[str], inputs: tuple[Any, ...], attrs: dict[str, Any]
) -> tuple[Array, Array, Array]:
    padded: list[Any] = [*inputs, *[None] * 5]
    x, w, r, bias, lengths, hidden, memory, peepholes = padded[:8]
    if attrs.get("layout"):
        x = x.swapaxes(0, 1)
        hidden, memory = (a if a is None else a.swapaxes(0, 1) for a in (hidden, memory))
    (steps, batch, _), (directions, rows, units) = x.shape, r.shape
    zeros = np.zeros((directions, batch, units))
    hidden, memory = (zeros + (0 if start is None else start) for start in (hidden, memory))
    bias = np.zeros((directions, 2 * rows)) if bias is None else bias
    peepholes = np.zeros((directions, 3 * units)) if peepholes is None else peepholes
    activations, bound = _activations(defaults, attrs), attrs.get("clip", np.inf)
    y = np.zeros((steps, *zeros.shape))
    for d, b in np.ndindex(directions, batch):
        times = range(steps if lengths is None else lengths[b])
        for t in reversed(times) if d or attrs.get("direction") == "reverse" else times:
            hidden[d, b], memory[d, b] = cell(
                (w[d] @ x[t, b] + bias[d, :rows]).reshape(-1, units),
                lambda state, d=d: (r[d] @ state + bias[d, rows:]).reshape(-1, units),
                (hidden[d, b], memory[d, b], peepholes[d].reshape(3, units)),
                (lambda sums: np.clip(sums, -bound, bound), *activations[d * len(defaults) :]),
            )
            y[t, d, b] = hidden[d, b]
        if not times:
            hidden[d, b] = memory[d, b] = 0
    if attrs.get("layout"):
        return y.transpose(2, 0, 1, 3), hidden.swapaxes(0, 1), memory.swapaxes(0, 1)
    return y, hidden, memory


def rnn(*inputs: Any, **attrs: Any) -> tuple[Array, ...]:
    def cell(x: Array, recurrent: Activation, state: Any, functions: Any) -> tuple[Array, Array]:
        (hidden, memory, _), (clip, f, *_) = state, functions
        return f(clip(x + recurrent(hidden)))[0], memory

    return _layer(cell, ["Tanh"], inputs, attrs)[:2]


def gru(*inputs: Any, **attrs: Any) -> tuple[Array, ...]:
    def cell(x: Array, recurrent: Activation, state: Any, functions: Any) -> tuple[Array, Array]:
        (hidden, memory, _), (clip, f, g, *_) = state, functions
        update, reset, _ = f(clip(x + recurrent(hidden)))
        resets_last = attrs.get("linear_before_reset")
        recalled = reset * recurrent(hidden) if resets_last else recurrent(reset * hidden)
        return (1 - update) * g(clip(x + recalled))[2] + update * hidden, memory

    return _layer(cell, ["Sigmoid", "Tanh"], inputs, attrs)[:2]


def lstm(*inputs: Any, **attrs: Any) -> tuple[Array, ...]:
    def cell(x: Array, recurrent: Activation, state: Any, functions: Any) -> tuple[Array, Array]:
        (hidden, memory, peepholes), (clip, f, g, h, *_) = state, functions
        sums = x + recurrent(hidden)
        admitted, _, kept = f(clip(sums[:3] + peepholes * memory))
        kept = 1 - admitted if attrs.get("input_forget") else kept
        memory = kept * memory + admitted * g(clip(sums[3]))
        return f(clip(sums[1] + peepholes[1] * memory)) * h(memory), memory

    return _layer(cell, ["Sigmoid", "Tanh", "Tanh"], inputs, attrs)


LAYERS = {"ai.onnx.RNN": rnn, "ai.onnx.GRU": gru, "ai.onnx.LSTM": lstm}
