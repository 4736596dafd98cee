"""Hard inputs, layouts and refusals of the elementwise ops."""

import itertools

import numpy as np
import pytest

import wgpu_ops as ops
from reference.elementwise import FORMULAS, UNARY
from reference.nodes import Node
from wgpu_opgen.runtime.language.dtypes import BOUNDS, DTYPES
from wgpu_ops.shaders.lib.functions.by_name import default_coefficients, define_function

pytestmark = pytest.mark.hard_inputs

SIZES = [0, 1e-30, 0.25, 0.5, 1, 1.5, 2, 3, 7, 16, 33, 2000, 2**24 - 1, 1e20, 3e38, np.inf]
FLOATS = np.float32([*SIZES, *(-float(size) for size in SIZES), np.nan])
COMPARISONS = {
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "NotEqual": np.not_equal,
}
ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}
EXTREMES = {"Max": np.maximum, "Min": np.minimum}
REFERENCES = {**FORMULAS, **COMPARISONS, **ARITHMETIC, **EXTREMES}


def run(name, device, *inputs, tunables=None, **attributes):
    op_id = getattr(ops, name).definition.name
    return Node(op_id, inputs, attributes, (True,), tunables or {}).run(device)[0]


def expected(name, *inputs, **attributes):
    """Floats are computed in float64 and then rounded."""
    with np.errstate(all="ignore"):
        wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in inputs]
        result = REFERENCES[name](*wide, **attributes)
        return result.astype(inputs[0].dtype) if result.dtype.kind == "f" else result


def integers(dtype, count=40):
    """The dtype's ends, the smallest numbers, and others of every length."""
    low, end = BOUNDS[dtype]
    rng = np.random.default_rng(0)
    drawn = rng.integers(low, end, count) >> rng.integers(0, end.bit_length(), count)
    near = [low, low + 1, end - 1, -(2**32), 2**32 - 1, 2**32 + 5, 2**24 + 1, *range(-3, 9), 32, 64]
    return np.array([n for n in (*near, *drawn.tolist()) if low <= n < end], dtype)


def assert_same_floats(actual, wanted, rtol):
    np.testing.assert_allclose(actual, wanted, rtol=rtol, atol=1e-37, strict=True)
    zeros = (wanted == 0) & (actual == 0)
    np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(wanted[zeros]))


@pytest.mark.parametrize(
    ("name", "attributes", "rtol"),
    [
        *((name, {}, 0) for name in (*ARITHMETIC, "Mod")),
        ("Mod", {"fmod": 1}, 0),
        ("Div", {}, 2e-7),
        ("FloorDiv", {}, 2e-7),
        ("Pow", {}, 2e-5),
    ],
)
def test_every_pair_of_hard_floats(name, attributes, rtol, device):
    pair = FLOATS[:, None], FLOATS
    wanted = expected(name, *pair, **attributes)
    assert_same_floats(run(name, device, *pair, **attributes), wanted, rtol)


@pytest.mark.parametrize("name", [*COMPARISONS, *EXTREMES])
def test_order_of_hard_floats(name, device):
    x = np.float32([*FLOATS, 1e-40, -1e-40]) if name in COMPARISONS else FLOATS
    np.testing.assert_array_equal(run(name, device, x[:, None], x), expected(name, x[:, None], x))


@pytest.mark.parametrize("dtype", ["int64", "int32", "int8", "uint32"])
@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        *((name, {}) for name in ("Sub", "Mul", "Div", "FloorDiv", "Mod", "LessOrEqual", "Max")),
        ("Mod", {"fmod": 1}),
        ("BitShift", {"direction": "LEFT"}),
        ("BitShift", {"direction": "RIGHT"}),
    ],
)
def test_every_pair_of_hard_integers(name, attributes, dtype, device):
    pair = integers(dtype)[:, None], integers(dtype)
    wanted = expected(name, *pair, **attributes)
    np.testing.assert_array_equal(run(name, device, *pair, **attributes), wanted, strict=True)


@pytest.mark.parametrize("dtype", ["int64", "int16", "uint8"])
@pytest.mark.parametrize("name", ["Abs", "Sign", "Shrink"])
def test_functions_of_hard_integers(name, dtype, device):
    x, attributes = integers(dtype), {"lambd": 1.5, "bias": 2.5} if name == "Shrink" else {}
    wanted = expected(name, x, **attributes)
    np.testing.assert_array_equal(run(name, device, x, **attributes), wanted, strict=True)


def test_int64_division_is_exact_on_both_sides_of_a_multiple(device):
    rng = np.random.default_rng(0)
    b = (rng.integers(0, 2**62, 4096) >> rng.integers(0, 62, 4096)) + 1
    a = rng.integers(0, 2**62, 4096) // b * b + np.array([[-1], [0], [1]])
    np.testing.assert_array_equal(run("FloorDiv", device, a, b), a // b)


def test_a_whole_quotient_is_exact(device):
    factors = np.arange(1, 513, dtype=np.float32)
    quotients = run("Div", device, factors[:, None] * factors, factors)
    assert (quotients == factors[:, None]).all()


@pytest.mark.parametrize(
    ("x", "y", "wanted"),
    [
        (
            np.float32([-2, -2, -4, -2000, 9]),
            np.float32([2, 3, 1.5, 2, 0.5]),
            [4, -8, np.nan, 4e6, 3],
        ),
        (np.float32([-1, -1, -2]), np.int64([2**40, 2**40 + 1, -3]), [1, -1, -0.125]),
        (
            np.int32([3, 81, 1000, 7, -3]),
            np.float32([1, 0.25, 1 / 3, 0.5, 19]),
            [3, 3, 10, 2, -(3**19)],
        ),
    ],
)
def test_powers_that_are_exact(x, y, wanted, device):
    np.testing.assert_array_equal(run("Pow", device, x, y), wanted)


@pytest.mark.parametrize("dtypes", [("int64", "int64"), ("int32", "int8")])
def test_integer_powers_wrap(dtypes, device):
    pair = integers(dtypes[0], 5)[:, None], integers(dtypes[1], 5)
    np.testing.assert_array_equal(run("Pow", device, *pair), expected("Pow", *pair), strict=True)


def cast(x, dtype, device):
    return run("Cast", device, x, to=DTYPES[dtype].onnx_code)


@pytest.mark.parametrize("source", ["int64", "int32", "uint32", "int8"])
@pytest.mark.parametrize("target", ["float32", "float16", "int64", "uint32", "int16", "bool"])
def test_integers_are_cast_as_numpy_does(source, target, device):
    x = integers(source, 1000)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(cast(x, target, device), x.astype(target), strict=True)


@pytest.mark.parametrize("target", ["int64", "int32", "uint32"])
def test_floats_are_truncated_and_saturate(target, device):
    x = np.float32([*FLOATS, 1.9, -1.9, 2**31, -(2**31), 2**32, 2**63, -(2**63), 3e15, -3e15])
    low, end = BOUNDS[target]
    wanted = [0 if np.isnan(v) else int(max(low, min(v, end - 1))) for v in x.tolist()]
    assert cast(x, target, device).tolist() == wanted


def test_only_zeros_are_false(device):
    x = np.float32([*FLOATS, 1e-40])
    np.testing.assert_array_equal(cast(x, "bool", device), x != 0)


def test_float16_ties_round_to_even(device):
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    x = np.float32([*(halves[1:] + halves[:-1]) / 2, 65519, 65520, *FLOATS])
    with np.errstate(over="ignore"):
        assert_same_floats(cast(x, "float16", device), x.astype(np.float16), 0)


def test_bit_cast_keeps_every_float16(device):
    bits = np.arange(1, 2**16).astype(np.int16)
    halves = run("BitCast", device, bits, to=DTYPES["float16"].onnx_code)
    assert halves.tobytes() == bits.tobytes()
    assert run("BitCast", device, halves, to=DTYPES["int16"].onnx_code).tobytes() == bits.tobytes()


@pytest.mark.parametrize("dtype", ["float16", "int64", "uint8"])
@pytest.mark.parametrize(
    "shapes",
    [
        [(37, 3), (3,)],
        [(3, 5, 7, 7), (5, 1, 1)],
        [(9, 1), (1, 8)],
        [(1,), (1, 1030)],
        [(2, 1, 3, 1, 2, 1, 3, 1), (2, 1, 2, 1, 3, 1, 2)],
    ],
    ids=str,
)
def test_vectors_and_their_tail_under_broadcasting(shapes, dtype, minimal_device):
    rng = np.random.default_rng(0)
    a, b = (rng.integers(0, 256, shape).astype(dtype) for shape in shapes)
    tunables = {"ONE_PASS_COUNT": 4, "WORKGROUP_SIZE": 8}
    actual = run("Sub", minimal_device, a, b, tunables=tunables)
    np.testing.assert_array_equal(actual, a - b, strict=True)


def test_where_broadcasts_all_three(device):
    ones = run("Where", device, np.array([True]), np.float32([1]), np.zeros(8, np.float32))
    assert ones.tolist() == [1] * 8


@pytest.mark.parametrize(
    ("name", "dtype", "values", "wanted"),
    [
        ("Sum", "float16", [6e4] * 10 + [-6e4] * 10 + [1], 1),
        ("Mean", "float32", [3e38] * 20, 3e38),
        ("Max", "int64", [2**40 + n for n in range(14)], 2**40 + 13),
        ("Min", "int8", [5, -7, *range(12)], -7),
    ],
)
def test_more_inputs_than_bindings(name, dtype, values, wanted, minimal_device):
    shapes = itertools.cycle([(5,), (3, 1), (), (3, 5)])
    inputs = [np.full(next(shapes), value, dtype) for value in values]
    actual = run(name, minimal_device, *inputs, tunables={"ONE_PASS_COUNT": 4})
    tolerance = 1e-6 if dtype == "float32" else 0
    np.testing.assert_allclose(actual, np.full((3, 5), wanted, dtype), tolerance, strict=True)


def test_stages_refuse_a_carried_result_that_no_binding_holds():
    inputs = [ops.TensorSpec((2**25 + 1,), "float16")] * 8
    device = ops.DeviceInfo(features={"shader-f16"})
    ops.Mean().plan(inputs[:7], device=device)
    with pytest.raises(ops.NoVariantError, match="carried"):
        ops.Mean().plan(inputs, device=device)


def test_all_functions_of_one_float_stand_in_one_shader(device):
    """Each step's result is selected by an input of its own number."""
    x, names = np.float32([-2, -0.5, 0.25, 1, 3]), list(UNARY)
    constants = [*(c for name in names for c in default_coefficients(name)), *range(len(names))]
    coefficients, chosen = itertools.count(2), 0
    steps, arguments = [], []
    for number, name in enumerate(names):
        first = 2 + len(constants) + len(steps)
        steps += [name, "Equal", "Where"]
        arguments += [0, *itertools.islice(coefficients, len(default_coefficients(name)))]
        arguments += [1, 2 + len(constants) - len(names) + number, first + 1, first, chosen]
        chosen = first + 2
    numbers = np.arange(len(names), dtype=np.float32)[:, None]
    op = ops.Elementwise(
        steps=steps, arguments=arguments, constants=constants, tunables={"BYTES_IN_FLIGHT": 1}
    )
    actual = op([ops.tensor(x, device=device), numbers]).numpy()
    np.testing.assert_allclose(actual, [expected(name, x) for name in names], rtol=2e-5)


@pytest.mark.parametrize(
    ("name", "dtype", "count", "attributes", "option"),
    [
        *((name, "float32", 1, {}, "") for name in (*UNARY, "IsInf", "IsNaN")),
        *((name, "int64", 2, {}, "") for name in (*ARITHMETIC, *COMPARISONS, "Div", "FloorDiv")),
        *((name, "bool", 2, {}, "") for name in ("And", "Or", "Xor")),
        *((f"Bitwise{name}", "int8", 2, {}, "") for name in ("And", "Or", "Xor")),
        *((name, "float32", 2, {}, "") for name in ("Mod", "Pow", "PRelu", "SwiGLU")),
        ("Not", "bool", 1, {}, ""),
        ("Where", "bool", 3, {}, ""),
        ("Clip", "int32", 3, {}, ""),
        ("Mod", "int32", 2, {"fmod": 1}, "fmod"),
        ("Gelu", "float32", 1, {"approximate": "tanh"}, "tanh"),
        ("BitShift", "int32", 2, {"direction": "LEFT"}, "LEFT"),
        ("Cast", "int64", 1, {"to": DTYPES["int8"].onnx_code}, "int8"),
    ],
)
def test_a_name_gives_the_function_that_its_op_runs(name, dtype, count, attributes, option):
    specs = [ops.TensorSpec((), dtype)] * count
    plan = getattr(ops, name)(**attributes).plan(*specs, device=ops.DeviceInfo())
    assert define_function(name, dtype, "apply", option) in plan.passes[0].wgsl


@pytest.mark.parametrize(
    ("op", "shapes", "named"),
    [
        (ops.Add(), [(2, 3), (4,)], r"\bb\b"),
        (ops.Pow(), [(2, 3), (4,)], r"\by\b"),
        (ops.PRelu(), [(3,), (2, 3)], "slope"),
        (ops.SwiGLU(), [(2, 3), (3,)], r"\bb\b"),
        (ops.Clip(), [(3,), (3,)], "min"),
        (ops.FastGelu(), [(2, 3), (2,)], "bias"),
        (ops.BiasAdd(), [(2, 3), (3,), (3,)], "skip"),
        (ops.BiasSplitGelu(), [(2, 3), (3,)], r"\bx\b"),
        (ops.BitCast(to=DTYPES["int8"].onnx_code), [(3,)], "input"),
        (ops.Sum(), [[(2,), (3,)]], "data_0"),
        (ops.Elementwise(steps=["Conv"], arguments=[0]), [[(2,)]], "Conv"),
        (ops.Elementwise(steps=["Add"], arguments=[0]), [[(2,)]], "arguments"),
        (ops.Elementwise(steps=["Add"], arguments=[0, 1]), [[(2,)]], "arguments"),
        (ops.Elementwise(steps=["Neg"], arguments=[0]), [[(2,)] * 8], "inputs"),
    ],
)
def test_a_refusal_names_the_argument(op, shapes, named):
    specs = [
        list(map(ops.TensorSpec, shape)) if isinstance(shape, list) else ops.TensorSpec(shape)
        for shape in shapes
    ]
    with pytest.raises(ops.Error, match=named):
        op.plan(*specs, device=ops.DeviceInfo())


def test_int64_arrays_keep_all_their_bits_in_a_call():
    large = np.array([2**30, 2**30])
    assert ops.Mul()([4], large).tolist() == [2**32] * 2
    assert ops.ReduceSum()(large).tolist() == [2**31]
    assert ops.Concat(axis=0)([large << 10, [1]]).tolist() == [2**40, 2**40, 1]
    assert ops.Less()(large << 10, [2**41]).tolist() == [True, True]
    assert ops.Add()(ops.tensor([1]), large).dtype == "int32"
