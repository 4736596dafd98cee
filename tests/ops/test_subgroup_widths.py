"""The kernels at other subgroup widths, which lavapipe can be told to use."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import sys

import wgpu_ops as ops
from support.hard_inputs import SMALL_TILES
from support.problems import layouts, noise, over_rows

device = ops.Device.open(poison=True)
assert f"{sys.argv[1]} bits" in device.name, device.name
assert device.info.adapter_info.subgroup_min_size == int(sys.argv[1]) // 32
op = "MeanVarianceNormalization"
for layout in layouts(op):
    for shape in ((40, 24), (8, 1500)):
        over_rows(op, noise(*shape), layout, tunables=SMALL_TILES).check_every_variant(device)
"""


@pytest.mark.parametrize("width", [4, 16])
def test_reductions_are_right(width, device):
    if "llvmpipe" not in device.name:
        pytest.skip("only lavapipe's subgroup width can be chosen")
    bits = str(32 * width)
    environment = {"LP_NATIVE_VECTOR_WIDTH": bits, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", PROGRAM, bits], env=os.environ | environment, check=True)
