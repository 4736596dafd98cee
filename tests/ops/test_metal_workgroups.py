"""Metal lowers a pipeline's thread limit as it needs registers, and drops a larger dispatch."""

import pytest

import wgpu_ops as ops
from reference.problems import OP_IDS, layouts, noise, over_rows
from wgpu_opgen.audit.shader_limits import broken_limits

ROOMY = ops.Limits(
    max_compute_invocations_per_workgroup=1024,
    max_compute_workgroup_size_x=1024,
    max_compute_workgroup_storage_size=32768,
)
SAFE = ops.Limits(max_compute_workgroup_storage_size=32768)
LARGE_WORKGROUPS = {"WORKGROUP_SIZE": 1024, "MAX_LANES": 1024, "SPLIT_WORKGROUPS": 4096}


def device_on(backend, exact_sizes=False):
    return ops.DeviceInfo(
        features={"subgroups"},
        wgsl_language_features={"subgroup_id"},
        limits=ROOMY,
        adapter_info=ops.AdapterInfo(backend=backend),
        exact_sizes=exact_sizes,
    )


def excesses(plan):
    return [excess for step in plan.passes for excess in broken_limits(step.wgsl, SAFE)]


def test_other_back_ends_get_larger_workgroups():
    assert excesses(over_rows("Softmax", noise(4, 30522)).plan(device_on("vulkan")))


@pytest.mark.parametrize(("op", "layout"), [(op, each) for op in OP_IDS for each in layouts(op)])
@pytest.mark.parametrize("exact_sizes", [False, True])
def test_the_normalization_ops(op, layout, exact_sizes):
    metal = device_on("metal", exact_sizes)
    for width in (3, 1000, 30522):
        problem = over_rows(op, noise(4, width), layout, tunables=LARGE_WORKGROUPS)
        for variant in problem.eligible(metal):
            assert not excesses(problem.plan(metal, variant))


@pytest.mark.parametrize(
    ("op", "attrs", "shapes"),
    [
        (ops.BiasGelu, {}, [(64, 1024), (1024,)]),
        (ops.MaskedMean, {}, [(2, 4096, 768), (2, 4096)]),
        (ops.MatMul, {}, [(1, 4096), (4096, 4096)]),
        (ops.MatMul, {}, [(64, 4096), (4096, 4096)]),
        (ops.MatMul, {}, [(4096, 4096), (4096, 4096)]),
        (ops.Attention, {"num_heads": 12}, [(8, 512, 768), (768, 2304)]),
    ],
)
def test_the_model_ops(op, attrs, shapes):
    dtypes = ["float32", "int32" if op is ops.MaskedMean else "float32"]
    specs = map(ops.TensorSpec, shapes, dtypes)
    tunables = {
        each.name: LARGE_WORKGROUPS.get(each.name, each.default) for each in op.definition.tunables
    }
    assert not excesses(op(**attrs, tunables=tunables).plan(*specs, device=device_on("metal")))
