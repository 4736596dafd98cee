"""Mistakes in WGSL are found by `lint`, and shown at their line by it and by a call."""

import importlib
import re

import pytest

import wgpu_ops
from support.projects import write
from wgpu_opgen.audit import compiling
from wgpu_opgen.compiler import compile_package

LIBRARY = """\
{# Comments and blank lines count. #}

{% macro deep(name: string) %}
  {% for i in range(2) %}
  let {{ name }}{{ i }} = 1u;
  {% endfor %}
  let {{ name }} = 2u; // INNER
{% endmacro %}

{% macro around(name: string) %}
fn {{ name }}() {
  {{- deep(name) | indent(4) }}
  {# Not
     printed. #}
  let last = 3u; // OUTER
}
{% endmacro %}

{% macro short() %}(4u /* SHORT */){% endmacro %}

{% macro planned() %}
fn planned() {
  let p = 5u; // PLANNED
}
{% endmacro %}
"""
INCLUDED = "fn included() {\n  let a = 6u; // INCLUDED\n}\n"
HEAD = """\
{% from "lib/own.wgsl.jinja" import around, short %}
{% macro local() %}
  let b = 7u; // LOCAL
{% endmacro %}
{{ around("first") }}
{% include "part.wgsl.jinja" %}
{{ function }}
fn rest() {
{{ local() }}
  let c = {{ short() }};
{% if element != T %}
  let d = 8u; // VECTORS
{% endif %}
}
"""
OWN, TEMPLATE = "lib/own.wgsl.jinja: line ", "scale.wgsl.jinja: line "
TRAILS = {
    "2u": [f"{OWN}7", f"{OWN}12", f"{TEMPLATE}5"],
    "3u": [f"{OWN}15", f"{TEMPLATE}5"],
    "4u": [f"{OWN}19", f"{TEMPLATE}10"],
    "5u": [f"{OWN}23", f"{TEMPLATE}7"],
    "6u": ["part.wgsl.jinja: line 2"],
    "7u": [f"{TEMPLATE}3", f"{TEMPLATE}9"],
    "8u": [f"{TEMPLATE}12"],
}


@pytest.fixture
def with_mistake(scale):
    def make(old, new="missing"):
        scale.manifest["import"] = {"lib/own.wgsl.jinja": ["planned"]}
        scale.manifest["derive"]["function"] = "planned()"
        scale.shader = HEAD.replace(old, new) + scale.shader
        files = {"lib/own.wgsl.jinja": LIBRARY, "part.wgsl.jinja": INCLUDED}
        write(scale.root / "op", {name: text.replace(old, new) for name, text in files.items()})
        return scale.write()

    return make


@pytest.mark.parametrize("value", TRAILS)
def test_lint_follows_includes_and_macros(value, with_mistake, opgen):
    folder = with_mistake(value)
    result = opgen("lint", folder, "--requests", 300)
    assert result.status == 1
    assert re.findall(rf"{folder}/(\S+: line \d+)", result.out) == TRAILS[value]
    variants = "variant vec4" if value == "8u" else "variants (scalar and vec4|vec4 and scalar)"
    assert re.search(rf"in the {variants}\n    in example.Scale\n", result.out)


@pytest.mark.parametrize(("value", "dtype"), [("2u", "float16"), ("5u", "float32")])
def test_a_call_names_the_same_lines(value, dtype, with_mistake, build_package):
    ops = build_package(with_mistake(value))
    with pytest.raises(ops.DeviceError) as error:
        ops.Scale()(ops.tensor([1.0], dtype))
    assert str(error.value).startswith(
        f"example.Scale: {', called from '.join(TRAILS[value])}: the device refused the shader of "
        "Scale.Scalar: no definition in scope for identifier: `missing`"
    )


def test_a_wrong_type_is_shown_at_its_line_and_not_its_functions(with_mistake, opgen):
    result = opgen(
        "lint", with_mistake("let a = 6u;", "var a = 6u; var b = 1f; b = a + b;"), "--requests", 300
    )
    assert "part.wgsl.jinja: line 2: " in result.out


def test_a_shader_without_main(scale, opgen):
    scale.shader = scale.shader.replace("fn main", "fn mian")
    result = opgen("lint", scale.write(), "--requests", 300)
    assert "scale.wgsl.jinja: " in result.out
    assert "Unable to find entry point 'main'" in result.out


@pytest.mark.parametrize(
    ("stated", "per_workgroup", "is_refused"),
    [
        ("32", "threads", True),
        ("8, 4", "threads", True),
        ("HALF", 64, True),
        ("32", "threads * 4", True),
        ("8, 8", "threads", False),
        ("64", "threads * 4", False),
        ("64", "2 * 32 * 4", False),
        ("128", "threads", False),
    ],
)
def test_a_workgroup_must_cover_its_share(stated, per_workgroup, is_refused, scale, opgen):
    scale.shader = scale.shader.replace("size({{ threads }})", f"size({stated})")
    scale.shader += "const HALF = 64u / 2u;"
    for variant in scale.manifest["variants"]:
        variant["passes"][0]["dispatch"]["workgroupSize"] = per_workgroup
    result = opgen("lint", scale.write(), "--requests", 200)
    assert ("scale.wgsl.jinja: line 3: @workgroup_size is 32" in result.out) == is_refused
    assert result.status == is_refused


def test_without_an_adapter_lint_says_so_and_remembers_nothing(with_mistake, opgen, monkeypatch):
    command = "lint", with_mistake("6u"), "--requests", 200, "--strict"
    with monkeypatch.context() as patch:
        patch.setattr(compiling, "adapter", lambda: "no GPU adapter could be opened")
        result = opgen(*command)
    assert result.status == 0
    assert "shaders not compiled, so not checked as WGSL: no GPU adapter could be" in result.out
    assert opgen(*command).status == 1


def test_a_new_line_in_a_template_moves_one_step_of_the_map(with_mistake):
    folder = with_mistake("1u", "1u")

    def steps():
        text = compile_package([folder], folder, "ops")["ops/metadata/source_lines.json"]
        return re.findall(r"-?\d+", text)

    before = steps()
    write(folder, {"lib/own.wgsl.jinja": LIBRARY.replace("fn {{", "{# One more. #}\nfn {{")})
    assert sum(old != new for old, new in zip(before, steps(), strict=True)) == 1


def test_a_package_that_extends_ours_names_the_same_lines(
    with_mistake, opgen, tmp_path, monkeypatch
):
    options = "--package", "extending_ops", "--out", tmp_path / "out", "--extends", "wgpu_ops"
    assert opgen("generate", with_mistake("7u"), *options).status == 0
    monkeypatch.syspath_prepend(tmp_path / "out")
    with pytest.raises(wgpu_ops.DeviceError, match=", called from ".join(TRAILS["7u"]) + ":"):
        importlib.import_module("extending_ops").Scale()([1.0])
