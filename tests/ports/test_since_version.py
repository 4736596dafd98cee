"""`sinceVersion`, from a manifest or a family's row to the caller."""

from dataclasses import replace

import pytest

from support.tiny_ops import manifest, write_op
from wgpu_opgen.audit.signatures import signature_changes


@pytest.fixture(scope="module")
def ops(build_package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    family = manifest(ops=[{"name": "Dated", "sinceVersion": 13.0}, {"name": "Undated"}])
    del family["name"]
    write_op(folder, files={"rows.family.json": family}).unlink()
    return build_package(folder)


def test_a_caller_chooses_by_opset(ops):
    assert (ops.Dated.definition.since_version, ops.Undated.definition.since_version) == (13, None)
    assert all(ops.load("test.Dated", opset) is ops.Dated for opset in (None, 13, 21))
    assert ops.load("test.Undated", opset=1) is ops.Undated
    with pytest.raises(ops.ArgumentError, match=r"of opset 13 and later, .* in opset 12"):
        ops.load("test.Dated", opset=12)
    with pytest.raises(ops.ArgumentError, match="opset must be an integer"):
        ops.load("test.Dated", opset="13")


def test_diff_reports_another_version(ops):
    old = ops.Dated.definition
    changes = signature_changes(old, replace(old, since_version=21))
    assert next(changes) == "sinceVersion was 13, is 21"
