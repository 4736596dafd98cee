"""What selection promises on any device. Nothing here needs a GPU."""

import math
from dataclasses import replace

import numpy as np
import pytest

import wgpu_ops as ops
from reference.problems import OP_IDS, layouts, over_rows

LARGE = ops.DeviceInfo(
    features={"shader-f16", "subgroups"},
    wgsl_language_features={"subgroup_id"},
    limits=ops.Limits(
        max_compute_invocations_per_workgroup=1024,
        max_compute_workgroup_size_x=1024,
        max_buffer_size=2**31,
        max_storage_buffer_binding_size=2**31,
    ),
    adapter_info=ops.AdapterInfo(vendor="nvidia"),
)
every_device = pytest.mark.parametrize(
    "info",
    [ops.DeviceInfo(), LARGE, replace(LARGE, exact_sizes=True)],
    ids=["default", "large", "exact sizes"],
)


@every_device
@pytest.mark.parametrize(("op", "layout"), [(op, each) for op in OP_IDS for each in layouts(op)])
def test_a_new_batch_size_needs_no_new_shader(op, layout, info):
    for width in (3, 768, 200_000):
        problem = over_rows(op, np.zeros((4, width), np.float32), layout)
        batched = {next(iter(problem.inputs)), "skip"}
        shaders = set()
        for batch in (1, 2, 7, 32):
            specs = {
                name: ops.TensorSpec(
                    (batch, *data.shape[1:]) if name in batched else data.shape, data.dtype.name
                )
                for name, data in problem.inputs.items()
            }
            plan = problem.make().plan(**specs, device=info)
            shaders.add(tuple(step.wgsl for step in plan.passes))
        assert len(shaders) == 1


@every_device
@pytest.mark.parametrize(
    ("op", "shape"),
    [
        (ops.MeanVarianceNormalization(), (32, 3, 224, 224)),
        (ops.MeanVarianceNormalization(axes=[0, 1, 2]), (32, 224, 224, 3)),
        (ops.LpNormalization(axis=0), (1_000_000, 2)),
        (ops.LpNormalization(axis=1), (64, 65536, 1)),
        (ops.LpNormalization(), (1, 16_000_000)),
        (ops.LpNormalization(), (4_000_000, 4)),
    ],
    ids=str,
)
def test_awkward_shapes_get_a_fair_number_of_workgroups(op, shape, info):
    passes = op.plan(ops.TensorSpec(shape, "float32"), device=info).passes
    for step in (passes[0], passes[-1]):
        assert 64 <= math.prod(step.dispatch) <= math.prod(shape) / 256


def test_a_folded_grid_has_no_idle_half():
    (step,) = ops.Softmax().plan(ops.TensorSpec((65536, 8192), "float16"), device=LARGE).passes
    assert step.dispatch == (32768, 2, 1)


@every_device
@pytest.mark.parametrize(
    "op", [ops.LayerNormalization(), ops.RMSNormalization(), ops.SimplifiedLayerNormalization()]
)
def test_the_rows_of_a_broadcast_scale_need_no_new_shader(op, info):
    shaders = {
        op.plan(*(ops.TensorSpec((*rows, 64), "float32") for rows in (x, scale)), device=info)
        .passes[0]
        .wgsl
        for x in [(1, 1), (1, 7), (2, 7), (2, 9)]
        for scale in [(1, 1), (x[0], 1), (1, x[1]), x]
    }
    assert len(shaders) == 1


@every_device
@pytest.mark.parametrize(
    "op", [ops.Softmax(), ops.LpNormalization(), ops.MeanVarianceNormalization(axes=[-1])]
)
def test_a_new_sequence_length_needs_no_new_shader(op, info):
    specs = [ops.TensorSpec((2, length, 64), "float32") for length in (1, 7, 300)]
    assert len({op.plan(spec, device=info).passes[0].wgsl for spec in specs}) == 1
