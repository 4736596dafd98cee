"""Seeded random calls against float64, with each eligible variant forced in turn.

RANDOM_REQUESTS sets how many are drawn for each op, and RANDOM_SEED which.
"""

import itertools
import math
import os

import pytest

import wgpu_ops as ops
from reference.problems import OP_IDS
from support.random_problems import Drawer

DRAWS = int(os.environ.get("RANDOM_REQUESTS", "4"))
SEED = int(os.environ.get("RANDOM_SEED", "0"))


@pytest.fixture(scope="module")
def devices(device, minimal_device):
    small = ops.Limits(max_compute_invocations_per_workgroup=192, max_compute_workgroup_size_x=192)
    return device, minimal_device, ops.Device.open(limits=small, poison=True)


@pytest.mark.thorough
@pytest.mark.parametrize("op", OP_IDS)
def test_every_eligible_variant_matches_float64(op, devices, monkeypatch):
    drawer = Drawer([*op.encode(), SEED])
    never_run = set(getattr(ops, op).definition.variants)
    for draw, device in zip(range(DRAWS + 200), itertools.cycle(devices), strict=False):
        monkeypatch.setattr(device, "exact_after", 0 if draw % 2 else math.inf)
        problem = drawer.problem(op)
        if draw < DRAWS or never_run.intersection(problem.eligible(device)):
            never_run.difference_update(problem.check_every_variant(device))
        elif not never_run:
            break
    assert not never_run
