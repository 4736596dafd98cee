"""ONNX Runtime WebGPU on one case, in each of its settings, in a worker process."""

import itertools
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import onnx
import onnxruntime

from .. import onnx_runtime
from .cases import Case, Feed
from .timing import least_seconds, median_seconds, seconds_at_new_lengths


class Setting(NamedTuple):
    layout: str
    int64: bool
    captured: bool

    def __str__(self) -> str:
        return self.layout + ", int64" * self.int64 + ", captured" * self.captured

    def session(self, source: Path | bytes) -> onnxruntime.InferenceSession:
        options = onnx_runtime.session_options(
            preferredLayout=self.layout,
            enableInt64=str(int(self.int64)),
            enableGraphCapture=str(int(self.captured)),
            validationMode="disabled",
        )
        return onnxruntime.InferenceSession(source, options, enable_fallback=0)


_USUAL = Setting("NHWC", int64=True, captured=False)


class _Plain:
    result: Any

    def __init__(self, path: Path, case: Case, setting: Setting) -> None:
        self.case, start = case, perf_counter()
        self._session = setting.session(path)
        self.load_seconds = perf_counter() - start
        self.output = self._session.get_outputs()[0].name
        self.feed = case.feed([each.name for each in self._session.get_inputs()])

    def run(self, feed: Feed | None = None) -> Any:
        return self._session.run([self.output], feed or self.feed)[0]


class _Captured:
    """Capture needs fixed shapes and bound tensors, which each run copies to and from."""

    result: Any

    def __init__(self, fixed: bytes, plain: _Plain, setting: Setting) -> None:
        self._plain = plain
        outputs = {plain.output: plain.result}
        self._bound = onnx_runtime.BoundSession(setting.session(fixed), plain.feed, outputs)

    def run(self) -> Any:
        for name, data in self._plain.feed.items():
            self._bound.inputs[name].update_inplace(data)
        self._bound()
        return self._bound.read(self._plain.output)


_plain: dict[Setting, _Plain] = {}
_captured: dict[Setting, _Captured] = {}


def start() -> str:
    onnx_runtime.wait()
    return str(onnxruntime.__version__)


def load(path: Path, case: Case, setting: Setting = _USUAL) -> dict[str, float]:
    _plain[setting] = model = _Plain(path, case, setting)
    start = perf_counter()
    model.result = model.run()
    return {"load": model.load_seconds, "first_run": perf_counter() - start}


def load_plain(path: Path, case: Case) -> None:
    for setting in _settings(case, captured=False):
        load(path, case, setting)


def load_captured(path: Path, case: Case) -> list[str]:
    """Gives the reasons for the settings that it refused."""
    plain = _Plain(path, case, _USUAL)
    plain.result = plain.run()
    fixed, refusals = _with_fixed_shapes(path, plain), []
    for setting in _settings(case, captured=True):
        try:
            model = _Captured(fixed, plain, setting)
            for _ in range(3):  # It captures only after a run or two.
                model.result = model.run()
        except Exception as error:  # Its errors have no other base in common.
            refusals.append(f"{setting}: {str(error)[:200]}")
        else:
            _captured[setting] = model
    return refusals


def try_settings(budget: float) -> list[dict[str, Any]]:
    return [
        {"setting": name, "result": model.result, "trial": least_seconds(model.run, budget)}
        for name, model in _models().items()
    ]


def measure(setting: str, budget: float) -> float:
    return median_seconds(_models()[setting].run, budget)


def new_lengths() -> float:
    return min(seconds_at_new_lengths(model.run, model.case) for model in _plain.values())


def _models() -> dict[str, _Plain | _Captured]:
    models: dict[Setting, _Plain | _Captured] = {**_plain, **_captured}
    return {str(setting): model for setting, model in models.items()}


def _settings(case: Case, captured: bool) -> list[Setting]:
    layouts = ["NHWC"] if case.is_text else ["NHWC", "NCHW"]
    return [Setting(*pair, captured) for pair in itertools.product(layouts, (True, False))]


def _with_fixed_shapes(path: Path, plain: _Plain) -> bytes:
    model = onnx.load(path)
    del model.graph.output[1:], model.graph.value_info[:]
    model.graph.output[0].type.tensor_type.ClearField("shape")
    for value in model.graph.input:
        if value.name in plain.feed:
            sizes = plain.feed[value.name].shape
            for axis, size in zip(value.type.tensor_type.shape.dim, sizes, strict=True):
                axis.dim_value = size
    return bytes(model.SerializeToString())
