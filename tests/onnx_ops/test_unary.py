"""The ops of one float against float64, over the whole range of floats."""

import numpy as np
import pytest

import wgpu_ops as ops
from reference.elementwise import UNARY

pytestmark = pytest.mark.hard_inputs


def neighbours(values):
    """Each value's float32, and the two on either side."""
    return (np.float32(values).view(np.int32)[:, None] + np.arange(-2, 3, dtype=np.int32)).ravel()


NEAREST_QUARTER_TURNS = [252.89821, 505.79642, 16367173 * 2.0**72]
SIZES = np.concatenate(
    [
        np.geomspace(2e-38, 3.4e38, 6001, dtype=np.float32),
        np.linspace(0, 110, 4401, dtype=np.float32),
        1 + np.geomspace(1e-7, 1, 100, dtype=np.float32),
        1 - np.geomspace(1e-7, 1, 100, dtype=np.float32),
        neighbours([0.5, 1, 3, 4096, 2**23, *NEAREST_QUARTER_TURNS]).view(np.float32),
        neighbours(np.arange(1, 3000, 7) * np.pi / 2).view(np.float32),
        np.float32([np.finfo(np.float32).max, np.inf, np.nan]),
    ]
)
FLOAT32 = np.concatenate([SIZES, -SIZES])


def compared(name, x, device, **attributes):
    actual = np.asarray(getattr(ops, name)(**attributes)(ops.tensor(x, device=device)))
    with np.errstate(all="ignore"):
        exact = UNARY[name](x.astype(np.float64), **attributes)
        return actual, np.where(np.isinf(rounded := exact.astype(x.dtype)), rounded, exact)


def test_every_op_of_the_families_has_a_formula():
    families = {ops.Tanh.__base__, ops.Sin.__base__}
    names = {op.__name__ for op in map(ops.load, ops.OPS) if op.__base__ in families}
    assert names - set(UNARY) == {"BitwiseNot", "Not"}


@pytest.mark.parametrize("name", UNARY)
def test_float32_keeps_its_relative_accuracy_and_its_zeros(name, device):
    # A slope that a float32 holds, since a rounded one would move the zero.
    attributes = {"alpha": 0.25} if name == "HardSigmoid" else {}
    actual, expected = compared(name, FLOAT32, device, **attributes)
    # A GPU may flush what is under 1e-38, which a gate then multiplies by up to 100.
    gated = name in ("FastGelu", "Gelu", "Mish", "QuickGelu", "Swish")
    np.testing.assert_allclose(actual, expected, rtol=2e-5, atol=2e-36 if gated else 1e-37)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("name", ["Abs", "Ceil", "Floor", "Log", "Neg", "Relu", "Sign", "Sqrt"])
def test_subnormal_numbers_are_not_taken_for_zero(name, device):
    sizes = np.geomspace(1.5e-45, 1e-38, 50, dtype=np.float32)
    np.testing.assert_allclose(*compared(name, np.concatenate([sizes, -sizes]), device), rtol=1e-6)


@pytest.mark.parametrize("name", ["Exp", "Gelu", "LeakyRelu", "Sigmoid", "Softplus", "Tanh"])
def test_every_float16(name, device):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    np.testing.assert_allclose(*compared(name, x, device), rtol=1e-3, atol=2**-14)


def test_a_whole_root_is_exact(device):
    roots = np.arange(4096, dtype=np.float32)
    np.testing.assert_array_equal(compared("Sqrt", roots * roots, device)[0], roots)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1,), (3,), (4,), (5, 7), (2052,), (3, 21851)])
def test_any_shape(shape, dtype, any_device):
    x = np.random.default_rng(0).normal(size=shape).astype(dtype)
    np.testing.assert_allclose(*compared("Tanh", x, any_device), rtol=1e-3, atol=2**-14)


def test_a_size_needs_no_new_shader():
    shapes = [(n,) for n in (*range(1, 99), *range(70000, 70004))] + [(2, 3, 4), (3, 1, 3)]
    plans = (ops.Tanh().plan(ops.TensorSpec(shape), device=ops.DeviceInfo()) for shape in shapes)
    assert len({step.wgsl for plan in plans for step in plan.passes}) == 2
