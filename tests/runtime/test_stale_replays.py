"""A recording gives what a direct call would, or refuses."""

import array
import collections
import dataclasses
import enum
import functools
import types

import numpy as np
import pytest


@dataclasses.dataclass(frozen=True)
class Result:
    field: int = 0


@dataclasses.dataclass
class Slotted:
    __slots__ = ("extra", "unset")


class Items(list):
    def __init__(self, first, second):
        super().__init__([first, second])


class Pair(tuple):
    pass


class Record(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Lookup(dict):
    __getattr__ = dict.__getitem__


class Number(float):
    pass


def with_extra(holder, y):
    object.__setattr__(holder, "extra", y)
    return holder


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda y: with_extra(Result(), y), lambda r: r.extra),
        (lambda y: with_extra(Slotted(), [y]), lambda r: r.extra[0]),
        (lambda y: with_extra(Items(1, 2), y), lambda r: r.extra),
        (lambda y: with_extra(Pair(), y), lambda r: r.extra),
        (lambda y: with_extra(collections.OrderedDict(a=1), y), lambda r: r.extra),
        (lambda y: collections.OrderedDict(b=1, a=y), lambda r: r.popitem()[1]),
        (lambda y: collections.defaultdict(list, a=y), lambda r: r["b"] or r["a"]),
        (lambda y: Items(1, y), lambda r: r[1]),
        (lambda y: Record(y=y), lambda r: r.y),
        (lambda y: Lookup(y=y), lambda r: r.y),
        (lambda y: {y: enum.Enum("Colour", "RED").RED}, lambda r: next(iter(r))),
    ],
)
def test_containers_keep_their_type_and_attributes(ops, pack, unpack):
    recording = ops.record(lambda x: pack(ops.Add()(x, x)), [1.0])
    results = [recording([2]), recording([3])]
    assert type(results[0]) is type(pack(None))
    assert [unpack(result).tolist() for result in results] == [[4], [6]]


def in_a_class(y):
    return dataclasses.make_dataclass("Local", [], namespace={"y": property(lambda self: y)})()


def in_itself(y):
    items = [y]
    items.append(items)
    return items


@pytest.mark.parametrize("computed", [False, True])
@pytest.mark.parametrize(
    "hide",
    [
        lambda y: lambda: y,
        lambda y: collections.defaultdict(lambda: y),
        lambda y: with_extra(Number(), y),
        lambda y: with_extra(Result(), types.SimpleNamespace(y=y)),
        lambda y: {frozenset([y]): 1},
        lambda y: (y for _ in "1"),
        lambda y: y.tolist,
        in_a_class,
        in_itself,
    ],
)
def test_a_tensor_that_a_replay_cannot_replace_is_refused(ops, hide, computed):
    with pytest.raises(ops.ArgumentError, match="must return tensors"):
        ops.record(lambda x: hide(ops.Add()(x, x) if computed else x), [1.0])


@pytest.mark.parametrize("how", ["out", "in place", "replay", "handed out"])
def test_a_cache_filled_while_recording_serves_until_it_is_written(ops, fresh_device, how):
    x, cache = ops.tensor([1.0], device=fresh_device), {}

    def function(x):
        if not cache:
            cache["weight"] = ops.Reverse()(ops.tensor([10.0], device=fresh_device))
        return ops.Add()(x, cache["weight"])

    accumulate = ops.record(ops.Accumulate(), ops.tensor(x), x)
    write = {
        "out": lambda weight: ops.Reverse()(x, out=weight.reshape(1)),
        "in place": lambda weight: ops.Accumulate()(weight, x),
        "replay": lambda weight: accumulate(weight, x),
        "handed out": lambda weight: weight.gpu_buffer(),
    }[how]
    # The pool then gives the weight a block for which the write is already bound.
    for used in [ops.tensor(x) for _ in range(4)]:
        write(used)
    del used

    recording = ops.record(function, x)
    outer = ops.record(recording, x)
    assert function(x).tolist() == recording(x).tolist() == outer(x).tolist() == [11]
    write(cache["weight"])
    for replay in (recording, outer):
        with pytest.raises(ops.ArgumentError, match=r"kept .* since been written"):
            replay(x)
    assert ops.record(function, x)(x).tolist() == function(x).tolist()


def test_state_that_a_replay_would_not_advance_is_refused(ops):
    one, state = ops.tensor([1.0]), {}

    def rebinds(x):
        state["total"] = ops.Add()(state.get("total", one), one)
        return state["total"]

    def accumulates(x):
        ops.Accumulate()(state.setdefault("total", ops.empty((1,))), [1.0])

    def delays(x):
        previous, state["previous"] = state.get("previous", one), x
        return ops.Add()(x, previous)

    for function in (rebinds, accumulates, delays, lambda x: state.update(last=ops.Reverse()(x))):
        state.clear()
        with pytest.raises(ops.ArgumentError, match=r"kept .* would not update"):
            ops.record(function, one)


def test_a_tensor_in_a_dead_cycle_is_not_kept(ops):
    def function(x):
        return in_itself(ops.Add()(x, x))[0]

    assert ops.record(function, [1.0])([2]).tolist() == [4]


class Model:
    def __init__(self, ops, table):
        self.ops, self.tables, self.unused = ops, {"bias": table}, np.zeros(1)

    @property
    def bias(self):
        return [1 * value for value in self.tables["bias"]]

    def __call__(self, x):
        return self.ops.Add()(x, self.bias)


def from_torch(values):
    return pytest.importorskip("torch").tensor(values)


@pytest.mark.parametrize("make", [np.array, list, functools.partial(array.array, "f"), from_torch])
@pytest.mark.parametrize(
    "capture",
    [
        lambda ops, data: lambda x: ops.Add()(x, data),
        lambda ops, data: lambda x: ops.Add()(x, ops.tensor(data)),
        lambda ops, data: lambda x: ops.Add()(x, data[:]),
        lambda ops, data: lambda x: ops.Add()(x, np.asarray(data) * 1),
        lambda ops, data: lambda x: ops.Add()(x, ops.tensor([data]).reshape(2)),
        lambda ops, data: lambda x, table=data: ops.Add()(x, list(table)),
        lambda ops, data: functools.partial(ops.Add(), other=data),
        lambda ops, data: functools.partial(ops.record(ops.Add(), data, data), data),
        Model,
    ],
)
def test_captured_host_data_serves_until_it_changes(ops, make, capture):
    data = make([10.0, np.nan])
    recording = ops.record(capture(ops, data), [0.0, 0.0])
    outer = ops.record(recording, [0.0, 0.0])
    assert recording([1, 2]).tolist()[0] == outer([1, 2]).tolist()[0] == 11
    data[0] = 20
    for replay in (recording, outer):
        with pytest.raises(ops.ArgumentError, match=r"host data .* has changed"):
            replay([1, 2])


class Scalable:
    def __init__(self, values):
        self.hidden = values

    def __mul__(self, factor):
        return self.hidden * factor


@pytest.mark.parametrize(
    ("data", "hold", "compute"),
    [
        (np.ones(1), lambda data: np.broadcast_to(data, (1,)), lambda held: held * 2),
        (np.ones(1), lambda data: [2.0, data], lambda held: held[0] * held[1]),
        (np.ones(1), lambda data: data.copy, lambda held: held()),
        (np.ones(1), lambda data: types.MappingProxyType({0: data}), lambda held: held[0] * 2),
        (np.ones(1), Scalable, lambda held: held * 2),
        (np.ones(1), Scalable, lambda held: getattr(held, "hidden", None) * 2),
        (np.ones(1, complex), None, abs),
        (np.ones(1, [("a", "f4")]), None, lambda held: held["a"] * 2),
        (np.ma.array([1.0, 1.0], mask=[0, 1]), None, lambda held: held.filled(0)),
        ([np.float32(1)], None, np.array),
        ([[1.0]], None, np.array),
        (Items(1.0, 1.0), None, np.array),
        (collections.deque([1.0]), None, np.array),
    ],
)
def test_the_source_of_computed_data_is_watched(ops, data, hold, compute):
    held = hold(data) if hold else data
    recording = ops.record(lambda: ops.Identity()(compute(held)))
    assert recording().tolist() == compute(held).tolist()
    data[0] = [5.0] if isinstance(data[0], list) else 5.0
    with pytest.raises(ops.ArgumentError, match="has changed"):
        recording()


@pytest.mark.parametrize("part", [lambda data: data, lambda data: data[:], lambda data: [data]])
def test_host_data_is_watched_however_the_function_came_by_it(ops, part):
    data = np.ones(1, "float32")
    supply = iter([data])
    recording = ops.record(lambda: ops.Identity()(part(next(supply))))
    data[0] = 2
    with pytest.raises(ops.ArgumentError, match="has changed"):
        recording()


def test_a_function_that_changes_its_host_data_is_refused(ops):
    for position in ([0.0], np.zeros(1)):

        def step(x, position=position):
            position[0] += 1
            return ops.Add()(x, position)

        with pytest.raises(ops.ArgumentError, match="has changed"):
            ops.record(step, [0.0])


def test_data_that_cannot_reach_the_gpu_may_change(ops):
    count, model = [0], Model(ops, [1.0])

    def function(x):
        count[0] += 1
        own = np.ones(1)
        x = ops.Add()(x, own)
        own += 1
        return model(ops.Add()(x, own))

    recording = ops.record(function, [0.0])
    model.unused[0] = 1
    assert function([1.0]).tolist() == recording([1.0]).tolist() == [5]


def test_another_package_is_refused_but_its_tensors_serve(ops, device):
    import wgpu_ops

    theirs = wgpu_ops.tensor([[0.0, 0.0]], device=device)
    softmax = wgpu_ops.Softmax()
    for use in (
        lambda: softmax(theirs),
        lambda: wgpu_ops.tensor([1.0], device=device),
        functools.partial(wgpu_ops.record(softmax, theirs), theirs),
        theirs.tolist,
    ):
        with pytest.raises(wgpu_ops.ArgumentError, match=f"inside {ops.__name__}.record"):
            ops.record(use)
    recording = ops.record(lambda: ops.Add()(theirs, theirs))
    softmax(theirs, out=theirs)
    assert recording().tolist() == [[1, 1]]


def test_a_replay_of_more_outputs_than_the_cache_holds_binds_nothing(
    ops, fresh_device, monkeypatch
):
    fresh_device._engine.bound.capacity = 16
    x = ops.tensor([1.0], device=fresh_device)
    recording = ops.record(lambda x: [ops.Add()(x, x, shift=n % 2) for n in range(100)], x)
    for _ in range(8):
        results = recording(x)
    monkeypatch.setattr(ops._runtime.gpu.steps, "bind_group", None)
    for _ in range(8):
        results = recording(x)
    assert [y.tolist() for y in results] == [[2], [3]] * 50
