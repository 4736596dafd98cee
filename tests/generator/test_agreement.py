"""Generated code plans what the independent interpreter plans, and renders what Jinja2 renders."""

import random
from dataclasses import replace

import pytest

import wgpu_ops
from support import interpreter
from support.agreement import DEVICES, SUBGROUPS, Request, compare
from support.our_ops import cases_of, leads_its_family, manifests
from support.published_requests import REQUESTS
from support.tiny_ops import ROOT
from support.type_checks import assert_well_typed
from wgpu_opgen.cases import data
from wgpu_opgen.runtime.planning.variadic import grouped

SIZES = [0, 1, 2, 3, 4, 7, 8, 32, 33, 127, 128, 256, 512, 768, 1021, 4096, 16384, 65536, 70001]


def _as(request, dtype):
    inputs = {
        key: (spec[0], dtype) if spec[1:] == ("float32",) else spec
        for key, spec in request.inputs.items()
    }
    return replace(request, inputs=inputs)


def resized(request, rng):
    """Sizes that were equal mostly stay equal, so that most requests stay valid."""
    tensors = [spec for spec in (*request.inputs.values(), *request.outputs.values()) if spec]
    shapes = [each for shape, *_ in tensors for each in (shape if _is_list(shape) else [shape])]
    sizes = sorted({size for shape in shapes for size in shape})
    new_sizes = {size: rng.choice(SIZES) if rng.random() < 0.4 else size for size in sizes}
    dtype = rng.choice(["float32"] * 5 + ["float16"] * 4 + ["int32"])

    def new_shape(shape):
        if _is_list(shape):
            return list(map(new_shape, shape))
        shape = [new_sizes[size] for size in shape]
        if rng.random() < 0.03:
            shape = rng.choice([shape[1:], [2, *shape], [*shape[:-1], 5]])
        return tuple(shape)

    def changed(spec):
        if spec is None or len(spec) == 3:  # A host input keeps its values.
            return spec
        return new_shape(spec[0]), dtype if spec[1] == "float32" else spec[1]

    return replace(
        request,
        inputs={key: changed(spec) for key, spec in request.inputs.items()},
        outputs={key: changed(spec) for key, spec in request.outputs.items()},
        device=rng.choice(DEVICES),
    )


def _is_list(shape):
    return isinstance(shape, list) and shape and not isinstance(shape[0], int)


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


def as_request(op_id, case):
    """The case, by the manifest's keys."""
    manifest, definition = manifests()[op_id], wgpu_ops.load(op_id).definition

    def keyed(group, values):
        pairs = zip(getattr(manifest, group), getattr(definition, group), strict=True)
        return [(declared, values[own.name]) for declared, own in pairs if own.name in values]

    def spec(port, tensor):
        if port.variadic:
            return [each.shape for each in tensor], tensor[0].dtype
        # Times 1, since a host input's bools are numbers.
        values = [(data.values(tensor).ravel() * 1).tolist()] if port.host else []
        return tensor.shape, tensor.dtype, *values

    return Request(
        {p.key: spec(p, tensor) for p, tensor in keyed("inputs", grouped(case.inputs))},
        {port.key: None for port, _ in keyed("outputs", grouped(case.outputs))},
        {each.key: value for each, value in keyed("attributes", case.attributes)},
    )


@pytest.mark.parametrize("op_id", wgpu_ops.OPS)
def test_our_manifests(op_id):
    seeds = [as_request(op_id, case) for case in cases_of(op_id)]
    # A family's guards and passes are one piece of code, which its first row goes through.
    variants = wgpu_ops.load(op_id).definition.variants
    count = min(150, 15 * len(variants)) if leads_its_family(op_id) else 5
    path = ROOT / "manifests" / op_id / "manifest.json"
    reached, _ = variants_reached(wgpu_ops, path, seeds, count, [ROOT / "shaders"])
    assert reached
