"""How generated code reads, and how it changes when a manifest does."""

import ast
import re

import pytest

from support.tiny_ops import generated, manifest, op_module, step, variant


def guard_code(folder, guard, **keys):
    source = manifest(
        inputs={"x": {"dtype": "T"}, "biasT": {"onnx": "B", "dtype": "T", "optional": True}},
        variants=[variant(when=[guard])],
        **keys,
    )
    function = next(
        n for n in ast.parse(op_module(folder, source)).body if getattr(n, "name", "") == "only"
    )
    return ast.unparse(function.body[0])


@pytest.mark.parametrize(
    ("guard", "code"),
    [
        ("dim(shapes.x, -1) % 4 == 0", "require(dim(c.x.shape, -1) % 4 == 0)"),
        ("numel(shapes.x) / ranks.x > 1", "require(div(c.x.numel, c.x.rank) > 1)"),
        (
            "(ranks.x + 1) * 2 > 3 - (ranks.x - 1)",
            "require((c.x.rank + 1) * 2 > 3 - (c.x.rank - 1))",
        ),
        ("device.features.has('subgroups')", "require('subgroups' in c.device.features)"),
        (
            "false if not present.biasT else ranks.biasT == 1",
            "require(c.b.present and c.b.rank == 1)",
        ),
        ("'bias' == 'bias' and ranks.x > 0", "require(c.x.rank > 0)"),
        ("present.biasT or 'bias' == 'bias' or ranks.x > 0", "c.commit()"),
        ("not (dtypes.T == 'f16')", "require(c.T != 'f16')"),
    ],
)
def test_guards_read_as_python(guard, code, tmp_path):
    assert guard_code(tmp_path, guard) == code


def test_an_expression_that_the_manifest_names_uses_the_name(tmp_path):
    derives = {"rowCount": "numel(shapes.x) / dim(shapes.x, -1)", "hiddenSize": "dim(shapes.x, -1)"}
    guard = "(numel(shapes.x) / (dim(shapes.x, -1))) > dim(shapes.x, -1)"
    assert guard_code(tmp_path, guard, derive=derives) == "require(c.row_count > c.hidden_size)"


def test_a_guard_uses_the_variants_name_where_it_computes_the_value_anyway(tmp_path):
    guards = ["ranks.x > 1", "ranks.x > 5 or shapes.x[1] + 1 > 0", "(shapes.x[1] + 1) * 2 > 8"]
    passes = [step(dispatch={"x": "size"})]
    only = variant(when=guards, derive={"size": "shapes.x[1] + 1"}, passes=passes)
    assert """
    require(c.x.rank > 5 or c.x.shape[1] + 1 > 0)
    size = c.x.shape[1] + 1
    require(size * 2 > 8)
""" in op_module(tmp_path, manifest(variants=[only]))


def test_a_long_conjunction_has_a_line_for_each_clause(tmp_path):
    clauses = [f"dim(shapes.x, {axis}) > 1000" for axis in range(6)]
    code = op_module(tmp_path, manifest(derive={"big": " and ".join(clauses)}, when=["big"]))
    assert len(re.findall(r"^ +(and )?dim\(self.x.shape, \d\) > 1000$", code, re.MULTILINE)) == 6


def test_nothing_unread_is_emitted(tmp_path):
    only = variant(
        derive={"unreadLocal": "ranks.x + 1"},
        intermediates=[{"id": "unreadScratch", "dtype": "float32", "shape": 1}],
    )
    source = manifest(derive={"unreadA": "ranks.x + 2", "unreadB": "unreadA * 2"}, variants=[only])
    template = "{% macro unread() %}{% endmacro %}{% set unread_set = ranks.x %}"
    template += "{% if nope %}unread{% endif %}"
    files = generated(tmp_path, source, template)
    assert "unread" not in files["tiny/test/tiny.py"] + files["tiny/test/tiny_shaders.py"]


def test_a_derive_that_can_refuse_the_request_is_kept(tmp_path, build_package):
    generated(tmp_path, manifest(derive={"joint": "broadcastShape(shapes.x, [2])"}))
    package = build_package(tmp_path)
    with pytest.raises(package.ArgumentError, match=r"shapes \[3\] and \[2\] do not broadcast"):
        package.Tiny().plan(package.TensorSpec((3,)), device=package.DeviceInfo())


def test_descriptions_become_docstrings_and_the_page(tmp_path):
    source = manifest(
        description="Copies.",
        attributes={"axis": {"default": 0, "description": "Which | axis."}},
        derive={"big": {"value": "ranks.x > 2", "description": "Has many axes."}},
        variants=[
            variant("slow"),
            variant("fast", priority=5, when=["big"], description="Hurries."),
        ],
    )
    files = generated(tmp_path, source)
    nodes = ast.walk(ast.parse(files["tiny/test/tiny.py"]))
    docs = {
        n.name: ast.get_docstring(n) for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)
    }
    assert (docs["big"], docs["fast"]) == ("Has many axes.", "Hurries.")
    assert docs["Tiny"].startswith("Copies.\n\nAttributes:\n    axis (int): Which | axis.")
    page = files["docs/test.Tiny.md"]
    assert "| `axis` | `int` | `0` | Which \\| axis. |" in page
    assert page.endswith(
        "| `fast` | 5 | `big` | `main.wgsl.jinja` | Hurries. |\n"
        "| `slow` | 0 | none | `main.wgsl.jinja` |  |\n"
    )
