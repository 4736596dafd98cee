"""The angles by which queries and keys turn at each position."""

import math

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError
from ..folders.settings import Settings

_Floats = NDArray[np.float64]


class Rotary:
    """Reads `rope_parameters`, or `rope_theta` and `rope_scaling` as older configs have them."""

    def __init__(self, config: Settings, head_size: int) -> None:
        self.positions = config.size("max_position_embeddings", 0)
        is_old = bool(config.values.get("rope_scaling"))
        rope = config.section("rope_scaling" if is_old else "rope_parameters")
        for settings in (config, rope):
            settings.require({"partial_rotary_factor": 1, "rope_interleaved": None})
        rope.require(dict.fromkeys(("full_attention", "mrope_section", "mscale_all_dim")))
        theta = _positive(rope if "rope_theta" in rope.values else config, "rope_theta", 1e4)
        plain = theta ** -(np.arange(0, head_size, 2) / head_size)

        named = Settings(rope.source, {"rope_type": rope.values.get("type")} | rope.values)
        kind = named.choice("rope_type", ("default", "linear", "llama3", "yarn"))
        # Scaling slows the pairs that turn seldom within the length that the model first learnt.
        factor = 1.0 if kind == "default" else _positive(rope, "factor")
        key = "original_max_position_embeddings"
        learnt = config.size(key, rope.size(key, self.positions))
        slowed = np.ones_like(plain)
        self._amplitude = 1.0
        if kind == "llama3":
            few, many = _positive(rope, "low_freq_factor"), _positive(rope, "high_freq_factor")
            slowed -= _ramp(learnt * plain / math.tau, few, many)
        elif kind == "yarn":
            slowed = _yarn_ramp(rope, theta, head_size, learnt)
            # Qwen's users add YaRN to a config to lengthen its context, and leave the rest.
            if key in rope.values:
                self.positions = max(self.positions, int(learnt * factor))
            self._amplitude = rope.get("attention_factor", 1 + 0.1 * math.log(max(factor, 1)))
        self._frequencies = plain * (1 - slowed + slowed / factor)

    def tables(self, positions: int) -> tuple[_Floats, _Floats]:
        """Cosines and sines, a row for each position."""
        angles = np.outer(np.arange(positions), self._frequencies)
        return self._amplitude * np.cos(angles), self._amplitude * np.sin(angles)


def _positive(settings: Settings, key: str, default: float = 0.0) -> float:
    if not 0 < (value := settings.get(key, default)) < math.inf:
        raise ModelError(f"{key} in {settings.source} must be a positive number")
    return float(value)


def _ramp(values: _Floats, start: float, end: float) -> _Floats:
    """0 up to `start`, and 1 from `end`."""
    return np.clip((values - start) / (end - start or 1e-3), 0, 1)


def _yarn_ramp(rope: Settings, theta: float, head_size: int, learnt: int) -> _Floats:
    def pair_with(turns: float) -> float:
        return head_size / 2 * math.log(learnt / (turns * math.tau), theta)

    first = pair_with(_positive(rope, "beta_fast", 32.0))
    last = pair_with(_positive(rope, "beta_slow", 1.0))
    if rope.get("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    return _ramp(np.arange(head_size / 2), max(first, 0), min(last, head_size - 1))
