"""Reads an ONNX file, or its bytes."""

import os
from pathlib import Path

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from ...errors import ModelError

Source = str | bytes | os.PathLike[str]


def load(source: Source) -> ir.Model:
    path = None if isinstance(source, bytes) else Path(source)
    try:
        proto = onnx.load_model_from_string(
            source if isinstance(source, bytes) else Path(source).read_bytes()
        )
    except (OSError, DecodeError) as error:
        raise ModelError(f"{path or 'the model'} cannot be read: {error}") from error
    model = ir.from_proto(proto)
    if path:
        ir.external_data.set_base_dir(model.graph, path.parent)
    return model
