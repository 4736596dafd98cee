"""Makes a case's data from its recipe."""

import functools
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..runtime.language.dtypes import DTYPES
from .case import TOLERANCES, CaseTensor

Array = NDArray[Any]

PERIOD = 2 * 131_071
"""A large tensor repeats a block of this many random values, so that it is quick to make.

Twice a prime: no row or tile lines up with it, and float16 blocks are whole words.
"""

RECIPES = {
    "values": ("values",),
    "constant": ("value",),
    "linspace": ("start", "end"),
    "cycle": ("values",),
    "fillFloat32": ("sinStep", "cosStep"),
    "linearMod": ("mod",),
    "normal": (),
    "uniform": (),
    "integers": ("low", "high"),
}
"""Each kind of data, with the keys that it needs."""

APPROXIMATED = ("fillFloat32", "linearMod")
"""The format does not publish their formulas, so no expected value is held against them."""

ZEROS = {"kind": "constant", "value": 0}
"""For an input whose values do not matter. As indices, they are in range."""


def values(tensor: CaseTensor) -> Array:
    """The whole tensor, exactly as its recipe says."""
    assert tensor.data is not None
    return _flat(tensor.data, tensor.size, tensor.dtype).reshape(tensor.shape)


def block(tensor: CaseTensor) -> Array:
    """The flat values that a benchmark's tensor repeats. They are shared: do not change them."""
    assert tensor.data is not None
    if tensor.data["kind"] in ("linspace", "linearMod") and tensor.dtype not in TOLERANCES:
        return values(tensor).ravel()  # Indices that are meant to differ must not repeat.
    return _block(json.dumps(tensor.data), min(tensor.size, PERIOD), tensor.dtype)


def repeated(tensor: CaseTensor) -> Array:
    """A benchmark's tensor."""
    return np.resize(block(tensor), tensor.shape)


@functools.lru_cache(maxsize=128)
def _block(recipe: str, count: int, dtype: str) -> Array:
    return _flat(json.loads(recipe), count, dtype)[:count]


def _flat(recipe: Mapping[str, Any], count: int, dtype: str) -> Array:
    dtype = DTYPES[dtype].host_name if dtype in DTYPES else dtype
    random = np.random.default_rng(recipe.get("seed", 0))
    scale = recipe.get("scale", 1)
    flat: Array
    match recipe["kind"]:
        case "values":
            flat = _numbers(recipe["values"], dtype)
        case "constant":
            flat = _numbers([recipe["value"]], dtype).repeat(count)
        case "linspace":
            flat = np.linspace(recipe["start"], recipe["end"], count)
        case "cycle":
            flat = np.resize(_numbers(recipe["values"], dtype), count)
            if nan_count := recipe.get("nanCount"):
                flat[recipe.get("nanStart", 0) :][:nan_count] = np.nan
        case "fillFloat32":
            steps = np.arange(count)
            flat = scale * (np.sin(steps * recipe["sinStep"]) + np.cos(steps * recipe["cosStep"]))
        case "linearMod":
            if not recipe["mod"] > 0:
                raise ValueError("mod must be positive")
            flat = scale * (np.arange(count) * recipe.get("step", 1) % recipe["mod"])
        case "normal":
            flat = recipe.get("mean", 0) + scale * random.standard_normal(count)
        case "uniform":
            flat = scale * random.uniform(recipe.get("low", -1), recipe.get("high", 1), count)
        case _:
            flat = random.integers(recipe["low"], recipe["high"], count)
    with np.errstate(over="ignore"):
        return flat.astype(dtype)


def _numbers(items: list[Any], dtype: str) -> Array:
    """NaN, the infinities and large integers are written as strings."""
    if np.dtype(dtype).kind == "f":
        return np.array([float(item) for item in items])
    return np.array([int(item) for item in items], dtype)
