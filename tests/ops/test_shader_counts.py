"""The shader counts that the manual gives. `wgpu-opgen lint` checks those of every op."""

from pathlib import Path

import pytest

from wgpu_opgen.audit.build import Builder
from wgpu_opgen.audit.checks.many_shaders import MOST_SHADERS, SIZES, most_varied_first, sweeps
from wgpu_opgen.audit.profiles import DESKTOP, PLAIN
from wgpu_opgen.audit.subject import open_subject

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="module")
def builder():
    return Builder(ROOT / "shaders", plan_only=False)


@pytest.mark.thorough
@pytest.mark.parametrize(
    "op_id", ["ai.onnx.Softmax", "ai.onnx.LayerNormalization", "ai.onnx.InstanceNormalization"]
)
def test_an_axis_needs_few_shaders(op_id, builder):
    with open_subject(builder.build(ROOT / "manifests" / op_id / "manifest.json")) as subject:
        for profile in (PLAIN, DESKTOP):
            found = sweeps(subject, [probe.on(profile) for probe in subject.examples()])
            ranked = most_varied_first(subject, found)
            assert ranked
            # Shader values, of which there are no fewer than texts: each new one is rendered.
            for _, sweep in ranked[:3]:
                count = len(list(sweep.shaders(subject, SIZES)))
                assert count <= MOST_SHADERS, f"{count} along {sweep} in {sweep.probe}"
