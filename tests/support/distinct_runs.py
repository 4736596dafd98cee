"""The ways to run one request that differ in what the GPU does. A shader is slow to compile."""

import math
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

import wgpu_ops as ops
from support.refusals import unexplained
from wgpu_opgen.cases.calling import work_of


@dataclass(frozen=True)
class Run:
    device: ops.Device
    forced: str | None
    variant: str
    exact_sizes: bool
    has_passes: bool

    def __str__(self):
        choice = f"{self.variant} ({'forced' if self.forced else 'selected'})"
        form = "exact sizes" if self.exact_sizes else "any sizes"
        subgroups = "with" if "subgroups" in self.device.info.features else "without"
        return f"{choice}, {form}, {subgroups} subgroups"

    @contextmanager
    def form(self):
        usual = self.device.exact_after
        self.device.exact_after = 0 if self.exact_sizes else math.inf
        try:
            yield
        finally:
            self.device.exact_after = usual


def distinct_runs(node, devices, variants):
    """Each variant that accepts it, on each device, in both shader forms. None is the default."""
    seen = set()
    for device in devices:
        for exact_sizes in (False, True):
            info = replace(device.info, exact_sizes=exact_sizes)
            for forced in variants:
                try:
                    with unexplained(ops) if forced else nullcontext():
                        plan = node.plan(info, forced)
                except ops.NoVariantError:
                    if forced:
                        continue
                    raise
                if (work := (plan.variant, work_of(plan))) not in seen:
                    seen.add(work)
                    yield Run(device, forced, plan.variant, exact_sizes, bool(plan.passes))
