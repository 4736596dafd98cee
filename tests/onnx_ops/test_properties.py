"""Seeded random requests against a reference, under every variant that accepts them.

RANDOM_REQUESTS sets how many are drawn for each op, and RANDOM_SEED which.
"""

import importlib
import os
from pathlib import Path

import pytest

import wgpu_ops as ops
from reference import model_ops, normalization
from support.distinct_runs import distinct_runs
from support.drawing import Draw

DRAWS = int(os.environ.get("RANDOM_REQUESTS", "4"))
SEED = int(os.environ.get("RANDOM_SEED", "0"))
MORE_DRAWS = 400
"""These are only planned, unless they reach a variant that has not run."""

MODULES = sorted(path.stem for path in Path(__file__).with_name("requests").glob("*.py"))
GENERATORS = [
    pytest.param(op_id, generator, id=op_id)
    for module in MODULES
    for op_id, generator in importlib.import_module(f"onnx_ops.requests.{module}").REQUESTS.items()
]
DRAWN_ELSEWHERE = {*normalization.REFERENCES, *model_ops.REFERENCES}
"""In tests/ops and tests/model."""


def test_every_op_has_a_generator():
    drawn = {each.id for each in GENERATORS} | DRAWN_ELSEWHERE
    assert sorted(ops.OPS.keys() - drawn) == []


@pytest.mark.thorough
@pytest.mark.parametrize(("op_id", "generator"), GENERATORS)
def test_every_variant_matches_the_reference(op_id, generator, device, minimal_device):
    variants = ops.load(op_id).definition.variants
    never_run = set(variants)
    for index in range(DRAWS + MORE_DRAWS):
        if index >= DRAWS and not never_run:
            break
        request = generator(Draw(op_id, index, SEED))
        forced = sorted(never_run) if index >= DRAWS else (None, *variants)
        try:
            never_run -= check(request, (device, minimal_device), forced)
        except Exception as error:
            error.add_note(f"Draw {index} of seed {SEED}: {request.node}")
            raise
    assert not never_run, "no request with any elements reached these variants"


def check(request, devices, variants):
    """Gives the variants that computed something."""
    runs = list(distinct_runs(request.node, devices, variants))
    expected = request.expected() if runs else []
    for run in runs:
        with run.form():
            faults = list(request.faults(request.node.run(run.device, run.forced), expected))
        assert not faults, f"{run}: {'; '.join(faults)}"
    # A variant that has no pass exists for empty tensors.
    has_elements = any(values.size for values, _ in expected)
    return {run.variant for run in runs if has_elements or not run.has_passes}
