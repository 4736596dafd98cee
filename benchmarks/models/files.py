"""Gets the models. For a machine with no network, their weights are left out and made up there."""

import importlib.util
import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.helper import tensor_dtype_to_np_dtype

_ON_THE_HUB = {
    "MiniLM": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "Whisper-encoder": ("Xenova/whisper-tiny", "onnx/encoder_model.onnx"),
}
_IN_RAPIDOCR = {
    "OCR-detection": "PP-OCRv6_det_small.onnx",
    "OCR-recognition": "PP-OCRv6_rec_small.onnx",
}
_MOST_KEPT = 4096
_STRIPPED = "mean and deviation: "


class Whole(NamedTuple):
    path: Path
    is_random: bool
    weight_bytes: int


def whole(model: str, folder: Path, work: Path) -> Whole:
    """The file in `folder`, or if that is stripped, a refilled one in `work`."""
    path = fetched(model, folder)
    proto = onnx.load(path)
    tensors = proto.graph.initializer
    stripped = [tensor for tensor in tensors if tensor.doc_string.startswith(_STRIPPED)]
    if empty := [tensor for tensor in stripped if not tensor.HasField("raw_data")]:
        _refill(empty)
        work.mkdir(parents=True, exist_ok=True)
        onnx.save(proto, path := work / path.name)
    sizes = (math.prod(t.dims) * tensor_dtype_to_np_dtype(t.data_type).itemsize for t in tensors)
    return Whole(path, bool(stripped), sum(sizes))


def _refill(stripped: list[onnx.TensorProto]) -> None:
    random = np.random.default_rng(0)
    for tensor in stripped:
        mean, deviation = json.loads(tensor.doc_string.removeprefix(_STRIPPED))
        if len(tensor.dims) > 2:
            # Random kernels as large as trained ones saturate a network, and rounding then decides.
            mean, deviation = 0, min(deviation, math.prod(tensor.dims[1:]) ** -0.5)
        values = random.standard_normal(math.prod(tensor.dims), np.float32)
        tensor.raw_data = (values * deviation + mean).tobytes()


def strip(model: str, folder: Path, destination: Path) -> None:
    proto = onnx.load(fetched(model, folder))
    for tensor in proto.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and math.prod(tensor.dims) > _MOST_KEPT:
            values = numpy_helper.to_array(tensor)
            tensor.doc_string = _STRIPPED + json.dumps([float(values.mean()), float(values.std())])
            tensor.ClearField("raw_data")
            tensor.ClearField("float_data")
    for node in proto.graph.node:
        node.ClearField("metadata_props")  # The exporter's stack traces are most of what is left.
    destination.mkdir(parents=True, exist_ok=True)
    onnx.save(proto, destination / f"{model}.onnx")


def fetched(model: str, folder: Path) -> Path:
    path = folder / f"{model}.onnx"
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    if model in _ON_THE_HUB:
        from huggingface_hub import hf_hub_download

        path.symlink_to(hf_hub_download(*_ON_THE_HUB[model]))
    elif model in _IN_RAPIDOCR:
        package = importlib.util.find_spec("rapidocr")
        if package is None or package.origin is None:
            raise SystemExit(f"{model} needs: pip install --no-deps rapidocr==3.10.1")
        path.symlink_to(next(Path(package.origin).parent.rglob(_IN_RAPIDOCR[model])))
    else:
        _export(model, path)
    return path


def _export(model: str, path: Path) -> None:
    """With PyTorch's default exporter. The default configurations are ResNet-50 and ViT-B/16."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        "vit" if model == "ViT" else "resnet", num_labels=1000
    )
    classifier: Any = transformers.AutoModelForImageClassification
    network = classifier.from_config(config).eval()
    for parameter in network.parameters():
        if parameter.ndim == 1:  # The exporter drops biases of 0, which no trained model has.
            parameter.data += 0.02 * torch.randn_like(parameter)
    example = (torch.randn(2, 3, 224, 224),)
    torch.onnx.export(
        network, example, path, dynamic_shapes=({0: "batch"},), external_data=False, verbose=False
    )
