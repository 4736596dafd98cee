"""Each op's corpus of shaders, under the compiler that `--back-end` names."""

from collections import defaultdict
from unittest.mock import Mock

import pytest

import wgpu_ops
from back_ends.compilers import COMPILERS
from back_ends.corpus import find_shaders
from wgpu_ops._runtime.gpu import kernels
from wgpu_ops._runtime.gpu.faults import Faults
from wgpu_ops._runtime.gpu.steps import Slot
from wgpu_ops._runtime.planning.plan import ValueCheck

pytestmark = pytest.mark.only_on(*COMPILERS)

MESSAGE_LINES = 20
"""FXC may repeat itself for hundreds."""


@pytest.fixture
def compiler(back_end):
    return COMPILERS[back_end]


@pytest.fixture
def faults(compiler, tmp_path, record_property):
    def found(package, op_id, idle=()):
        corpus = find_shaders(package, op_id)
        # A view has no pass.
        reached = {"view", *idle, *(shader.variant for shader in corpus)}
        for variant in package.load(op_id).definition.variants:
            if variant not in reached:
                yield f"{op_id}, variant {variant}: no shader was found; add a case to test.json"

        shaders = [shader for shader in corpus if shader.features <= compiler.features]
        record_property("shaders", len(shaders))
        refused = defaultdict(list)
        messages = compiler.messages([shader.wgsl for shader in shaders])
        for shader, message in zip(shaders, messages, strict=True):
            if message:
                refused[shader.variant, shader.pass_name].append((shader, message))
        for number, ((shader, message), *others) in enumerate(refused.values()):
            file = tmp_path / f"{op_id}.{number}.wgsl"
            file.write_text(shader.wgsl, encoding="utf-8")
            place = f"{op_id}, variant {shader.variant}, pass {shader.pass_name}"
            details = [f"for {shader.request}", f"in {file}", *message.splitlines()[:MESSAGE_LINES]]
            yield "\n    ".join([f"{place}: {1 + len(others)} refused, such as", *details])

    return found


def fail_on(faults):
    if report := "\n\n".join(faults):
        pytest.fail(report, pytrace=False)


@pytest.mark.parametrize("op_id", wgpu_ops.OPS)
def test_every_variant_compiles(op_id, faults):
    fail_on(faults(wgpu_ops, op_id))


def test_every_variant_of_the_published_manifests_compiles(published_ops, faults):
    idle = ["empty_noop"]  # It dispatches nothing, so no compiler ever sees its shader.
    fail_on(fault for op_id in published_ops.OPS for fault in faults(published_ops, op_id, idle))


def test_the_runtimes_own_shaders_compile(compiler):
    collector = Mock(limits=wgpu_ops.Limits())
    for word in (kernels.ZERO, kernels.POISON):
        kernels.assign(collector, None, Slot(0, 4), word)
    conversions = (kernels.FROM_PORT, kernels.UNPACK, kernels.SATURATE)
    for word in {kernels.COPY, *(word for table in conversions for word in table.values())}:
        kernels.assign(collector, None, Slot(0, 4), word, Slot(1, 4))
    for dtype in ("int32", "uint32", "int64", *kernels.UNPACK):
        spec = wgpu_ops.TensorSpec((4,), dtype)
        Faults(collector, None, None).step("op", ValueCheck("ids", 0, 1), spec)
    shaders = [call.args[1] for call in collector.pipeline.call_args_list]
    assert shaders
    assert compiler.messages(shaders) == [None] * len(shaders)


@pytest.mark.only_on("tint")
def test_tint_refuses_a_subgroup_operation_that_may_not_be_uniform(compiler):
    wgsl = """
        var<private> width: u32;
        @compute @workgroup_size(8) fn main() { if (CONDITION) { _ = subgroupShuffleXor(1, 1); } }
    """
    refused, accepted = compiler.messages(
        [wgsl.replace("CONDITION", condition) for condition in ("width > 1", "true")]
    )
    assert "uniform control flow" in refused
    assert accepted is None


@pytest.mark.only_on("fxc")
def test_fxc_refuses_a_barrier_after_a_loop_whose_length_varies(compiler):
    wgsl = """
        @group(0) @binding(0) var<storage, read_write> data: array<u32>;
        var<workgroup> tile: array<u32, 8>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) lane: u32) {
          for (var i = START; i < 64u; i += 8u) { tile[lane] += i; workgroupBarrier(); }
          data[lane] = tile[7u - lane];
        }
    """
    refused, accepted = compiler.messages(
        [wgsl.replace("START", start) for start in ("lane", "0u")]
    )
    assert "X3663" in refused
    assert accepted is None
