import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest


def test_replay_runs_no_python_and_keeps_earlier_results(ops):
    runs, weight = [], ops.tensor([10.0, 20.0])

    def function(x):
        runs.append(x.shape)
        for _ in range(3):
            x = ops.Reverse()(ops.Add()(x, weight))
        return x

    recording = ops.record(function, [0.0, 0.0])
    results = [recording(x) for x in ([1, 2], np.array([3.0, 4.0]), ops.tensor([5.0, 6.0]))]
    assert [y.tolist() for y in results] == [[52, 41], [54, 43], [56, 45]]
    assert len(runs) == 1


def test_results_keep_their_structure(ops):
    @dataclasses.dataclass(frozen=True)
    class Pair:
        first: object
        second: object

    def function(x):
        result = ops.Add().run(x, [1, 1])
        return {"run": result, "more": [Pair(x, result.y.reshape(2, 1)), 7]}

    result = ops.record(function, [0.0, 0.0])([1, 2])
    pair, number = result["more"]
    assert (result["run"].y.tolist(), result["run"].difference) == ([2, 3], None)
    assert (pair.first.tolist(), pair.second.tolist(), number) == ([1, 2], [[2], [3]], 7)


def test_one_example_may_serve_as_two_inputs_and_a_constant(ops):
    x = ops.tensor([1.0])
    recording = ops.record(lambda a, b: ops.Add(scale=100)(ops.Add(scale=10)(a, b), x), x, x)
    assert recording([2], [3]).tolist() == [132]


def test_constants_are_held_by_reference(ops):
    weight, total = ops.tensor([1.0]), ops.tensor([0.0])
    recording = ops.record(lambda x: ops.Accumulate()(total, ops.Add()(x, weight)), [0.0])
    ops.Identity()([10.0], out=weight)
    weight.destroy()
    ops.tensor([99.0])
    recording([100])
    recording(total)
    assert total.tolist() == [232]


def test_tensors_made_inside_start_afresh(ops):
    def function(x):
        made = [ops.empty((1,)), ops.tensor([10.0]), [20.0]]
        return [ops.Accumulate()(total, x) for total in made]

    recording = ops.record(function, [1.0])
    results = [recording([2]), recording([3])]
    assert [[t.tolist() for t in each] for each in results] == [
        [[2], [12], [22]],
        [[3], [13], [23]],
    ]


def test_a_recording_may_be_replayed_inside_another(ops):
    add = ops.Add()
    triple = ops.record(lambda x: add(add(ops.Reverse()(ops.Reverse()(x)), x), x), [0.0, 0.0])

    def outer(x):
        double = add(x, x)
        return add(triple(triple(double)), double)

    assert ops.record(outer, [0.0, 0.0])([1, 2]).tolist() == [20, 40]


def test_intermediates_share_memory(ops, fresh_device):
    def function(x):
        for _ in range(50):
            x = ops.Add()(x, x, shift=1)
        return x

    x = ops.tensor([-1.0], device=fresh_device)
    recording = ops.record(function, x)
    ops.empty_pool(fresh_device)
    assert recording(x).tolist() == [-1]
    assert ops.memory_stats(fresh_device).buffers == 4


def test_a_warm_replay_creates_nothing(ops, fresh_device, monkeypatch):
    x = ops.tensor([1.0, 2.0], device=fresh_device)
    recording = ops.record(lambda x: ops.Reverse()(ops.Add()(x, x)), x)
    recording(x).tolist()
    monkeypatch.setattr(fresh_device.gpu, "create_buffer", None)
    monkeypatch.setattr(ops._runtime.gpu.steps, "bind_group", None)
    assert recording(x).tolist() == [4, 2]


def test_inputs_are_checked(ops, fresh_device):
    recording = ops.record(lambda ids: ops.Histogram()(ids.reshape(-1)), np.array([[0, 1]]))
    assert recording(np.array([[3, 3]])).tolist() == [0, 0, 0, 2]
    for inputs, message in [
        ((), "takes 1 inputs, got 0"),
        (([0, 1],), r"input 0 of the recording must be int32\[1, 2\], got shape \[2\]"),
        ((ops.tensor([[0.0, 1.0]]),), r"got float32\[1, 2\]"),
        (([[0, 4]],), "holds 4, but values must be from 0 to 3"),
        ((ops.tensor([[0, 1]], device=fresh_device),), "another device"),
    ]:
        with pytest.raises(ops.ArgumentError, match=message):
            recording(*inputs)
    with pytest.raises(ops.ArgumentError, match="holds 9"):
        ops.record(ops.Histogram(), [9])
    assert recording([[0, 0]]).tolist() == [2, 0, 0, 0]


def test_what_a_replay_could_not_repeat_is_refused(ops, fresh_device):
    elsewhere = ops.tensor([1.0], device=fresh_device)
    for function, message in [
        (lambda x: x.tolist(), "cannot read a tensor while recording"),
        (lambda x: x.gpu_buffer(), "cannot share"),
        (lambda x: {x}, "must return tensors"),
        (lambda x: ops.Reverse()(elsewhere), "one device"),
    ]:
        with pytest.raises(ops.ArgumentError, match=message):
            ops.record(function, [1.0])
    assert elsewhere.tolist() == [1]


def test_another_thread_may_use_only_what_the_recording_does_not_compute(ops):
    add, weight = ops.Add(), ops.tensor([1.0])
    with ThreadPoolExecutor(1) as pool:
        for use in (lambda y: add(y, y), ops.Tensor.tolist):
            for function in (
                lambda x, use=use: pool.submit(use, x).result(),
                lambda x, use=use: pool.submit(use, add(x, x)).result(),
            ):
                with pytest.raises(ops.ArgumentError, match="one thread"):
                    ops.record(function, [1.0])

        def shift(x):
            y = add(x, weight)
            assert pool.submit(lambda: add(weight, weight).tolist()).result() == [2]
            return y

        assert ops.record(shift, weight)([5]).tolist() == [6]
