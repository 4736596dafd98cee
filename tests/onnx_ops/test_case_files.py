"""Every op's test.json."""

import pytest

import wgpu_ops
from support.our_ops import benchmarks_of, cases_of, families
from wgpu_opgen.cases.calling import Caller
from wgpu_opgen.cases.checking import run_case
from wgpu_opgen.cases.shrinking import unlimited


@pytest.mark.thorough
@pytest.mark.hard_inputs
@pytest.mark.parametrize("op_id", wgpu_ops.OPS)
def test_cases_pass(op_id, device, back_end):
    outcomes = {case.name: run_case(wgpu_ops, op_id, case, device) for case in cases_of(op_id)}
    allowed = ("passed", "skipped") if back_end else ("passed",)  # Those adapters lack features.
    assert {name: o for name, o in outcomes.items() if o.status not in allowed} == {}
    assert any(outcome.status == "passed" for outcome in outcomes.values())


def test_the_cases_of_an_op_or_of_its_family_reach_every_variant(device):
    unreached = {}
    for rows in families():
        callers = (Caller(wgpu_ops, op_id, case) for op_id in rows for case in cases_of(op_id))
        reached = {caller.plan(device).variant for caller in callers}
        unreached[rows[0]] = wgpu_ops.load(rows[0]).definition.variants.keys() - reached
    assert {op_id: names for op_id, names in unreached.items() if names} == {}


@pytest.mark.parametrize("op_id", wgpu_ops.OPS)
def test_benchmark_cases_are_valid(op_id, device):
    benchmarks = benchmarks_of(op_id)
    assert benchmarks.cases
    assert not benchmarks.skipped
    for case in benchmarks.cases:
        Caller(wgpu_ops, op_id, case).plan(unlimited(device.info))
