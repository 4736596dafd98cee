"""`explain`, the errors that share its words, and `python -m wgpu_ops`."""

import subprocess
import sys
from pathlib import Path

import pytest

import wgpu_ops as ops
from support.tiny_ops import manifest, step, variant, write_op
from wgpu_ops._runtime.api.shell import main


def specs(package, *shapes):
    return [package.TensorSpec(shape) for shape in shapes]


def test_the_error_leads_with_the_cause_that_most_variants_share(published_ops):
    arguments = specs(published_ops, (8, 768), (8, 768), (512,))
    with pytest.raises(published_ops.NoVariantError) as caught:
        published_ops.SkipLayerNormalization().plan(*arguments, device=published_ops.DeviceInfo())
    headline = str(caught.value).split("\n")[0]
    assert "gamma has 512 elements, input's last axis has 768" in headline
    for name in published_ops.SkipLayerNormalization.definition.variants:
        assert name in str(caught.value)


def test_each_cause_points_at_its_clause_through_the_named_contracts(published_ops):
    arguments = specs(published_ops, (8, 768), (8, 768), (512,))
    explanation = published_ops.SkipLayerNormalization().explain(
        *arguments, device=published_ops.DeviceInfo()
    )
    assert explanation.plan is None
    cause = next(
        e for e in explanation.passed_over if e.variant == "no_beta_output_only_row"
    ).causes[0]
    assert cause.through == ("f32_no_beta_output_contract", "core_contract")
    lines = (Path(published_ops.__file__).parents[1] / explanation.file).read_text().split("\n")
    assert lines[cause.line - 1].strip() == "and dim(self.gamma.shape, 0) == self.hidden_size"


def test_a_variants_own_name_is_explained_too(published_ops):
    op = published_ops.LpNormalization(axis=0, variant="axis_splitk")
    explanation = op.explain(*specs(published_ops, (1024, 2)), device=published_ops.DeviceInfo())
    assert str(explanation.common_cause()).startswith("axis_rows is 2 (from input and axis), ")


def test_it_shows_passes_grids_and_scratch(published_ops):
    op = published_ops.LpNormalization(axis=0)
    text = str(op.explain(*specs(published_ops, (1024, 64)), device=published_ops.DeviceInfo()))
    assert "variant axis_splitk\n" in text
    assert (
        "pass LpNormalization.SplitReduce: lp-norm-reduce.wgsl.jinja, 1 x 4 x 1 workgroups" in text
    )
    assert "scratch partials: float32[256], 1024 bytes" in text
    assert "passed over last_axis_row_vec4\n  axis is 0" in text


@pytest.fixture(scope="module")
def guarded(build_package, tmp_path_factory):
    guards = {
        "optional": "not present.bias or ranks.bias == 1",
        "absent": "not present.bias",
        "repeated": "ranks.x == 1 or ranks.x == ranks.bias + 1",
        "alternatives": "ranks.x == 1 or numel(shapes.x) < 4",
        "named": "width * 2 < tunables.TILE",
        "branch": "ranks.x == 5 if attrs.mode == 'a' else true",
        "feature": "device.features.has('subgroups')",
        "limit": "device.limits.maxBindGroups > 4",
        "failing": "shapes.x[2] > 1",
        "sliced": "numel(shapes.x[1:]) == 1",
        "chosen": "fits",
        "inexact": "attrs.mode and ranks.x",
    }
    variants = [variant(name, when=[guard]) for name, guard in guards.items()]
    variants += [variant("fraction", passes=[step(dispatch={"x": "ranks.x / 4"})])]
    too_long_for_a_line = " + ".join(f"dim(shapes.x, {axis})" for axis in range(4))
    fits = f"ranks.x == 7 if present.bias else {too_long_for_a_line} > 0"
    source = manifest(
        inputs={"x": {"dtype": "T"}, "bias": {"dtype": "T", "optional": True}},
        attributes={"mode": {"default": "a"}},
        tunables={"TILE": {"default": 2}},
        derive={"width": "dim(shapes.x, 0) + 1", "fits": fits},
        variants=variants,
    )
    return build_package(write_op(tmp_path_factory.mktemp("guarded"), source))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("optional", "bias has rank 2; expected bias.rank == 1"),
        ("alternatives", "x has rank 2, x has 6 elements; expected x.rank == 1 or x.numel < 4"),
        ("absent", "bias is given; expected no bias"),
        (
            "repeated",
            "x has rank 2, bias has rank 2; expected x.rank == 1 or x.rank == bias.rank + 1",
        ),
        ("named", "width is 3 (from x), TILE is 2; expected width * 2 < TILE"),
        ("branch", "x has rank 2; expected x.rank == 5"),
        ("feature", "the device lacks subgroups"),
        ("limit", "the device's max_bind_groups is 4; expected device.limits.max_bind_groups > 4"),
        ("failing", "x has shape [2, 3], a list in it has no such entry; expected x.shape[2] > 1"),
        ("sliced", "x has shape [2, 3]; expected numel(x.shape[1:]) == 1"),
        ("chosen", "x has rank 2; expected x.rank == 7"),
        ("inexact", "a guard is not exactly true"),
    ],
)
def test_the_words_for_each_kind_of_clause(guarded, name, words):
    op = guarded.Tiny(variant=name)
    explanation = op.explain(*specs(guarded, (2, 3), (2, 3)), device=guarded.DeviceInfo())
    assert str(explanation.common_cause()) == words


def test_a_plan_that_cannot_run_is_an_error_and_no_reason_to_go_on(guarded):
    with pytest.raises(
        guarded.PlanError, match="fraction, pass main: the grid's x must be an integer"
    ):
        guarded.Tiny().plan(*specs(guarded, (2, 3), (2, 3)), device=guarded.DeviceInfo())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"p": 3}, "p must be 1 or 2, got 3"),
        ({"axis": 0.5}, "axis must be an integer, got 0.5"),
        ({"variant": "row_vec"}, "unknown variant 'row_vec'; did you mean 'row_vec4'?"),
        ({"tunables": {"workgroup_size": 1}}, "did you mean 'WORKGROUP_SIZE'?"),
        ({"tunables": {"WORKGROUP_SIZE": "big"}}, "WORKGROUP_SIZE must be an integer"),
    ],
)
def test_a_bad_setting_is_named(keywords, message):
    with pytest.raises(ops.ArgumentError) as caught:
        ops.LpNormalization(**keywords)
    assert message in str(caught.value)


def test_an_output_shape_that_cannot_be_computed_names_the_inputs():
    with pytest.raises(
        ops.NoVariantError, match=r"a has shape \[3, 2, 4\], b has shape \[2, 4, 5\]"
    ):
        ops.MatMul().plan(*specs(ops, (3, 2, 4), (2, 4, 5)))


def test_a_bad_dtype_or_output_is_named():
    op, x, half = (
        ops.SkipLayerNormalization(),
        ops.TensorSpec((2, 4)),
        ops.TensorSpec((4,), "float16"),
    )
    with pytest.raises(ops.ArgumentError, match="gamma must be float32 like input, got float16"):
        op.plan(x, x, half)
    with pytest.raises(ops.ArgumentError, match=r"mask must be int32, .* or bool, got float32"):
        ops.MaskedMean().plan(ops.TensorSpec((2, 4, 8)), x)
    with pytest.raises(ops.ArgumentError, match="unknown output 'means'; did you mean 'mean'"):
        op.plan(x, x, ops.TensorSpec((4,)), outputs=["means"])


class TestShell:
    def test_it_lists_ops_by_default(self):
        listing = subprocess.check_output([sys.executable, "-m", "wgpu_ops"], text=True)
        assert "ai.onnx.LpNormalization(input) -> output  since opset 22\n" in listing

    def test_adapters(self, capsys, device):
        assert main(ops, ["adapters"]) == 0
        assert device.name in capsys.readouterr().out

    def test_explain_and_wgsl(self, capsys):
        request = ["LpNormalization", "input=float16[8,768]", "p=1", "--features", "shader-f16"]
        op, info = ops.LpNormalization(p=1), ops.DeviceInfo(features={"shader-f16"})
        explanation = op.explain(ops.TensorSpec((8, 768), "float16"), device=info)
        assert main(ops, ["explain", *request]) == main(ops, ["wgsl", *request]) == 0
        printed = capsys.readouterr().out
        assert str(explanation) in printed
        assert explanation.plan.passes[0].wgsl in printed

    @pytest.mark.parametrize(
        ("request_", "message"),
        [
            (["Softmx"], "did you mean 'Softmax'?"),
            (["Softmax"], "input is required"),
            (["Softmax", "inptu=float32[2]"], "did you mean 'input'?"),
            (["Softmax", "input=float32[2]", "axis=3", "--features"], "axis is 3"),
        ],
    )
    def test_a_bad_request(self, request_, message, capsys):
        assert main(ops, ["wgsl", *request_]) == 1
        assert message in capsys.readouterr().err
