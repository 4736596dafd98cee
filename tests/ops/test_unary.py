"""The unary family against float64, over the whole range of floats."""

import importlib

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node

import wgpu_ops as ops

FORMULAS = {
    "LeakyRelu": lambda x: np.where(x < 0, np.float32(0.01) * x, x),
    "Sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "Softplus": lambda x: np.logaddexp(0, x),
    "Tanh": np.tanh,
}


def result(name, x, device, **attributes):
    return np.asarray(getattr(ops, name)(**attributes)(ops.tensor(x, device=device)))


def test_every_op_of_the_family_has_a_formula():
    classes = map(ops.load, ops.OPS)
    assert {op.__name__ for op in classes if op.__base__ is ops.Tanh.__base__} == set(FORMULAS)


@pytest.mark.parametrize("name", FORMULAS)
def test_float32_keeps_its_relative_accuracy(name, any_device):
    magnitudes = np.concatenate([np.geomspace(1e-30, 3e38, 2001), np.linspace(0, 20, 2001)])
    x = np.concatenate([magnitudes, -magnitudes, [np.inf, -np.inf, np.nan]]).astype(np.float32)
    with np.errstate(invalid="ignore"):
        expected = FORMULAS[name](x.astype(np.float64))
    # A GPU may flush what is under 1e-38, and exp's error grows with its argument.
    np.testing.assert_allclose(result(name, x, any_device), expected, rtol=2e-5, atol=1e-37)


@pytest.mark.parametrize("name", FORMULAS)
def test_every_float16(name, device):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(invalid="ignore"):
        expected = FORMULAS[name](x.astype(np.float64))
    np.testing.assert_allclose(result(name, x, device), expected, rtol=1e-3, atol=2**-14)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1,), (3,), (4,), (5, 7), (2049,), (2, 4099)])
def test_any_shape(shape, dtype, any_device):
    x = np.random.default_rng(0).normal(size=shape).astype(dtype)
    expected = np.tanh(x.astype(np.float64))
    np.testing.assert_allclose(result("Tanh", x, any_device), expected, rtol=1e-3, atol=2**-14)


def test_a_size_needs_no_new_shader():
    plans = (ops.Tanh().plan(ops.TensorSpec((n,)), device=ops.DeviceInfo()) for n in range(4, 99))
    assert len({step.wgsl for plan in plans for step in plan.passes}) == 2


@pytest.mark.parametrize("name", FORMULAS)
def test_onnx_node_tests(name, device):
    importlib.import_module(f"{node.__name__}.{name.lower()}")
    cases = [c for c in node._NodeTestCases if [n.op_type for n in c.model.graph.node] == [name]]
    assert cases
    for case in cases:
        (([x], [expected]),) = case.data_sets
        given = case.model.graph.node[0].attribute
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in given}
        actual = result(name, x, device, **attributes)
        np.testing.assert_allclose(actual, expected, case.rtol, case.atol, strict=True)
