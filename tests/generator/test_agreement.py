"""Generated code plans what the independent interpreter plans, and renders what Jinja2 renders."""

import json
import random
from dataclasses import replace

import pytest

import wgpu_ops
from support import interpreter
from support.agreement import DEVICES, SUBGROUPS, Request, compare
from support.published_requests import REQUESTS
from support.tiny_ops import ROOT
from support.type_checks import assert_well_typed

SIZES = [0, 1, 2, 3, 4, 7, 8, 32, 33, 127, 128, 256, 512, 768, 1021, 4096, 16384, 65536, 70001]


def _as(request, dtype):
    inputs = {
        k: (shape, dtype if d == "float32" else d) for k, (shape, d) in request.inputs.items()
    }
    return replace(request, inputs=inputs)


def resized(request, rng):
    """Sizes that were equal mostly stay equal, so that most requests stay valid."""
    tensors = [spec for spec in (*request.inputs.values(), *request.outputs.values()) if spec]
    sizes = sorted({size for shape, _ in tensors for size in shape})
    new_sizes = {size: rng.choice(SIZES) if rng.random() < 0.4 else size for size in sizes}
    dtype = rng.choice(["float32"] * 5 + ["float16"] * 4 + ["int32"])

    def changed(spec):
        if spec is None:
            return None
        shape = [new_sizes[size] for size in spec[0]]
        if rng.random() < 0.03:
            shape = rng.choice([shape[1:], [2, *shape], [*shape[:-1], 5]])
        return tuple(shape), dtype if spec[1] == "float32" else spec[1]

    return replace(
        request,
        inputs={key: changed(spec) for key, spec in request.inputs.items()},
        outputs={key: changed(spec) for key, spec in request.outputs.items()},
        device=rng.choice(DEVICES),
    )


def variants_reached(package, path, seeds, count, folders=None):
    """Compares each seed and `count` random relatives; the WGSL only of a variant's first few."""
    manifest = interpreter.load(path)
    rng = random.Random(manifest["name"])
    requests = [replace(seed, device=SUBGROUPS) for seed in seeds]
    requests += [_as(request, "float16") for request in requests]
    requests += [resized(rng.choice(seeds), rng) for _ in range(count)]
    rng.shuffle(requests)
    chosen = []
    for request in requests:
        chosen.append(compare(package, manifest, request))
        if folders and chosen[-1] and chosen.count(chosen[-1]) <= 4:
            compare(package, manifest, request, folders)
    assert len([name for name in chosen if name]) >= count // 10
    return set(chosen) - {None}, {variant["id"] for variant in manifest["variants"]}


@pytest.mark.parametrize(
    ("op_id", "count"),
    [
        ("com.microsoft.SkipLayerNormalization", 300),
        ("ai.onnx.LpNormalization", 300),
        ("ai.onnx.MeanVarianceNormalization", 300),
    ],
)
def test_published_normalization(published, published_ops, op_id, count):
    path = published / "norm" / op_id / "manifest.json"
    seeds = REQUESTS[op_id.rpartition(".")[2]]
    reached, all_variants = variants_reached(published_ops, path, seeds, count, [ROOT / "shaders"])
    assert reached == all_variants


def test_other_published_manifests(published, build_package):
    paths = sorted((published / "other").glob("*/manifest.json"))
    package = build_package(published / "other", plan_only=True)
    assert len(paths) == len(package.OPS) == 14
    for path in paths:
        seeds = REQUESTS[path.parent.name.rpartition(".")[2]]
        reached, all_variants = variants_reached(package, path, seeds, 150)
        assert reached == all_variants, path
    assert_well_typed(package)


def test_published_normalization_is_well_typed(published_ops):
    assert_well_typed(published_ops)


@pytest.mark.parametrize("op_id", wgpu_ops.OPS)
def test_our_manifests(op_id):
    folder = ROOT / "manifests" / op_id
    seeds = [
        Request(
            {key: (tuple(port["shape"]), port["dtype"]) for key, port in case["inputs"].items()},
            dict.fromkeys(case["outputs"]),
            case.get("attrs", {}),
        )
        for case in json.loads((folder / "test.json").read_text())["cases"]
    ]
    reached, _ = variants_reached(
        wgpu_ops, folder / "manifest.json", seeds, 150, [ROOT / "shaders"]
    )
    assert reached
