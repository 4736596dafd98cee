"""Any order of operations, against a numpy model: no tensor ever shows another's data."""

from functools import partial

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

# The first three share one size of pooled block.
SIZES = st.sampled_from([0, 3, 64, 65])
PICKS = st.integers(0, 1000)
KINDS = st.sampled_from(["add", "shift", "reverse", "accumulate", "out", "copy", "empty", "host"])
STEPS = st.lists(st.tuples(KINDS, PICKS, PICKS), max_size=10)


def build_step(ops, graph, shift, kind, a, b):
    flat = a.reshape(1, -1) if a.shape != (0,) else a
    return {
        "add": lambda: graph.call(ops.Add(), flat, b.reshape(flat.shape)).reshape(a.shape),
        "shift": lambda: graph.call(ops.Add(scale=-1), a, b, shift=shift),
        "reverse": lambda: graph.call(ops.Reverse(), a),
        "accumulate": lambda: graph.call(ops.Accumulate(), a, b),
        "out": lambda: graph.call(ops.Reverse(), b, out=a),
        "copy": lambda: graph.copy(a),
        "empty": lambda: graph.empty(a.shape),
        "host": lambda: graph.call(ops.Accumulate(), np.ones(a.shape, "float32"), b),
    }[kind]()


def model_step(shift, kind, a, b):
    if kind in ("accumulate", "out"):
        a[:] = a + b if kind == "accumulate" else b[::-1].copy()
        return a
    new = {"add": a + b, "shift": a - b + shift, "reverse": a[::-1], "copy": a, "host": 1 + b}
    return new[kind].copy() if kind in new else np.zeros_like(a)


class Program(RuleBasedStateMachine):
    def __init__(self, ops, device):
        super().__init__()
        self.ops, self.device = ops, device
        self.live = []  # Tensors with their models, which are shared where the memory is.
        self.recordings = []
        self.graphs = []
        self.made = 0

    def pick(self, index, size=None):
        fitting = [pair for pair in self.live if size in (None, pair[1].size)]
        if not fitting:
            self.create(3 if size is None else size)
            return self.live[-1]
        return fitting[index % len(fitting)]

    @initialize(limit=st.sampled_from([0, 1024, 2**30]))
    def limit_pool(self, limit):
        self.device.pool_limit = limit

    @rule(size=SIZES)
    def create(self, size):
        self.made += 1
        values = np.arange(size, dtype="float32") + 100 * self.made
        self.live.append((self.ops.tensor(values, device=self.device), values))

    @rule(size=SIZES)
    def create_empty(self, size):
        self.live.append((self.ops.empty((size,), device=self.device), np.zeros(size, "float32")))

    @rule(a=PICKS, b=PICKS, on_host=st.booleans())
    def call(self, a, b, on_host):
        x, xs = self.pick(a)
        y, ys = self.pick(b, xs.size)
        result = self.ops.Reverse()(self.ops.Add()(x, ys if on_host else y))
        self.live.append((result, (xs + ys)[::-1].copy()))

    @rule(a=PICKS, b=PICKS, c=PICKS)
    def call_with_out(self, a, b, c):
        x, xs = self.pick(a)
        (y, ys), (out, outs) = self.pick(b, xs.size), self.pick(c, xs.size)
        self.ops.Add(scale=-1)(x, y, out=out)
        outs[:] = xs - ys

    @rule(a=PICKS)
    def reshape(self, a):
        x, xs = self.pick(a)
        self.live.append((x.reshape((xs.size,)), xs))

    @rule(a=PICKS, b=PICKS, mutates=st.booleans())
    def record(self, a, b, mutates):
        ops, (x, xs) = self.ops, self.pick(a)
        weight, weights = self.pick(b, xs.size)

        def function(x):
            hidden = ops.Reverse()(ops.Add()(x, weight))
            if mutates:
                ops.Accumulate()(weight, hidden)
            return ops.Add()(ops.Reverse()(ops.Reverse()(hidden)), x)

        def model(xs):
            hidden = (xs + weights)[::-1]
            if mutates:
                weights[:] += hidden
            return hidden + xs

        model(xs)
        self.recordings.append((ops.record(function, x), model, xs.size))

    @precondition(lambda self: self.recordings)
    @rule(r=PICKS, a=PICKS, on_host=st.booleans())
    def replay(self, r, a, on_host):
        recording, model, size = self.recordings[r % len(self.recordings)]
        x, xs = self.pick(a, size)
        self.live.append(
            (recording(xs), model(xs.copy())) if on_host else (recording(x), model(xs))
        )

    @rule(a=PICKS, steps=STEPS, wanted=st.lists(PICKS, max_size=3), x=PICKS)
    def compile_graph(self, a, steps, wanted, x):
        weight, weights = self.pick(a)
        graph = self.ops.Graph(self.device)
        scalar, own = graph.scalar("shift", 1), np.full_like(weights, 7)

        def outputs(values, step):
            for kind, *picks in steps:
                values.append(step(kind, *(values[pick % len(values)] for pick in picks)))
            return [values[pick % len(values)] for pick in wanted]

        def model(xs, shift=1):
            return outputs([xs, weights, own], partial(model_step, shift))

        given = [graph.input(weight.spec), graph.constant(weight), graph.constant(own)]
        run = graph.compile(outputs(given, partial(build_step, self.ops, graph, scalar)))
        self.graphs.append((run, model, weights.size))
        self.run_graph(len(self.graphs) - 1, x, {}, "tensor")

    @precondition(lambda self: self.graphs)
    @rule(
        g=PICKS,
        a=PICKS,
        scalars=st.sampled_from([{}, {"shift": 2}, {"shift": -3}]),
        how=st.sampled_from(["tensor", "host", "recorded"]),
    )
    def run_graph(self, g, a, scalars, how):
        run, model, size = self.graphs[g % len(self.graphs)]
        x, xs = self.pick(a, size)
        run = partial(run, **scalars)
        if how == "host":
            x, xs = xs.copy(), xs.copy()
        elif how == "recorded":
            run = self.ops.record(run, x)
            model(xs, **scalars)
        # A handle for each, as a value that is wanted twice is one tensor.
        results = [y.reshape(y.shape) for y in run(x)]
        self.live += zip(results, model(xs, **scalars), strict=True)

    @precondition(lambda self: self.live)
    @rule(a=PICKS, explicitly=st.booleans())
    def destroy(self, a, explicitly):
        x, _ = self.live.pop(a % len(self.live))
        if explicitly:
            x.destroy()
            with pytest.raises(self.ops.ArgumentError, match="destroyed"):
                self.ops.Reverse()(x)

    @rule(a=PICKS)
    def share(self, a):
        x, xs = self.pick(a)
        view = self.ops.wrap(x.gpu_buffer().buffer, x.shape, device=self.device)
        self.live.append((view, xs))

    @rule()
    def empty_pool(self):
        self.ops.empty_pool(self.device)

    @rule(a=PICKS)
    def read(self, a):
        x, xs = self.pick(a)
        assert x.tolist() == xs.tolist()

    def teardown(self):
        assert [x.tolist() for x, _ in self.live] == [xs.tolist() for _, xs in self.live]


@pytest.mark.parametrize("poison", [False, True])
def test_no_stale_data(ops, poison):
    device = ops.Device.open(poison=poison)
    run_state_machine_as_test(
        lambda: Program(ops, device),
        settings=settings(
            max_examples=60,
            stateful_step_count=60,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
