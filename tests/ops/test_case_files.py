"""Each normalization op's test.json, through `wgpu-opgen test`."""

import re
from pathlib import Path

from reference.problems import OP_IDS
from wgpu_opgen.cli import main

ROOT = Path(__file__).resolve().parents[2]


def test_every_case_passes_and_every_variant_is_reached(capsys):
    sources = [str(ROOT / "manifests" / op_id) for op_id in OP_IDS.values()]
    status = main(["test", *sources, "--shaders", str(ROOT / "shaders")])
    *reports, _ = output = capsys.readouterr().out.splitlines()
    assert status == 0, output
    # A case that only ran, or a variant that none reached, would add words or a line.
    assert [re.sub(r": \d+ passed$", "", line) for line in reports] == list(OP_IDS.values())
