"""Reads an ONNX file, or its bytes, and refuses one that is damaged."""

import logging
import os
from pathlib import Path
from typing import Any, cast

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError, Message
from onnx_ir.passes import common

from ...errors import ModelError
from .extent import refuse_unbounded
from .structure import name_nodes, refuse_malformed, sort_nodes
from .tensor_data import file_content, is_lfs_pointer, read_tensors
from .upgrading import NEWEST_OPSET

Source = str | bytes | os.PathLike[str]

MOST_BYTES = 2**31 - 1
"""Protobuf's limit. External data does not count."""
_FIRST_FIELD = b"\x08"  # The tag of ir_version.
_TENSOR_FIELDS = onnx.TensorProto.DESCRIPTOR.fields_by_name

# With no handler at all, Python prints their warnings. A program that sets up logging gets them.
for _library in ("onnx_ir", "onnxscript"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def load(source: Source) -> ir.Model:
    """Its local functions are inlined, and its nodes are in order, each with a name of its own."""
    if not isinstance(source, str | bytes | os.PathLike):
        raise ModelError(f"a model is a path or bytes, got {type(source).__name__}")
    path = None if isinstance(source, bytes) else Path(source)
    try:
        content = memoryview(source) if isinstance(source, bytes) else _content(Path(source))
        model = _model(_parsed(content))
        read_tensors(model, path)
    except ModelError as error:
        raise ModelError(f"{path or 'the model'}: {error}") from error.__cause__
    return model


def _content(path: Path) -> memoryview:
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise ModelError("it is not a file")
        if size > MOST_BYTES:
            raise ModelError("it is over 2 GiB, which no ONNX file is: weights go in external data")
        return file_content(path)
    except OSError as error:
        raise ModelError(error.strerror) from error


def _parsed(content: memoryview) -> onnx.ModelProto:
    if not content:
        raise ModelError("it is empty")
    if is_lfs_pointer(content):
        raise ModelError("it is a git-lfs pointer; `git lfs pull` fetches the model itself")
    if bytes(content[4:8]) == b"ORTM":
        raise ModelError("it is in ONNX Runtime's own format; give the .onnx that it was made of")
    starts_well = content[:1] == _FIRST_FIELD
    fault = "it is truncated or damaged" if starts_well else "it is not an ONNX file"
    try:
        proto = onnx.ModelProto.FromString(cast(bytes, content))
    except DecodeError as error:
        is_deep = "depth" in str(error).lower()
        raise ModelError("its subgraphs nest too deeply" if is_deep else fault) from error
    # A file cut between two fields still parses, and the opsets follow the graph.
    if not proto.HasField("graph") or not proto.opset_import:
        raise ModelError(fault)
    _escape_bad_text(proto)
    return proto


def _escape_bad_text(message: Any) -> None:
    """Protobuf gives a string that is not UTF-8 as bytes, on which onnx_ir's passes break."""
    if isinstance(message, onnx.TensorProto):  # Listing its fields would copy its data.
        fields = [(_TENSOR_FIELDS[name], getattr(message, name)) for name in ("name", "doc_string")]
    else:
        fields = message.ListFields()
    for field, value in fields:
        if field.type == field.TYPE_MESSAGE:
            for inner in [value] if isinstance(value, Message) else value:
                _escape_bad_text(inner)
        elif field.type == field.TYPE_STRING and isinstance(value, bytes):
            setattr(message, field.name, value.decode(errors="backslashreplace"))
        elif field.type == field.TYPE_STRING and not isinstance(value, str):
            for at, each in enumerate(value):
                if isinstance(each, bytes):
                    value[at] = each.decode(errors="backslashreplace")


def _model(proto: onnx.ModelProto) -> ir.Model:
    for opset in proto.opset_import:
        if opset.domain in ("", "ai.onnx") and not 0 < opset.version <= NEWEST_OPSET:
            raise ModelError(
                f"it has opset {opset.version}, and the newest known is {NEWEST_OPSET}"
            )
    if proto.graph.sparse_initializer:
        raise ModelError("sparse initializers are not supported")
    refuse_unbounded(proto)
    try:
        model = ir.from_proto(proto)
        for function in model.functions.values():
            sort_nodes(function.graph)
        sort_nodes(model.graph)
        if model.functions:
            common.InlinePass()(model)
    except (RuntimeError, ValueError, TypeError) as error:
        raise ModelError(f"it is malformed: {_root_cause(error)}") from error
    name_nodes(model.graph)
    refuse_malformed(model)
    return model


def _root_cause(error: BaseException) -> str:
    """The wrappers around it quote whole protos."""
    return _root_cause(error.__cause__) if error.__cause__ else str(error).partition("\n")[0][:200]
