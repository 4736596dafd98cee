"""The project's own ops, with their manifests and cases."""

from functools import cache

import wgpu_ops
from support.tiny_ops import ROOT
from wgpu_opgen.cases.files import read_benchmarks, read_tests
from wgpu_opgen.temporary import read_manifests


@cache
def manifests():
    return {each.id: each for each in read_manifests([ROOT / "manifests"], ROOT / "shaders")}


@cache
def cases_of(op_id):
    return read_tests(manifests()[op_id], wgpu_ops.load(op_id).definition)


@cache
def benchmarks_of(op_id):
    return read_benchmarks(manifests()[op_id], wgpu_ops.load(op_id).definition)


@cache
def families():
    """The ids of the ops that share all their variants. An op of no family stands alone."""
    rows = {}
    for op_id in wgpu_ops.OPS:
        base = wgpu_ops.load(op_id).__base__
        rows.setdefault(op_id if base is wgpu_ops.Op else base, []).append(op_id)
    return list(rows.values())


def leads_its_family(op_id):
    return any(rows[0] == op_id for rows in families())
