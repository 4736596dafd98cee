"""What version 0.1 pickled still loads, though its modules have moved."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKS = {
    "tensor": "(value.dtype, value.tolist()) == ('float16', [[1, -2]])",
    "op": "value.epsilon == 0.5 and value([[1.0, 1.0]], [1, 1], [2, 3]).tolist() == [[2, 3]]",
    "own_op": "value([[[1.0], [3.0]]], [[1, 1]]).tolist() == [[2]]",
    "spec": "value == ops.TensorSpec((2,), 'int8')",
    "error": "type(value) is ops.ArgumentError and str(value) == 'bad'",
    "pass_time": "type(value) is ops.PassTime and value == ('op', 'pass', 1)",
    "device_info": "value == ops.DeviceInfo(features={'shader-f16'})",
}


@pytest.mark.parametrize("name", CHECKS)
def test_a_stored_pickle_loads_before_the_package_is_imported(name):
    code = "import pickle, sys; value = pickle.load(sys.stdin.buffer); import wgpu_ops as ops"
    stored = (Path(__file__).parent / "pickles" / f"{name}.pickle").read_bytes()
    command = [sys.executable, "-c", f"{code}; assert {CHECKS[name]}, value"]
    done = subprocess.run(command, input=stored, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
