"""What users stored with the last release, as its own manifests and templates stand for it."""

import io
import subprocess
import zipfile

import pytest

import wgpu_ops
from support.tiny_ops import ROOT
from wgpu_opgen.cli import main
from wgpu_opgen.temporary import read_manifests

RELEASE = "b20e8ff"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    command = ["git", "archive", "--format=zip", RELEASE, "manifests", "shaders"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this checkout does not have the commit {RELEASE}")
    folder = tmp_path_factory.mktemp("released")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder)
    return folder


@pytest.mark.thorough
def test_its_ops_generate_and_pass_their_cases(released, capsys):
    sources = [str(released / "manifests"), "--shaders", str(released / "shaders")]
    assert main(["test", *sources, "--strict"]) == 0
    assert capsys.readouterr().out.count(" passed") > 18


def test_our_ops_still_have_its_tunables_and_variants(released):
    manifests = read_manifests([released / "manifests"], released / "shaders")
    assert len(manifests) == 18
    for manifest in manifests:
        definition = wgpu_ops.load(manifest.id).definition
        assert {t.key for t in manifest.tunables} <= {t.name for t in definition.tunables}
        assert {variant.id for variant in manifest.variants} <= set(definition.variants)
