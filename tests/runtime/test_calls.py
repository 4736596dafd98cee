"""Ops, their arguments, and each feature of the format that acts at run time."""

import json
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest


def passes_of(ops, function):
    with ops.profile() as profile:
        function()
    return [step.name for step in profile.passes]


def test_attributes_are_readable_shown_and_fixed(ops):
    add = ops.Add(scale=2.5, tunables={"LANES": 32})
    assert add.scale == 2.5
    assert repr(add) == "Add(scale=2.5, tunables={'LANES': 32})"
    with pytest.raises(AttributeError, match="immutable"):
        add.scale = 3
    assert not hasattr(add, "shift")
    twin = pickle.loads(pickle.dumps(add))
    assert (repr(twin), twin([1], [2]).tolist()) == (repr(add), [6])


def test_optional_outputs(ops):
    x, other = ops.tensor([3.0]), ops.tensor([1.0])
    for _ in range(2):
        assert ops.Add().run(x, other).difference is None
        result = ops.Add().run(x, other, outputs=["difference"])
        assert (result.y.tolist(), result.difference.tolist()) == ([4], [2])


def test_each_value_of_an_argument_reaches_the_shader(ops):
    add, x = ops.Add(), ops.tensor([1.0])
    results = [add(x, x, shift=shift) for shift in (1, 2, 1, None)]
    assert [y.tolist() for y in results] == [[3], [4], [3], [2]]
    with pytest.raises(ops.ArgumentError, match="shift must be a number"):
        add(x, x, shift=[1])


def test_out(ops):
    x, y, difference = ops.tensor([1.0, 2.0]), ops.empty((2,)), ops.empty((2,))
    for scale in (1, 2, 2):
        assert ops.Add(scale=scale)(x, x, out=y) is y
        assert y.tolist() == [1 + scale, 2 + 2 * scale]
    for out in [{"difference": difference, "y": y}, {"y": y, "difference": difference}] * 2:
        ops.Add()(x, ops.tensor([5.0, 5.0]), out=out)
        assert (y.tolist(), difference.tolist()) == ([6, 7], [-4, -3])
    assert ops.Add()(x, x, out=x.spec).tolist() == [2, 4]


def test_bad_arguments_are_named(ops):
    add, x = ops.Add(), ops.tensor([1.0, 2.0])
    for call, message in [
        (lambda: add(x, x, out=ops.empty((3,))), r"out for y must have shape \[2\]"),
        (lambda: add(x, x, out=np.zeros(2)), "out for y must be a Tensor"),
        (lambda: add(x, x, out={"y": x, "difference": x}), "y and difference share memory"),
        (lambda: add(x, x, out={"sum": x}), "sum"),
        (lambda: add(x, None), "other is required"),
        (lambda: add(x, x.spec), "other needs data"),
        (lambda: add.run(x, x, outputs=[1]), "outputs must list"),
        (
            lambda: ops.Accumulate()(x, x, out=ops.empty((1,))),
            r"out for total must be float32\[2\]",
        ),
    ]:
        with pytest.raises(ops.ArgumentError, match=message):
            call()
    assert x.tolist() == [1, 2]


def test_an_input_may_be_the_destination(ops):
    values = np.arange(1000, dtype="float32")
    x = ops.tensor(values)
    for _ in range(3):
        result = ops.Add().run(x, values * 0 + 1, outputs=["difference"], out=x.reshape(-1))
        assert result.difference.tolist() == (values - 1).tolist()
        ops.Reverse()(x, out=x)
        values = values[::-1] + 1
    assert x.tolist() == values.tolist()


def test_in_place_port(ops):
    accumulate, total = ops.Accumulate(), ops.tensor([1.0, 2.0])
    assert accumulate(total, [10, 10]) is total
    assert accumulate(total, total).tolist() == [22, 24]
    assert accumulate(total, [1, 1], out=ops.empty((2,))).tolist() == [23, 25]
    assert accumulate(total, [1, 1], out=total).tolist() == [23, 25]
    assert accumulate([1], [2]).tolist() == [3]


def test_view_alias_skips_a_pass_only_on_the_same_memory(ops):
    x = ops.tensor([1.0, 2.0])
    assert passes_of(ops, lambda: ops.Identity()(x, out=x)) == []
    assert passes_of(ops, lambda: ops.Identity()(x)) == ["copy"]
    assert x.tolist() == [1, 2]


def test_zero_init_scratch_is_cleared_for_each_call(ops):
    ids = ops.tensor([0, 3, 3])
    results = [ops.Histogram()(ids) for _ in range(3)]
    assert [y.tolist() for y in results] == [[1, 0, 0, 2]] * 3


def test_submit_after_splits_the_submit(ops, fresh_device, submits):
    ids = ops.tensor([1], device=fresh_device)
    ops.Histogram()(ids).tolist()
    submits.clear()
    y = ops.Histogram()(ids)
    assert len(submits) >= 2
    assert y.tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("count", [1, 4, 7, 3001])
def test_packed_bytes(ops, count):
    values = (np.arange(count) * 37 + 200).astype("uint8")
    assert ops.Unpack()(values).tolist() == values.tolist()
    assert ops.Unpack()(ops.tensor(values)).tolist() == values.tolist()


STORAGES = [("Int", "int32", -(2**31), 2**31 - 1), ("Uint", "uint32", 0, 2**32 - 1)]


@pytest.mark.parametrize("on_gpu", [False, True])
@pytest.mark.parametrize(("suffix", "storage", "low", "high"), STORAGES)
def test_narrowing(ops, suffix, storage, low, high, on_gpu):
    def given(values):
        return ops.tensor(values, "int64") if on_gpu else np.array(values)

    checked, saturated = getattr(ops, f"Checked{suffix}")(), getattr(ops, f"Saturated{suffix}")()
    inside, outside = [low, high, 5], [low - 1, high + 1, -(2**63), 2**63 - 1, 2**32 + 5]
    y = checked(given(inside))
    assert (y.dtype, y.tolist()) == ("int64", inside)
    assert checked(ops.tensor(inside, storage)).tolist() == inside
    assert saturated(given(inside + outside)).tolist() == [*inside, low, high, low, high, high]
    for value in outside:
        with pytest.raises(ops.ArgumentError, match=f"x holds {value}, but {storage} values"):
            checked(given([0, value, 0])).tolist()


@pytest.mark.parametrize("shape", [(0,), (4, 0), (0, 4)])
def test_empty_tensors(ops, shape):
    y = ops.Reverse()(ops.empty(shape))
    assert (y.shape, np.asarray(y).shape, y.tolist()) == (shape, shape, np.zeros(shape).tolist())
    assert ops.Histogram()(np.zeros(shape, "int32")).tolist() == [0] * 4
    assert ops.Length()(y).shape == (1,)


def test_bindings_have_their_tensors_exact_size(ops):
    assert [ops.Length()(ops.empty((4 * n,))).tolist() for n in (15, 2, 1)] == [[15], [2], [1]]


def test_poison_shows_what_a_kernel_leaves_unwritten(ops):
    first, second = ops.Faulty(variant="forgetful")([1, 2]).tolist()
    assert math.isnan(first)
    assert second == 2


def test_plan_explain_and_compile_take_specs(ops, fresh_device):
    add, spec = ops.Add(), ops.TensorSpec((130,), "float16")
    assert add.plan(spec, np.zeros(130)).passes[0].dispatch == (3, 1, 1)
    assert "only" in str(add.explain(spec, spec, device=fresh_device))
    with pytest.raises(ops.NoVariantError):
        add.plan(spec, spec, device=ops.DeviceInfo())

    x = ops.tensor([1] * 130, "float16", device=fresh_device)
    add.compile(spec, spec, device=fresh_device)
    compiled = ops.memory_stats(fresh_device)
    assert add(x, x).tolist() == [2] * 130
    after = ops.memory_stats(fresh_device)
    assert (compiled.pipelines, compiled.plans) == (after.pipelines, after.plans) == (1, 1)


def test_profile(ops):
    x = ops.tensor(np.ones(2**18, "float32"))
    ops.Add()(x, x)
    with ops.profile() as profile:
        y = ops.Reverse()(x)
    assert [(step.op, step.name) for step in profile.passes] == [
        ("probe.Reverse", "reverse"),
        ("probe.Reverse", "store"),
    ]
    assert all(step.seconds > 0 for step in profile.passes)
    assert "probe.Reverse  store" in str(profile)
    assert np.asarray(y).all()


def test_profile_without_timestamps_keeps_the_results(ops):
    x = ops.tensor([1.0], device=ops.Device.open(without=["timestamp-query"]))
    with pytest.raises(ops.DeviceError, match="timestamp-query"), ops.profile():
        y = ops.Add()(x, x)
    assert y.tolist() == [2]


@pytest.fixture
def save_tuning(ops, tmp_path):
    def save(tunables, **fields):
        saved = {"format": 1, "adapter": ops.default_device().name, "ops": {"probe.Add": tunables}}
        (tmp_path / "tuning.json").write_text(json.dumps(saved | fields))
        return tmp_path / "tuning.json"

    yield save
    ops.load_tuning(None)


def test_a_tuning_sets_the_defaults_of_later_ops(ops, save_tuning, caplog):
    earlier = ops.Add()
    ops.load_tuning(save_tuning({"LANES": 16}))
    assert not caplog.text
    made = [earlier, ops.Add(), ops.Add(tunables={"LANES": 32})]
    assert [op.plan([0] * 64, [0] * 64).passes[0].dispatch[0] for op in made] == [1, 4, 2]
    ops.load_tuning(save_tuning({"LANES": 16}, adapter="Another GPU"))
    assert "tuned on Another GPU" in caplog.text


def test_a_bad_tuning_is_named(ops, save_tuning, tmp_path):
    with pytest.raises(ops.ArgumentError, match="format 1"):
        ops.load_tuning(save_tuning({}, format=2))
    with pytest.raises(ops.ArgumentError, match="must map"):
        ops.load_tuning(save_tuning(16))
    with pytest.raises(ops.ArgumentError, match="cannot read"):
        ops.load_tuning(tmp_path / "absent.json")
    ops.load_tuning(save_tuning({"LANE": 16}))
    with pytest.raises(ops.ArgumentError, match=r"LANE.*tuning\.json"):
        ops.Add()


def test_many_threads(ops):
    one = ops.tensor(np.ones(64, "float32"))

    def count_up(start):
        x = ops.tensor(np.full(64, start, "float32"))
        step = ops.record(lambda x: ops.Reverse()(ops.Add()(x, one)), x)
        for index in range(150):
            x = step(x) if index % 3 else ops.Add()(x, one)
            if index % 40 == 0:
                x = ops.tensor(x.tolist())
        return x.tolist()

    starts = range(0, 8000, 1000)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(count_up, starts)) == [[start + 150] * 64 for start in starts]
