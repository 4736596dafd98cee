"""Elementwise ops in float64 or exact integers, in forms that neither overflow nor cancel."""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from reference.normalization import Array

_erf = np.vectorize(math.erf, otypes=[float])
_erfc = np.vectorize(math.erfc, otypes=[float])


def _exactly(function: Callable[..., Any], *inputs: Array) -> Array:
    """Applies `function` to Python's integers, and wraps the results to the first input's dtype."""
    wrapped = np.vectorize(lambda *each: int(function(*each)) % 2**64, otypes=[np.uint64])
    results: Array = wrapped(*(x.astype(object) for x in inputs))
    return results.astype(inputs[0].dtype)


def _sigmoid(x: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


def _gated(x: Array, gate: Array) -> Array:
    """A closed gate gives a zero even for an infinity."""
    return np.where(gate == 0, np.copysign(0, x), x * gate)


def gelu(x: Array, approximate: str = "none") -> Array:
    if approximate == "tanh":
        return _gated(x, _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)))
    return _gated(x, _erfc(-x / math.sqrt(2)) / 2)


def swish(x: Array, alpha: float = 1.0) -> Array:
    return _gated(x, _sigmoid(alpha * x))


def elu(x: Array, alpha: float = 1.0) -> Array:
    return np.where(x < 0, alpha * np.expm1(x), x)


def shrink(x: Array, lambd: float = 0.5, bias: float = 0.0) -> Array:
    if x.dtype.kind == "f":
        return np.where(x < -lambd, x + bias, np.where(x > lambd, x - bias, 0))
    step = Fraction(bias)
    return _exactly(lambda n: n + step if n < -lambd else n - step if n > lambd else 0, x)


def divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return a / b
    return _exactly(lambda n, d: Fraction(n, d) if d else 0, a, b)


def power(x: Array, y: Array) -> Array:
    if x.dtype.kind == "f":
        return np.asarray(np.power(x, y.astype(np.float64)))
    return _exactly(lambda b, n: pow(b, abs(int(n)), 2**64) if n >= 0 or abs(b) == 1 else 0, x, y)


def bit_shift(x: Array, y: Array, direction: str) -> Array:
    counts = np.where((y < 0) | (y > 64), 64, y)
    return _exactly(lambda n, by: n << by if direction == "LEFT" else n >> by, x, counts)


def bias_split_gelu(x: Array, bias: Array) -> Array:
    values, gates = np.split(x + bias, 2, axis=-1)
    return np.asarray(values * gelu(gates))


UNARY: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "Celu": lambda x, alpha=1.0: np.where(x < 0, alpha * np.expm1(x / alpha), x),
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Elu": elu,
    "Erf": _erf,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "FastGelu": lambda x, bias=None: gelu(x if bias is None else x + bias, "tanh"),
    "Floor": np.floor,
    "Gelu": gelu,
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: _gated(x, np.clip((x + 3) / 6, 0, 1)),
    "LeakyRelu": lambda x, alpha=0.01: np.where(x < 0, alpha * x, x),
    "Log": np.log,
    "Log1p": np.log1p,
    "Mish": lambda x: _gated(x, np.tanh(np.logaddexp(0, x))),
    "Neg": np.negative,
    "QuickGelu": lambda x, alpha=1.702: swish(x, alpha),
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.where(x <= 0, np.zeros_like(x), x),
    "Round": np.round,
    "Selu": lambda x, alpha=1.67326324, gamma=1.05070099: gamma * elu(x, alpha),
    "Shrink": shrink,
    "Sigmoid": _sigmoid,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Softsign": lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))),
    "Sqrt": np.sqrt,
    "Swish": swish,
    "Tan": np.tan,
    "Tanh": np.tanh,
    "ThresholdedRelu": lambda x, alpha=1.0: np.where(x > alpha, x, 0),
}
"""The ops from one float to another."""

FORMULAS: dict[str, Callable[..., Any]] = {
    **UNARY,
    "BiasAdd": lambda x, bias, skip: x + bias + skip,
    "BiasGelu": lambda a, b: gelu(a + b),
    "BiasSplitGelu": bias_split_gelu,
    "BitShift": bit_shift,
    "GeGLU": lambda a, b, approximate="none": gelu(a, approximate) * b,
    "Div": divide,
    "FloorDiv": np.floor_divide,
    "Mean": lambda *inputs: functools.reduce(np.add, inputs) / len(inputs),
    "Mod": lambda a, b, fmod=0: np.fmod(a, b) if fmod else np.remainder(a, b),
    "NotEqual": np.not_equal,
    "Pow": power,
}
"""By the op's name. For the other ops, onnx's evaluator serves."""
