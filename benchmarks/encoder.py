"""Times the sentence encoder and MatMul beside ONNX Runtime WebGPU and cuBLAS.

Run it from the repository's root: python -m benchmarks.encoder
"""

import argparse
import functools
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

import wgpu_ops as ops
from reference import onnx_graphs
from reference.bert_weights import MINILM, write_random_model
from wgpu_models.encoders.bert import Encoder, Tokens
from wgpu_models.encoders.config import BertConfig
from wgpu_models.folders.checkpoint import Checkpoint
from wgpu_models.folders.folder import ModelFolder
from wgpu_models.folders.settings import Settings
from wgpu_opgen.cases import data
from wgpu_opgen.cases.case import Case
from wgpu_opgen.cases.timing import seconds_per_call

from . import onnx_runtime, publishing
from .__main__ import parse
from .contestants import warm_up_gpu
from .encoder_graphs import STYLES, EncoderGraph
from .publishing import Record, table
from .selection import select_jobs

CONFIG = BertConfig.read(Settings("MINILM", MINILM))
DTYPES = ("float32", "float16")
LEAST_COSINE = 0.999
PRODUCTS_PER_CUDA_GRAPH = 10
ENCODER_COLUMNS = [
    *("Tokens", "dtype", "Timing", "Ours (ms)", "Recorded (ms)", "ONNX Runtime (ms)"),
    *("Its fastest graph", "Speed-up, plain and recorded"),
]
MATMUL_COLUMNS = [
    *("input", "dtype", "variant", "microseconds", "tflops"),
    *("ort_microseconds", "ort", "cublas_microseconds", "percent_of_cublas"),
]

Array = NDArray[Any]
Action = Callable[[], object]


class Timing(NamedTuple):
    name: str
    queued: float
    """Seconds for one more call in a long chain."""
    read_back: float
    """Seconds for a call whose vectors are then read."""


def timed(call: Action, wait: Action, budget: float = 0.1) -> float:
    """A lightly loaded GPU lowers its clocks, so each contestant starts after heavy work."""
    call()
    wait()
    warm_up_gpu()
    return seconds_per_call(call, wait, budget)


def cosine(a: Array, b: Array) -> float:
    """The smallest over the rows."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    return float(np.min(np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))))


def sentence_encoder(checkpoint: Checkpoint, dtype: str) -> Callable[..., ops.Tensor]:
    """From token ids and their mask to unit vectors."""
    encoder = Encoder(CONFIG, checkpoint, dtype, ops.default_device())
    mean, to_unit = ops.MaskedMean(), ops.LpNormalization(axis=-1, p=2)
    return lambda ids, mask: to_unit(mean(encoder(Tokens(ids, mask)), mask))


def our_timing(name: str, model: Callable[..., Any], inputs: Sequence[ops.Tensor]) -> Timing:
    call = functools.partial(model, *inputs)
    return _timing(name, call, ops.default_device().synchronize, lambda: np.asarray(call()))


def provider_timings(
    checkpoint: Checkpoint, inputs: dict[str, Array], ours: Array
) -> Iterator[Timing]:
    """Each graph that loads and gives our vectors, with and without the provider's capture."""
    for style in STYLES:
        model = EncoderGraph(style, CONFIG, checkpoint, inputs, ours).model
        for captured in (False, True):
            name = style + ", captured" * captured
            try:
                session = onnx_runtime.session(
                    model, allow_cpu=not captured, enableGraphCapture=str(int(captured))
                )
                bound = onnx_runtime.BoundSession(session, inputs, {"vectors": ours})
                # The third run is the first to be replayed.
                results = [_run_and_read(bound, "vectors") for _ in range(3)]
            except Exception as error:  # ONNX Runtime's errors share no other base.
                print(f"{name} does not run: {str(error)[:200]}", file=sys.stderr)
                continue
            if (similarity := cosine(results[-1], ours)) >= LEAST_COSINE:
                read = functools.partial(_run_and_read, bound, "vectors")
                yield _timing(name, bound, onnx_runtime.wait, read)
            else:
                print(f"{name} differs from ours: cosine {similarity}", file=sys.stderr)


def _run_and_read(bound: onnx_runtime.BoundSession, output: str) -> Array:
    bound()
    return bound.read(output)


def _timing(name: str, call: Action, wait: Action, call_and_read: Action) -> Timing:
    timing = Timing(name, timed(call, wait), timed(call_and_read, lambda: None))
    print(f"  {name}: {timing.queued * 1e3:.3f}, {timing.read_back * 1e3:.3f} ms", file=sys.stderr)
    return timing


def encoder_rows(sizes: Sequence[tuple[int, int]], folder: Path) -> Iterator[list[str]]:
    checkpoint = Checkpoint(ModelFolder(write_random_model(folder, MINILM)))
    rng = np.random.default_rng(0)
    for (batch, length), dtype in itertools.product(sizes, DTYPES):
        print(f"{batch} x {length} {dtype}", file=sys.stderr)
        lengths = rng.integers(length // 2, length + 1, (batch, 1))
        inputs = {
            "ids": rng.integers(0, MINILM["vocab_size"], (batch, length), np.int32),
            "mask": (np.arange(length) < lengths).astype(np.int32),
        }
        encoder = sentence_encoder(checkpoint, dtype)
        tensors = [ops.tensor(array) for array in inputs.values()]
        ours = [
            our_timing("plain calls", encoder, tensors),
            our_timing("recorded", ops.record(encoder, *tensors), tensors),
        ]
        theirs = list(provider_timings(checkpoint, inputs, np.asarray(encoder(*tensors))))
        for field in ("queued", "read_back"):
            plain, recorded = (getattr(timing, field) for timing in ours)
            best, graph = min((getattr(timing, field), timing.name) for timing in theirs)
            yield [
                *(f"{batch} x {length}", dtype, field.replace("_", " ")),
                *(f"{seconds * 1e3:.2f}" for seconds in (plain, recorded, best)),
                *(graph, f"{best / plain:.2f}, {best / recorded:.2f}"),
            ]


def cublas_seconds(a: Array, b: Array) -> float:
    """In a CUDA graph, so that PyTorch's cost per call does not count against cuBLAS."""
    torch.backends.cuda.matmul.allow_tf32 = False
    left, right = torch.tensor(a).cuda(), torch.tensor(b).cuda()
    out = left @ right
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(PRODUCTS_PER_CUDA_GRAPH):
            torch.matmul(left, right, out=out)
    return timed(graph.replay, torch.cuda.synchronize) / PRODUCTS_PER_CUDA_GRAPH


def matmul_records(cases: Sequence[Case]) -> Iterator[Record]:
    multiply = ops.MatMul()
    for case in cases:
        inputs = {name: data.repeated(tensor) for name, tensor in case.inputs.items()}
        a, b = inputs.values()
        tensors = ops.tensor(a), ops.tensor(b)
        y = np.asarray(multiply(*tensors))
        model = onnx_graphs.model(
            [onnx_graphs.node("ai.onnx.MatMul", ["a", "b"], ["y"])], inputs, {"y": y}
        )
        bound = onnx_runtime.BoundSession(onnx_runtime.session(model), inputs, {"y": y})
        if not cosine(_run_and_read(bound, "y"), y) >= LEAST_COSINE:
            sys.exit(f"the results differ for {case.name} in {case.dtype}")

        ours = timed(functools.partial(multiply, *tensors), ops.default_device().synchronize)
        theirs = timed(bound, onnx_runtime.wait)
        against_cublas = {"cublas_microseconds": "", "percent_of_cublas": ""}
        if case.dtype == "float32" and torch.cuda.is_available():
            cublas = cublas_seconds(a, b)
            against_cublas = {
                "cublas_microseconds": f"{cublas * 1e6:.1f}",
                "percent_of_cublas": f"{cublas / ours * 100:.0f}",
            }
        yield {
            "input": " ".join("x".join(map(str, x.shape)) for x in (a, b)),
            "dtype": case.dtype,
            "variant": multiply.plan(*tensors).variant,
            "microseconds": f"{ours * 1e6:.1f}",
            "tflops": f"{2 * y.size * a.shape[-1] / ours / 1e12:.1f}",
            "ort_microseconds": f"{theirs * 1e6:.1f}",
            "ort": f"{theirs / ours:.2f}",
            **against_cublas,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", choices=["encoder", "matmul"], help="print one of the tables")
    add("--seed", type=int, default=int(time.time()), help="draws one MatMul shape")
    add("--publish", action="store_true", help="refresh docs/benchmarks.md and benchmarks/results/")
    args = parser.parse_args()
    if args.publish and args.only:
        parser.error("--publish needs both tables")
    setting = (
        f"Measured on {ops.default_device().name}, seed {args.seed}, with "
        f"onnxruntime {metadata.version('onnxruntime')}, torch {torch.__version__}."
    )
    print(setting)
    if args.only != "matmul":
        with tempfile.TemporaryDirectory() as folder:
            encoder = table(ENCODER_COLUMNS, encoder_rows([(1, 32), (64, 128)], Path(folder)))
        print(f"\n{encoder}", flush=True)
    if args.only != "encoder":
        options = parse([r"--op=\.MatMul$", f"--seed={args.seed}"])
        jobs = select_jobs(options, ops.default_device().info)
        records = list(matmul_records([job.case for job in jobs]))
        print(f"\n{table(MATMUL_COLUMNS, ([r[c] for c in MATMUL_COLUMNS] for r in records))}")
    if args.publish:
        publishing.write_block("encoder", f"{setting}\n\n{encoder}")
        publishing.write_csv(publishing.DATA / "matmul.csv", MATMUL_COLUMNS, records)


if __name__ == "__main__":
    main()
