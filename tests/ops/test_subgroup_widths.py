"""The kernels at any subgroup width, and in subgroups that are partly filled."""

import os
import subprocess
import sys

import pytest

import wgpu_ops as ops
from reference.hard_inputs import SMALL_TILES
from reference.problems import layouts, noise, over_rows

PROGRAM = """
import sys

import wgpu_ops as ops
from reference.hard_inputs import SMALL_TILES
from reference.problems import layouts, noise, over_rows

device = ops.Device.open(poison=True)
assert f"{sys.argv[1]} bits" in device.name, device.name
assert device.info.adapter_info.subgroup_min_size == int(sys.argv[1]) // 32
device.exact_after = float(sys.argv[2])
op = "MeanVarianceNormalization"
for layout in layouts(op):
    for shape in ((40, 24), (8, 1500)):
        over_rows(op, noise(*shape), layout, tunables=SMALL_TILES).check_every_variant(device)
"""


@pytest.mark.thorough
@pytest.mark.parametrize("width", [4, 16])
def test_reductions_are_right(width, device):
    if "llvmpipe" not in device.name:
        pytest.skip("only lavapipe's subgroup width can be chosen")
    bits = str(32 * width)
    environment = {"LP_NATIVE_VECTOR_WIDTH": bits, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", PROGRAM, bits, str(device.exact_after)]
    subprocess.run(command, env=os.environ | environment, check=True)


@pytest.mark.parametrize("layout", layouts("MeanVarianceNormalization"))
@pytest.mark.parametrize("threads", [2, 4])
def test_a_workgroup_that_does_not_fill_a_subgroup(layout, threads, device):
    tunables = SMALL_TILES | {"WORKGROUP_SIZE": threads, "MAX_LANES": threads, "STRIDED_BYTES": 4}
    problem = over_rows("MeanVarianceNormalization", noise(5, 30), layout, tunables=tunables)
    problem.check_every_variant(device)


@pytest.mark.parametrize("vendor", ["intel", "amd"])
def test_no_shader_trusts_the_width_that_the_adapter_reports(vendor):
    def shader(width):
        adapter = ops.AdapterInfo(vendor=vendor, subgroup_min_size=width, subgroup_max_size=width)
        info = ops.DeviceInfo(
            features={"subgroups"}, wgsl_language_features={"subgroup_id"}, adapter_info=adapter
        )
        return over_rows("Softmax", noise(4, 768)).plan(info).passes[0].wgsl

    assert "subgroupShuffleXor" in shader(None)
    assert shader(None) == shader(8) == shader(64)
