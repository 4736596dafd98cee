"""Seeded random calls against float64, with each eligible variant forced in turn.

Set RANDOM_REQUESTS to draw more than the usual number for each op.
"""

import itertools
import os

import pytest

import wgpu_ops as ops
from reference.problems import OP_IDS
from support.random_problems import Drawer

DRAWS = int(os.environ.get("RANDOM_REQUESTS", "8"))


@pytest.fixture(scope="module")
def devices(device, minimal_device):
    small = ops.Limits(max_compute_invocations_per_workgroup=192, max_compute_workgroup_size_x=192)
    return device, minimal_device, ops.Device.open(limits=small, poison=True)


@pytest.mark.parametrize("op", OP_IDS)
def test_every_eligible_variant_matches_float64(op, devices):
    drawer = Drawer(list(op.encode()))
    never_run = set(getattr(ops, op).definition.variants)
    for draw, device in zip(range(DRAWS + 200), itertools.cycle(devices), strict=False):
        problem = drawer.problem(op)
        if draw < DRAWS or never_run.intersection(problem.eligible(device)):
            never_run.difference_update(problem.check_every_variant(device))
        elif not never_run:
            break
    assert not never_run
