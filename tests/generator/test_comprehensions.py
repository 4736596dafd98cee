"""Comprehensions, the functions of libraries, and lists in uniforms."""

import inspect
import sys

import pytest

from support.projects import Project, op, shaders, the_error
from support.tiny_ops import step, variant
from support.type_checks import assert_well_typed

AXES = """\
{# An axis of a tensor. #}
{% record Axis(size: size, stride: size) %}
{% endrecord %}

{# Counts a negative `axis` from the end. #}
{% function wrapped(axis: int, rank: size) %}
  {% return axis + rank if axis < 0 else axis %}
{% endfunction %}

{% function axes_of(shape: list[size], scale: positive = 1) %}
  {# Row-major. #}
  {% set strides = [scale * numel(shape[i + 1:]) for i in range(shape | length)] %}
  {% return [Axis(size, stride) for size, stride in zip(shape, strides)] %}
{% endfunction %}

{% macro offset(axes: list[Axis]) %}
{{ ["i" ~ i ~ " * " ~ axis.stride for i, axis in enumerate(axes) if axis.size > 1] | join(" + ") }}
{% for axis, twin in zip(axes, axes) %}{{ loop.index }}:{{ axis.size + twin.size }} {% endfor %}
{% endmacro %}
"""
MAIN = """\
{% from "lib/axes.wgsl.jinja" import axes_of, offset %}
{% set a = 100 %}
{{ offset(axes_of(shapes.x)) }}
// {{ sum([a for a in chosen]) + a }} \
{{ [a * b for a in [1, 2] for b in range(a + 1) if b] | join(",") }}
{{ env.wgsl.resourceDeclarations }}
"""
FIELDS = [
    {"name": "stride", "type": "u32", "each": "[axis.stride for axis in layout]"},
    {"name": "last", "type": "u32", "value": "layout[-1].size"},
    {"name": "total", "type": "i32", "value": "sum([abs(c - 5) for c in chosen])"},
    {"name": "where", "type": "i32", "value": "indexOf(chosen, 2)"},
]
FILES = shaders(lib__axes=AXES, main=MAIN) | op(
    **{"import": {"lib/axes.wgsl.jinja": ["axes_of", "wrapped"]}},
    attributes={"axes": {"type": "ints", "default": [0]}},
    derive={
        "chosen": "[wrapped(axis, ranks.x) for axis in attrs.axes]",
        "layout": "axes_of(shapes.x, 2)",
    },
    when=[
        "ranks.x > 0",
        "all([axis >= -ranks.x and axis < ranks.x for axis in attrs.axes])",
        "not any([shapes.x[axis] == 7 for axis in chosen])",
    ],
    variants=[variant("main", passes=[step(bindings=["x", "y", {"name": "p", "struct": FIELDS}])])],
)


@pytest.fixture(scope="module")
def project(tmp_path_factory, build_package):
    return Project(tmp_path_factory.mktemp("comprehensions"), FILES, build_package)


def test_values(project):
    (only,) = project.plan("Tiny", (2, 1, 3), axes=[-1, 0]).passes
    fields = {name: field.value for name, field in only.bindings[-1].fields.items()}
    assert fields == {"stride0": 6, "stride1": 6, "stride2": 2, "last": 3, "total": 8, "where": 0}
    assert "i0 * 3 + i2 * 1\n1:4 2:2 3:6 \n// 102 1,2,4\n" in only.wgsl


@pytest.mark.parametrize("shape", [(5,), (2, 1, 3), (7, 2), (), (0, 4)])
@pytest.mark.parametrize("axes", [[], [0], [-1, 0], [3]])
def test_the_interpreter_agrees(project, shape, axes):
    project.agreed("Tiny", {"x": shape}, attrs={"axes": axes})


def test_the_code_is_plain_and_typed(project):
    code = inspect.getsource(sys.modules[project.ops.Tiny.__module__])
    assert "require(all(axis >= -c.x.rank and axis < c.x.rank for axis in c.axes))" in code
    assert "return tuple(wrapped(axis, self.x.rank) for axis in self.axes)" in code
    assert_well_typed(project.ops)


@pytest.mark.parametrize(
    ("shape", "axes", "words"),
    [
        ((2, 3), [0, 5], "axes is [0, 5], axis is 5, x has rank 2; expected all("),
        ((2, 7), [0, -1], "chosen is [0, 1] (from axes and x), x has shape [2, 7], axis is 1"),
    ],
)
def test_a_refusal_names_the_entry_at_fault(project, shape, axes, words):
    with pytest.raises(project.ops.NoVariantError) as refusal:
        project.plan("Tiny", shape, axes=axes)
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("[[a for a in shapes.x] for a in shapes.x]", "a is already a variable"),
        ("[a for a in shapes.x] + [a]", "unknown name 'a'"),
        (
            "[a for a in zip(shapes.x, shapes.x)]",
            "zip takes two or more lists, and gives a variable",
        ),
        ("zip(shapes.x, shapes.x)", "zip stands only after the `in` of a `for`"),
        ("[a for a, a in shapes.x]", "a loop takes distinct names"),
        ("sum(1, 2)", "sum takes one argument"),
    ],
)
def test_mistakes_in_a_comprehension(tmp_path, expression, message):
    assert message in the_error(tmp_path, op(derive={"value": expression}))


@pytest.mark.parametrize(
    ("library", "message"),
    [
        ("{% function f(a) %}{% set b = a %}{% endfunction %}", "a function ends with return"),
        ("{% function f(a) %}{% return f(a) %}{% endfunction %}", "unknown function 'f'"),
        ("{% function f(a) %}{{ a }}{% return a %}{% endfunction %}", "body only sets names"),
        ("{% macro f(a) %}{% return a %}{% endmacro %}", "return stands at the end of a function"),
    ],
)
def test_mistakes_in_a_function(tmp_path, library, message):
    files = shaders(lib=library) | op(**{"import": {"lib.wgsl.jinja": ["f"]}})
    assert message in the_error(tmp_path, files)
