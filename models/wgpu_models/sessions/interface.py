"""What a session tells of its model, and how it holds a feed to that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ..errors import FeedError
from . import folding

_MOST_SETTINGS = 16
"""More floats are data, not scales or bounds. On the host, each new set would be traced anew."""


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as onnxruntime describes one."""

    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[int | str | None]

    @classmethod
    def of(cls, value: ir.Value) -> "NodeArg":
        shape = [_size(size) for size in value.shape or ()]
        return cls(str(value.name), _type_name(value.type), shape)


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]

    @classmethod
    def of(cls, model: ir.Model) -> "ModelMetadata":
        graph = model.graph
        texts = model.producer_name, graph.name, graph.doc_string, model.domain, model.doc_string
        producer, name, about_graph, domain, about = (text or "" for text in texts)
        version, custom = model.model_version or 0, dict(model.metadata_props)
        return cls(producer, name, about_graph, domain, about, version, custom)


def _size(declared: int | ir.SymbolicDim) -> int | str | None:
    """Some exporters write -1 for a dynamic axis."""
    if isinstance(declared, int):
        return declared if declared >= 0 else None
    return declared.value


def _type_name(declared: Any) -> str:
    if isinstance(declared, ir.SequenceType | ir.OptionalType):
        kind = "seq" if isinstance(declared, ir.SequenceType) else "optional"
        return f"{kind}({_type_name(declared.elem_type)})"
    return f"tensor({declared.dtype.name.lower() if declared else 'undefined'})"


def refuse_unknown(what: str, names: Iterable[object], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            listed = ", ".join(known) or "none"
            raise FeedError(f"the model has no {what} {name!r}; it has {listed}")


def stays_on_host(item: object, steers: bool) -> bool:
    """Whether an input is best not uploaded, given whether a shape or a branch depends on it."""
    if not (steers and isinstance(item, np.ndarray)):
        return False
    return item.size <= (_MOST_SETTINGS if item.dtype.kind == "f" else folding.SMALL)


class Declared:
    """What a graph says of an input or an output, in a form that is quick to hold a feed to."""

    def __init__(self, value: ir.Value) -> None:
        declared: Any = value.type
        self.value, self.name = value, str(value.name)
        self.is_optional = isinstance(declared, ir.OptionalType)
        inner = declared.elem_type if self.is_optional else declared
        self._is_sequence = isinstance(inner, ir.SequenceType)
        self._dtype = value.dtype.numpy() if value.dtype else None
        self._shape = None if value.shape is None else NodeArg.of(value).shape
        self._accepted: ops.TensorSpec | None = None
        """That of the last tensor. A decoder feeds dozens of the same for each token."""

    def checked(self, given: object, device: ops.Device | None = None) -> Any:
        """An array or a tensor, a tuple of them for a sequence, or None for an empty optional."""
        if given is None and self.is_optional:
            return None
        if not self._is_sequence:
            return self._tensor(self.name, given, device)
        if not isinstance(given, list | tuple):
            raise FeedError(f"{self.name} must be a list of arrays, got {type(given).__name__}")
        return tuple(self._tensor(f"{self.name}[{i}]", x, device) for i, x in enumerate(given))

    def _tensor(self, name: str, given: Any, device: ops.Device | None) -> Any:
        if not isinstance(given, ops.Tensor):
            return self._fitting(name, _as_array(name, given, self._dtype))
        if device and given.device is not device:
            raise FeedError(f"{name} is on another device than the session")
        if given.spec is not self._accepted:
            self._accepted = self._fitting(name, given).spec
        return given

    def _fitting(self, name: str, data: Any) -> Any:
        if self._dtype is not None and np.dtype(data.dtype) != self._dtype:
            raise FeedError(f"{name} must be {self._dtype}, got {data.dtype}")
        if (shape := self._shape) is not None:
            pairs = zip(shape, data.shape, strict=False)
            if len(shape) != data.ndim or any(isinstance(a, int) and a != b for a, b in pairs):
                raise FeedError(f"{name} must have shape {shape}, got {list(data.shape)}")
        return data


def _as_array(name: str, given: Any, dtype: np.dtype[Any] | None) -> Any:
    """Python's numbers take the input's dtype, if that keeps their kind and their values."""
    try:
        array = np.asarray(given)
        if hasattr(given, "dtype") or dtype is None:
            return array
        if array.size and array.dtype.kind not in ("biuf" if dtype.kind == "f" else "biu"):
            raise TypeError(f"it holds {array.dtype.name}, and must be {dtype}")
        return np.array(given, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise FeedError(f"{name} cannot be read: {error}") from error
