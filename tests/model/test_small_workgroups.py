"""The model ops on a device that allows only 128 invocations in a workgroup."""

import numpy as np
import pytest

import wgpu_ops as ops
from support.model_checks import PRODUCT_VARIANTS, check, normal

RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def small_device():
    limits = ops.Limits(max_compute_invocations_per_workgroup=128, max_compute_workgroup_size_x=128)
    return ops.Device.open(limits=limits, poison=True)


@pytest.mark.parametrize("variant", PRODUCT_VARIANTS)
@pytest.mark.parametrize("depth", [5, 20000])
def test_mat_mul(small_device, variant, depth):
    inputs = {"a": normal(RNG, (33, depth)), "b": normal(RNG, (depth, 40), scale=depth**-0.5)}
    tunables = PRODUCT_VARIANTS[variant]
    check("ai.onnx.MatMul", small_device, inputs, variant=variant, tunables=tunables)


@pytest.mark.parametrize("length", [3, 2000])
def test_masked_mean(small_device, length):
    inputs = {"input": normal(RNG, (2, length, 72)), "mask": RNG.integers(0, 2, (2, length), "i4")}
    check("wgpu.ops.MaskedMean", small_device, inputs)


def test_attention(small_device):
    inputs = {"input": normal(RNG, (2, 9, 16)), "weights": normal(RNG, (16, 48), scale=0.25)}
    check("com.microsoft.Attention", small_device, inputs, {"num_heads": 2})


def test_bias_gelu(small_device):
    inputs = {"a": normal(RNG, (50, 99)), "b": normal(RNG, 99)}
    check("com.microsoft.BiasGelu", small_device, inputs)
