"""Turns a model's tensors into arrays, from the file itself or from external data beside it."""

import functools
import os
from collections.abc import Callable
from pathlib import Path, PurePath

import numpy as np
import onnx_ir as ir

from ...errors import ModelError
from ..nodes import Array

_LFS_POINTER = b"version https://git-lfs"
_MAPPED_FROM = 2**24
"""A mapping holds a file open, and some models have a small file for each tensor."""


def file_content(path: Path) -> memoryview:
    if path.stat().st_size < _MAPPED_FROM:
        return memoryview(path.read_bytes())
    return np.memmap(path, np.uint8, "r").data


def is_lfs_pointer(content: memoryview) -> bool:
    return content[: len(_LFS_POINTER)] == _LFS_POINTER


def read_tensors(model: ir.Model, path: Path | None) -> None:
    """`path` is the model's, unless it came as bytes."""
    content_of = functools.cache(functools.partial(_external_file, path))
    read: dict[int, tuple[object, ir.TensorProtocol]] = {}

    def once(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
        # The calls of a local function share its tensors.
        if id(tensor) not in read:
            read[id(tensor)] = tensor, _as_array(tensor, content_of)
        return read[id(tensor)][1]

    for graph in model.graphs():
        for value in graph.initializers.values():
            if value.const_value is not None:
                value.const_value = once(value.const_value)
        for node in graph:
            for name, attribute in list(node.attributes.items()):
                if attribute.type is ir.AttributeType.TENSOR:
                    node.attributes[name] = ir.AttrTensor(name, once(attribute.as_tensor()))


def _as_array(tensor: ir.TensorProtocol, content_of: Callable[[str], Array]) -> ir.TensorProtocol:
    try:
        if tensor.dtype is ir.DataType.STRING:
            return tensor
        if min(tensor.shape.numpy(), default=0) < 0:
            raise ValueError(f"it has shape {tensor.shape}")
        if isinstance(tensor, ir.ExternalTensor):
            array = _part(tensor, content_of(os.fspath(tensor.location)))
        else:
            array = tensor.numpy()
        return ir.Tensor(array, tensor.dtype, name=tensor.name)
    except (ValueError, TypeError, AssertionError) as error:
        raise ModelError(f"the tensor {tensor.name!r} cannot be read: {error}") from error


def _part(tensor: ir.ExternalTensor, content: Array) -> Array:
    start, size = tensor.offset or 0, tensor.nbytes
    if start < 0 or (tensor.length or size) != size:
        raise ValueError(f"it takes {size:,} bytes, not {tensor.length} at offset {start}")
    if start + size > content.size:
        raise ModelError(
            f"its external data {tensor.location!r} is truncated: it has {content.size:,} bytes, "
            f"and {tensor.name!r} ends at {start + size:,}"
        )
    data = content[start : start + size]
    if tensor.dtype.bitwidth < 8:
        return ir.PackedTensor(data, tensor.dtype, shape=tensor.shape).numpy()
    return data.view(tensor.dtype.numpy()).reshape(tensor.shape.numpy())


def _external_file(model: Path | None, location: str) -> Array:
    """Its bytes. onnx_ir's own reader refuses hard links, and the links of the Hub's cache."""
    subject = f"its external data {location!r}"
    if model is None:
        raise ModelError(f"{subject} cannot be found from bytes; give the model's path")
    relative = PurePath(os.path.normpath(location))
    path = Path(os.path.realpath(model.parent / relative))
    if relative.anchor or os.pardir in relative.parts or not _belongs(path, model):
        raise ModelError(f"{subject} is outside the model's folder")
    try:
        if not path.is_file():
            raise ModelError(f"{subject} is missing from {model.parent.absolute()}")
        content = file_content(path)
    except OSError as error:
        raise ModelError(f"{subject} cannot be read: {error.strerror}") from error
    if is_lfs_pointer(content):
        raise ModelError(f"{subject} is a git-lfs pointer; `git lfs pull` fetches the data itself")
    return np.frombuffer(content, np.uint8)


def _belongs(data: Path, model: Path) -> bool:
    """`data` has no links in it. Where the model is a link, its target's folder is its own too."""
    target = model.resolve()
    if data.is_relative_to(model.parent.resolve()) or data.is_relative_to(target.parent):
        return True
    cache = _hub_cache(target)
    return cache is not None and cache == _hub_cache(data)


def _hub_cache(blob: Path) -> Path | None:
    """The cache that holds it, for one repository or in the store that they share."""
    is_blob = blob.match("*/*s--*/blobs/*") or blob.match("*/blobs/??/*")
    return blob.parents[2] if is_blob else None
