"""Any order of operations, against a numpy model: no tensor ever shows another's data."""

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


class Program(RuleBasedStateMachine):
    def __init__(self, ops, device):
        super().__init__()
        self.ops, self.device = ops, device
        self.live = []  # Tensors with their models, which are shared where the memory is.
        self.recordings = []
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
