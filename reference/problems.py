"""Calls of the normalization ops as data, to be run on any variant and checked against float64."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from types import ModuleType
from typing import Any

import numpy as np

import wgpu_ops
from reference.normalization import REFERENCES, Array

OP_IDS = {op_id.rpartition(".")[2]: op_id for op_id in sorted(REFERENCES)}
LIMITS = {"float32": (2e-5, 1e-4), "float16": (2e-3, 2e-3), "int32": (0.0, 0.0)}
"""The absolute and the relative error that each dtype is allowed."""


@dataclass(frozen=True)
class Problem:
    op: str
    inputs: Mapping[str, Array]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    outputs: tuple[str, ...] | None = None
    """The optional outputs to ask for; by default all that the formula gives."""
    tunables: Mapping[str, int] = field(default_factory=dict)
    package: ModuleType = wgpu_ops

    def __str__(self) -> str:
        inputs = {name: f"{data.dtype}{list(data.shape)}" for name, data in self.inputs.items()}
        return f"{self.op} {inputs} {self.attrs} {self.outputs} {self.tunables}"

    @property
    def definition(self) -> Any:
        return getattr(self.package, self.op).definition

    @property
    def optional_outputs(self) -> tuple[str, ...]:
        if self.outputs is not None:
            return self.outputs
        if self.op == "BatchNormalization" and not self.attrs.get("training_mode"):
            return ()
        return tuple(port.name for port in self.definition.outputs if port.optional)

    def make(self, variant: str | None = None) -> Any:
        declared = {tunable.name for tunable in self.definition.tunables}
        tunables = {name: value for name, value in self.tunables.items() if name in declared}
        return getattr(self.package, self.op)(**self.attrs, tunables=tunables, variant=variant)

    def plan(self, device: Any, variant: str | None = None) -> Any:
        return self.make(variant).plan(**self.inputs, outputs=self.optional_outputs, device=device)

    def eligible(self, device: Any) -> Iterator[str]:
        for variant in self.definition.variants:
            try:
                self.plan(device, variant)
            except self.package.NoVariantError:
                continue
            yield variant

    def run(self, device: Any, variant: str | None = None) -> dict[str, Array]:
        tensors = {
            name: self.package.tensor(x, x.dtype.name, device=device)
            for name, x in self.inputs.items()
        }
        result = self.make(variant).run(**tensors, outputs=self.optional_outputs)
        outputs = {port.name: getattr(result, port.name) for port in self.definition.outputs}
        return {name: np.asarray(tensor) for name, tensor in outputs.items() if tensor is not None}

    def expected(self) -> dict[str, Array]:
        return REFERENCES[OP_IDS[self.op]](self.attrs, self.inputs)

    def check(self, device: Any, variant: str | None = None) -> None:
        expected = self.expected()
        for name, actual in self.run(device, variant).items():
            where = f"{name} of {self}, variant {variant or 'selected'}"
            assert actual.shape == expected[name].shape, where
            error = errors(actual, expected[name], of_unit_rows=self.op in _UNIT_ROWS)
            assert error.max(initial=0) <= 1, f"{where}: {error.max():.3g} times the limit"

    def check_every_variant(self, device: Any) -> list[str]:
        variants = list(self.eligible(device))
        assert variants, f"no variant accepts {self}"
        for variant in variants:
            self.check(device, variant)
        return variants


_UNIT_ROWS = ("LpNormalization", "Softmax")


def errors(actual: Array, expected: Array, of_unit_rows: bool = False) -> Array:
    """Each element's error as a multiple of its limit; infinite where only one side is a number.

    Every element of a long row of norm 1 is within the absolute limit of 0, so for float32 results
    `of_unit_rows` only the relative limit applies.
    """
    absolute, relative = LIMITS[actual.dtype.name]
    if of_unit_rows and actual.dtype == np.float32:
        absolute = 1e-30
    with np.errstate(all="ignore"):
        same = (actual == expected.astype(actual.dtype)) | (np.isnan(actual) & np.isnan(expected))
        error = np.abs(actual - expected) / (absolute + relative * np.abs(expected))
    return np.where(same, 0, np.where(np.isnan(error), np.inf, error))


def layouts(op: str) -> tuple[str, ...]:
    """The ways in which `op` can find a row in memory."""
    if op in ("LpNormalization", "Softmax", "LogSoftmax", "MeanVarianceNormalization"):
        return ("contiguous", "strided", "batch")
    if op == "BatchNormalization":
        return ("batch", "batch and spatial", "inference")
    return ("strided", "wide window") if op == "LRN" else ("contiguous",)


def over_rows(op: str, rows: Array, layout: str | None = None, **settings: Any) -> Problem:
    """A call in which `op` normalizes each row of the matrix `rows`."""
    layout = layout or layouts(op)[0]
    count, width = rows.shape
    x, axis = {"strided": (rows.T[None], 1), "batch": (rows.T, 0)}.get(layout, (rows, 1))

    def varied(size: int) -> Array:
        return (1 + np.arange(size) % 7 / 8).astype(rows.dtype)

    def zeros(*shape: int) -> Array:
        return np.zeros(shape, rows.dtype)

    attrs: dict[str, Any] = {}
    match op:
        case "LpNormalization" | "Softmax" | "LogSoftmax":
            inputs, attrs = {"input": x}, {"axis": axis}
        case "MeanVarianceNormalization":
            inputs, attrs = {"x": x[..., None] if x.ndim == 2 else x}, {"axes": [axis]}
        case "LayerNormalization":
            inputs = {"x": x, "scale": varied(width), "b": -varied(width)}
        case "RMSNormalization" | "SimplifiedLayerNormalization":
            inputs = {"x": x, "scale": varied(width)}
        case "SkipLayerNormalization" | "SkipSimplifiedLayerNormalization":
            inputs = {"input": x, "skip": zeros(count, width), "gamma": varied(width)}
            inputs |= {"beta": -varied(width)} if op == "SkipLayerNormalization" else {}
        case "EmbedLayerNormalization":
            inputs = {"input_ids": np.arange(count, dtype=np.int32)[:, None], "word_embedding": x}
            inputs |= {"position_embedding": zeros(1, width)}
            inputs |= {"gamma": varied(width), "beta": -varied(width)}
        case "InstanceNormalization":
            inputs = {"input": x[:, None], "scale": varied(1), "b": -varied(1)}
        case "GroupNormalization":
            channels = 2 - width % 2
            inputs = {"x": x.reshape(count, channels, width // channels)}
            inputs |= {"scale": varied(channels), "bias": -varied(channels)}
            attrs = {"num_groups": 1}
        case "BatchNormalization":
            inputs = {"x": x if layout == "batch" else x[None]}
            inputs |= dict.fromkeys(("scale", "b", "input_mean", "input_var"), varied(count))
            attrs = {"training_mode": int(layout != "inference")}
        case _:
            inputs, attrs = {"x": rows.T[None]}, {"size": 5 if layout == "strided" else 41}
    return Problem(op, inputs, attrs | settings.pop("attrs", {}), **settings)


def noise(*shape: int, dtype: str = "float32") -> Array:
    return (1 + 2 * np.random.default_rng(shape).standard_normal(shape, np.float32)).astype(dtype)


def subsets(*names: str) -> list[tuple[str, ...]]:
    return [part for size in range(len(names) + 1) for part in combinations(names, size)]
