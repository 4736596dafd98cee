"""What a session tells of its model, and how it holds a feed to that."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

import wgpu_ops as ops

from ..errors import FeedError
from . import folding


@dataclass(frozen=True)
class NodeArg:
    """An input or output, as onnxruntime describes one."""

    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[int | str | None]

    @classmethod
    def of(cls, value: ir.Value) -> "NodeArg":
        shape = [size if isinstance(size, int) else size.value for size in value.shape or ()]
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
    return steers and isinstance(item, np.ndarray) and item.size <= folding.SMALL


def checked_feed(value: ir.Value, given: object) -> Any:
    """An array or a tensor, a tuple of them for a sequence, or None for an empty optional."""
    declared: Any = value.type
    if isinstance(declared, ir.OptionalType):
        if given is None:
            return None
        declared = declared.elem_type
    if not isinstance(declared, ir.SequenceType):
        return _checked_tensor(str(value.name), value, given)
    if not isinstance(given, list | tuple):
        raise FeedError(f"{value.name} must be a list of arrays, got {type(given).__name__}")
    return tuple(
        _checked_tensor(f"{value.name}[{at}]", value, each) for at, each in enumerate(given)
    )


def _checked_tensor(name: str, value: ir.Value, given: Any) -> Any:
    dtype = value.dtype.numpy() if value.dtype else None
    data = given if isinstance(given, ops.Tensor) else _as_array(name, given, dtype)
    if dtype is not None and np.dtype(data.dtype) != dtype:
        raise FeedError(f"{name} must be {dtype}, got {data.dtype}")
    if (shape := value.shape) is not None:
        pairs = zip(shape, data.shape, strict=False)
        if len(shape) != data.ndim or any(isinstance(a, int) and 0 <= a != b for a, b in pairs):
            raise FeedError(
                f"{name} must have shape {NodeArg.of(value).shape}, got {list(data.shape)}"
            )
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
