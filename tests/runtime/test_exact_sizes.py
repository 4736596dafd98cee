"""A request starts on a shader for any sizes, and gets its own once it recurs."""

import math

import pytest

from support.tiny_ops import manifest, variant, write_op

TELLS = """\
{{ env.wgsl.resourceDeclarations }}
@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3<u32>) { y[id.x] = {{ known }}.0; }
"""
CALL = 2**24


@pytest.fixture(scope="module")
def ops(build_package, tmp_path_factory):
    """Its op writes the size that its shader knows. It has no exact plan for 7 elements."""
    only = variant(when=["known != 7"])
    content = manifest(derive={"known": "numel(shapes.x) if device.exactSizes else 0"})
    folder = tmp_path_factory.mktemp("tells")
    return build_package(write_op(folder, content | {"variants": [only]}, TELLS))


@pytest.fixture
def x(ops, fresh_device):
    return ops.tensor([0.0] * 3, device=fresh_device)


def known(ops, x, calls=1):
    return [ops.Tiny()(x).tolist()[0] for _ in range(calls)]


def test_a_request_gets_its_own_shader_once_it_has_moved_enough(ops, x):
    x.device.exact_after = 3.5 * CALL
    assert known(ops, x, 6) == [0, 0, 0, 3, 3, 3]
    assert known(ops, ops.tensor([0.0] * 4, device=x.device)) == [0]


def test_calls_on_host_data_count_too(ops, fresh_device):
    fresh_device.exact_after = 2 * CALL
    ops.set_default_device(fresh_device)
    try:
        assert known(ops, [0.0] * 3, 5) == [0, 0, 0, 3, 3]
    finally:
        ops.set_default_device(None)


@pytest.mark.parametrize("earlier_calls", [0, 2])
def test_compile_and_record_do_not_wait(ops, x, earlier_calls):
    other = ops.tensor([0.0] * 4, device=x.device)
    assert not any(known(ops, x, earlier_calls) + known(ops, other, earlier_calls))
    ops.Tiny().compile(x)
    assert known(ops, x) == [3]
    assert ops.record(ops.Tiny(), other)(other).tolist() == [4] * 4


def test_at_once_and_never(ops, x):
    x.device.exact_after = 0
    assert known(ops, x) == [3]
    assert ops.Tiny().plan(x).passes[0].shader.known == 3
    x.device.exact_after = math.inf
    ops.Tiny().compile(x)
    assert known(ops, x) == [0]
    assert ops.Tiny().plan(x).passes[0].shader.known == 0


def test_a_request_with_no_exact_plan_goes_on_working(ops, fresh_device):
    fresh_device.exact_after = CALL
    assert known(ops, ops.tensor([1.0] * 7, device=fresh_device), 4) == [0] * 4


@pytest.mark.parametrize("value", [-1, math.nan, "0", None, True])
def test_a_bad_threshold_is_refused(ops, fresh_device, value):
    with pytest.raises(ops.ArgumentError, match="exact_after must be a number of bytes"):
        fresh_device.exact_after = value


def test_a_new_size_renders_and_compiles_nothing(ops, x, monkeypatch):
    known(ops, x)
    monkeypatch.delattr(type(ops.Tiny().plan(x).passes[0].shader), "render")
    for size in range(4, 9):
        assert known(ops, ops.tensor([1.0] * size, device=x.device)) == [0]
    assert ops.memory_stats(x.device).pipelines == 1
