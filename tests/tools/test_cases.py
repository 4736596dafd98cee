"""Reading, making and timing the cases of test.json and bench.json."""

import itertools

import numpy as np
import pytest

import wgpu_ops as ops
from wgpu_opgen.cases import data, timing
from wgpu_opgen.cases.case import Case, CaseTensor, Tolerance
from wgpu_opgen.cases.checking import mismatch
from wgpu_opgen.cases.files import read_benchmarks
from wgpu_opgen.cases.on_gpu import gpu_inputs
from wgpu_opgen.cases.shrinking import shrunk
from wgpu_opgen.temporary import read_manifests, temporary_package

NAN, INF = float("nan"), float("inf")


@pytest.mark.parametrize(
    ("recipe", "dtype", "expected"),
    [
        ({"kind": "values", "values": [1, "NaN", "-Infinity"]}, "float16", [1, NAN, -INF]),
        ({"kind": "values", "values": ["9007199254740993", 0, -1]}, "int64", [2**53 + 1, 0, -1]),
        ({"kind": "constant", "value": 7}, "uint8", [7, 7, 7]),
        ({"kind": "linspace", "start": -1, "end": 1}, "float32", [-1, 0, 1]),
        ({"kind": "cycle", "values": [1, 2], "nanStart": 1, "nanCount": 1}, "float32", [1, NAN, 1]),
        ({"kind": "integers", "seed": 1, "low": 5, "high": 6}, "int32", [5, 5, 5]),
        ({"kind": "normal", "seed": 1, "mean": 3, "scale": 0}, "float32", [3, 3, 3]),
    ],
)
def test_data(recipe, dtype, expected):
    made = data.values(CaseTensor((3,), dtype, recipe))
    np.testing.assert_array_equal(made, np.array(expected, dtype), strict=True)


@pytest.mark.parametrize(
    ("actual", "expected", "matches"),
    [
        (np.float32([NAN, INF, 1.05]), [NAN, INF, 1], True),
        (np.float32([NAN]), [1.0], False),
        (np.float32([1]), [NAN], False),
        (np.float32([-INF]), [INF], False),
        (np.float32([1.2]), [1.0], False),
        (np.float16([INF]), [70000.0], True),
    ],
)
def test_mismatch(actual, expected, matches):
    assert (mismatch(actual, np.array(expected), Tolerance(0.1)) is None) == matches


def test_large_integers_are_compared_exactly():
    assert mismatch(np.int64([2**53]), np.int64([2**53 + 1]), Tolerance())


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_large_input_made_on_the_gpu_has_the_values_made_on_the_host(device, dtype):
    tensor = CaseTensor((3, data.PERIOD - 1), dtype, {"kind": "normal", "seed": 4})
    made = gpu_inputs(ops, device, Case(name="large", inputs={"x": tensor}))["x"]
    np.testing.assert_array_equal(np.asarray(made), data.repeated(tensor), strict=True)


def benchmarks_of(scale, cases, seeds=(0,)):
    scale.files["bench.json"] = {"cases": cases}
    sources = [scale.write()]
    with temporary_package(sources, None, plan_only=True) as package:
        (manifest,) = read_manifests(sources, None)
        return [read_benchmarks(manifest, package.Scale.definition, seed) for seed in seeds]


def test_a_benchmark_case_draws_its_sizes_and_stands_for_each_dtype(scale):
    case = {
        "name": "drawn",
        "dtypes": ["float32", "float16"],
        "vars": {"rows": 5},
        "draw": {"width": [100, 100_000, 4]},
        "attrs": {"scaleFactor": 3},
        "inputs": {"x": {"dtype": "T", "shape": ["2 * rows", "width"]}},
        "target": "row",
        "bench": {"metrics": [{"type": "bandwidth", "value": "args.width * bytes"}]},
    }
    first, again, other = (b.cases for b in benchmarks_of(scale, [case], seeds=(1, 1, 2)))
    assert first == again
    assert [case.dtype for case in first] == ["float32", "float16"]
    assert first[0].attributes == {"scale_factor": 3}
    rows, width = first[0].inputs["input"].shape
    assert (rows, width % 4) == (10, 0)
    assert [case.moved_bytes for case in first] == [4 * width, 2 * width]
    assert other[0].inputs["input"].shape != (rows, width)


def bench_case(name, dtype="float32", shape=(8,), **more):
    return {"name": name, "inputs": {"x": {"dtype": dtype, "shape": list(shape), **more}}}


def test_a_benchmark_case_that_cannot_be_used_is_skipped_by_name(scale):
    cases = [
        bench_case("a", shape=["widht"]),
        bench_case("b", shape=["''.__class__"]),
        bench_case("c") | {"attrs": {"scalefactor": 1}},
        bench_case("d", shape=[-1]),
        bench_case("e", dist="zipf"),
        bench_case("f", dtype="bfloat16"),
        bench_case("g", dist="linearMod", mod=0),
        None,
        bench_case("usable"),
    ]
    (benchmarks,) = benchmarks_of(scale, cases)
    assert [case.name for case in benchmarks.cases] == ["usable"]
    reasons = dict(benchmarks.skipped)
    assert list(reasons) == [*"abcdefg", "cases[7]"]
    assert reasons["a"] == "inputs.x: cannot compute 'widht': 'widht' is undefined"
    assert "unsafe" in reasons["b"]
    assert "did you mean 'scaleFactor'?" in reasons["c"]
    assert reasons["d"].startswith("inputs.x: a size cannot be negative")
    assert "unknown dist 'zipf'" in reasons["e"]
    assert reasons["f"].startswith("inputs.x.dtype: expected")


def test_the_inputs_of_published_benchmarks(scale):
    cases = [
        bench_case("data", "int32", [2], data={"kind": "values", "values": [64, 3]}),
        bench_case("linearMod", "uint32", [500], dist="linearMod", step=4, mod=6),
        bench_case("randint", "int32", [500], dist="randint", min=-2, max=2, seed=1),
        bench_case("randint of floats", "float32", [500], dist="randint", min=1.0, max=3.0),
        bench_case("randint of one", "int32", [500], dist="randint", min=5, max=5),
        bench_case("q4pair", "uint8", [50_000], dist="q4pair"),
        bench_case("empty", dist="empty"),
    ]
    (benchmarks,) = benchmarks_of(scale, cases)
    assert {c.name: set(data.repeated(c.inputs["input"]).tolist()) for c in benchmarks.cases} == {
        "data": {64, 3},
        "linearMod": {0, 2, 4},
        "randint": {-2, -1, 0, 1},
        "randint of floats": {1, 2},
        "randint of one": {5},
        "q4pair": set(range(256)),
        "empty": {0},
    }


def test_a_benchmark_may_write_whole_numbers_as_floats(scale):
    def written(number):
        case = bench_case("a", "int32", [number(4), "rows", "width"], low=number(1), high="rows")
        case |= {"vars": {"rows": number(3)}, "draw": {"width": list(map(number, (8, 99, 4)))}}
        return benchmarks_of(scale, [case])[0].cases

    assert repr(written(float)) == repr(written(int)) != "()"


def test_shrinking_keeps_published_indices_and_shapes_in_step():
    recipes = {
        "shape": {"kind": "values", "values": [4096, 2]},
        "strided": {"kind": "linearMod", "step": 7, "mod": 4096},
        "drawn": {"kind": "integers", "low": 0, "high": 4095},
    }
    inputs = {name: CaseTensor((2,), "int32", recipe) for name, recipe in recipes.items()}
    case = Case(name="large", inputs=inputs | {"x": CaseTensor((4096,), "float32")})
    small = shrunk(case, 4096, lambda case: True).inputs
    assert small["x"].shape == (1024,)
    assert small["shape"].data["values"] == [1024, 2]
    assert (small["strided"].data["mod"], small["drawn"].data["high"]) == (1024, 1023)


def test_shrinking_keeps_a_list_whole_and_the_steps_of_rising_indices():
    inputs = {
        "axes": CaseTensor((2,), "int64", {"kind": "values", "values": [0, 1]}),
        "rising": CaseTensor((2, 2), "int64", {"kind": "linspace", "start": 0, "end": 12}),
    }
    small = shrunk(Case(name="large", inputs=inputs), 8, lambda case: True).inputs
    assert small["axes"] == inputs["axes"]
    assert (small["rising"].shape, small["rising"].data["end"]) == ((1, 1), 3)


def test_shrinking_keeps_equal_sizes_equal_and_indices_in_range():
    ids = CaseTensor((64,), "int32", {"kind": "integers", "low": 0, "high": 30000})
    inputs = {"ids": ids, "table": CaseTensor((30000, 1021), "float32")}
    inputs["gamma"] = CaseTensor((1021,), "float32")
    small = shrunk(Case(name="large", inputs=inputs), 10_000, lambda case: True).inputs
    rows, width = small["table"].shape
    assert 2500 < small["table"].nbytes <= 10_000
    assert (small["gamma"].shape, width % 4) == ((width,), 1)
    assert small["ids"].data["high"] == rows


@pytest.mark.parametrize(
    ("call_cost", "wait_cost"), [(1e-6, 0), (5e-5, 2e-4), (5e-5, 0.01), (1, 0)]
)
def test_timing_leaves_out_the_wait_and_the_first_call(monkeypatch, call_cost, wait_cost):
    spent = [0.0]
    calls, jitter = (
        itertools.chain([2], itertools.repeat(call_cost)),
        itertools.cycle([1, 1.1, 0.9]),
    )
    monkeypatch.setattr(timing.time, "perf_counter", lambda: spent[-1])
    seconds = timing.seconds_per_call(
        lambda: spent.append(spent[-1] + next(calls)),
        lambda: spent.append(spent[-1] + wait_cost * next(jitter)),
    )
    assert seconds == pytest.approx(call_cost, rel=0.02)
