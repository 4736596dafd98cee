"""Each op's test.json, on the adapter that `--back-end` names."""

import pytest

import wgpu_ops
from back_ends.adapters import ADAPTERS
from back_ends.corpus import manifests
from wgpu_opgen.cases.checking import run_case
from wgpu_opgen.cases.files import read_tests

pytestmark = pytest.mark.only_on(*ADAPTERS)


@pytest.mark.parametrize("op_id", wgpu_ops.OPS)
def test_cases_pass(op_id, device):
    cases = read_tests(manifests()[op_id], wgpu_ops.load(op_id).definition)
    outcomes = {case.name: run_case(wgpu_ops, op_id, case, device) for case in cases}
    assert {name: o.reason for name, o in outcomes.items() if o.status == "failed"} == {}
    assert any(outcome.status == "passed" for outcome in outcomes.values())
