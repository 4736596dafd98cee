"""Each model op's test.json, through `wgpu-opgen test`."""

import re
from pathlib import Path

import pytest

from reference.model_ops import REFERENCES
from wgpu_opgen.cli import main

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("op_id", REFERENCES)
def test_cases_pass_and_reach_every_variant(op_id, capsys):
    assert main(["test", str(ROOT / "manifests" / op_id), "--shaders", str(ROOT / "shaders")]) == 0
    assert re.fullmatch(rf"{op_id}: (\d+) passed\n\1 passed on .*\n", capsys.readouterr().out)
