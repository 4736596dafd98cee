"""Compiled templates render what Jinja2 renders, with the loader's ways of printing."""

import itertools
import random

import pytest

from support import interpreter
from support.tiny_ops import manifest, refusal, step, variant, write_op
from support.type_checks import assert_well_typed
from wgpu_opgen.runtime.planning.shader import with_directives

VALUES = {
    "n": "ranks.x",
    "flag": "ranks.x > 2",
    "sizes": "shapes.x",
    "half": "ranks.x / 2",
    "word": "'lane' ~ ranks.x",
    "table": {"a": "ranks.x", "b": "'two'"},
}
TEMPLATES = {
    "printing": "{{ flag }} {{ none }} {{ half }} {{ n / 2 }} {{ sizes }} {{ n / 20000000 }} {{ 1.0 }}",
    "undefined": "[{{ nope }}{{ nope.a.b }}]{% if nope %}x{% endif %}{{ nope | default(n) }}"
    "{{ nope is defined }}{{ table.c is undefined }}{% for i in nope %}x{% endfor %}",
    "namespaces_of_the_call": "{{ shapes.x[0] }} {{ dtypes.T }} {{ T }} {{ source.n }} "
    "{{ env.device.limits.maxBindGroups }} {{ device.features.has('subgroups') }} {{ f16Ok(T) }}"
    "{% for key in ['x', 'z'] %}{{ ranks[key] }}{% endfor %}",
    "whitespace": "a\n  {% if flag %}\n  b\n  {% endif %}\n {%- if n -%}  c {%+ endif %}\n{# note #}\nd\n\n",
    "quotes": "\"{{ word }}\" \\n {{ '\"' ~ n ~ \"'\\\\\" }} {{ '{' }}}{% raw %}{{ x }}{% endraw %} é\t",
    "branches": "{% if n == 1 %}a{% elif n == 2 %}b{% elif flag %}{% else %}d{% endif %}",
    "loop_members": "{% for s in sizes %}{{ loop.index }}{{ loop.index0 }}{{ loop.revindex }}"
    "{{ loop.revindex0 }}{{ loop.first }}{{ loop.last }}{{ loop.length }}{{ loop.previtem }}"
    "{{ loop.nextitem }}{{ loop.cycle('a', 'b') }};{% endfor %}",
    "nested_loops": "{% for i in range(n) %}{% for i in range(i, 3) %}{{ loop.index }}{{ i }}"
    "{% endfor %}{{ loop.index }}{{ i }}{% endfor %}{% for i in ['a'] %}{{ i }}{% endfor %}",
    "jumps": "{% for i in range(9) if i is odd %}{% if i == n %}{% continue %}{% endif %}"
    "{% if i > 5 %}{% break %}{% endif %}{{ i }}{{ loop.last }}{% endfor %}",
    "for_else": "{% for s in sizes[1:] %}{{ s }}{% else %}none{% endfor %}",
    "unpacking": "{% for k, v in table.items() %}{{ k }}={{ v }}{% endfor %}"
    "{% for a, b in [[1, 'x'], [n, 'y']] %}{{ a + 1 }}{{ b }}{% endfor %}",
    "set_in_a_loop_stays_there": "{% set t = 1 %}{% for i in range(n) %}{% if i %}{% set t = t + i %}"
    "{% endif %}{{ t }}{% endfor %}{{ t }}",
    "set_in_a_branch": "{% if flag %}{% set n = 'big' %}{% set m = 1 %}{% endif %}{{ n }}{{ m }}",
    "set_twice": "{% set a = 1 %}{% macro m() %}{{ a }}{% endmacro %}{{ m() }}{% set a = 2 %}{{ m() }}",
    "set_from_itself": "{% set n = n + 1 %}{% set k = k | default(3) %}{{ n * k }}",
    "namespace": "{% set ns = namespace(sum=0, seen=[]) %}{% macro add(v) %}{% set ns.sum = ns.sum + v %}"
    "{% endmacro %}{% for s in sizes %}{{ add(s) }}{% set ns.seen = ns.seen + [s] %}{% endfor %}"
    "{{ ns.sum }}{{ ns.seen }}",
    "namespace_passed_on": "{% macro bump(c) %}{% set c.v = c.v + 1 %}{% endmacro %}"
    "{% set ns = namespace(v=n) %}{{ bump(ns) }}{% set ns.more = 1 %}{{ ns.v }}{{ ns.more }}",
    "macro_arguments": "{% macro m(a, b=a + 1, c='c', d=none) %}{{ a }}{{ b }}{{ c }}{{ d is none }}"
    "{% endmacro %}{{ m(n) }}{{ m(1, c=word) }}{{ m(1, 2, d=3) }}"
    "{% macro e(x) %}{{ x is defined }}{% endmacro %}{{ e() }}{{ e(0) }}",
    "recursion": "{% macro down(k) %}{{ k }}{% if k > 0 %}{{ down(k - 1) }}{% endif %}{% endmacro %}{{ down(n) }}",
    "macros_do_not_see_the_caller": "{% macro m() %}{{ n }}{% endmacro %}{% for n in [7] %}{{ m() }}{% endfor %}",
    "macros_in_branches": "{% if flag %}{% macro m() %}A{% endmacro %}{{ m() }}{% else %}{% macro m(k=n) %}B{{ k }}{% endmacro %}{% endif %}"
    "{% if n == 1 %}{% macro one() %}1{% endmacro %}{% endif %}{% macro both() %}{{ m() }}{{ one() if one is defined }}{% endmacro %}{{ m() }}{{ both() }}",
    "macro_defined_again": "{% macro m() %}A{% endmacro %}{{ m() }}{% if flag %}{% macro m() %}B{% endmacro %}{% endif %}{{ m() }}",
    "outer_loop": "{% for i in sizes %}{% set outer = loop %}{% for j in [1] %}{{ outer.index }}{{ outer.last }}{% endfor %}{% endfor %}",
    "set_several": "{% set a, b = [n, 2] %}{% set a, b = b, a %}{{ a }}{{ b }}{{ env.device is defined }}",
    "methods": "{{ table.get('a', 1) }}{{ table.get('c', 1) }}{{ ' a '.lstrip() ~ word.rstrip() }}{{ word.split('a', 1) }}"
    "{{ word.startswith(('x', 'l')) }}{{ [table] | map(attribute='a') | join }}{% for k, v in table | dictsort %}{{ k }}{% endfor %}",
    "call_block": "{% macro each(k) %}{% for i in range(k) %}<{{ caller(i) }}>{% endfor %}{% endmacro %}"
    "{% for s in sizes %}{% call(j) each(2) %}{{ j + s }}{{ loop.index }}{% endcall %}{% endfor %}",
    "blocks": "{% set body %}a\nb{{ n }}{% endset %}{{ body | indent(2) }}"
    "{% filter upper | trim %} x{{ word }} {% endfilter %}",
    "filters": "{{ sizes | length }}{{ sizes | reverse | join(',') }}{{ sizes | first }}{{ sizes | last }}"
    "{{ sizes | sort }}{{ sizes | sum }}{{ sizes | max }}{{ -half | int }}{{ n | float }}{{ -n | abs }}"
    "{{ word | replace('a', 'o') | capitalize }}{{ (n | string) + '0' }}{{ 0 | default(5, true) }}",
    "tests": "{{ n is even }}{{ n is divisibleby 3 }}{{ word is string }}{{ table is mapping }}"
    "{{ n is number }}{{ flag is true }}{{ n in sizes }}{{ word.startswith('la') }}",
    "python_names": "{% set lambda = n %}{% set w = 2 * n %}{% set show = half %}{% macro str(self_, class) %}"
    "{{ class }}{% endmacro %}{{ lambda }}{{ w }}{{ show }}{{ str(1, class=half) }}",
}


def random_template(rng, depth=3, in_loop=False, macros=()):
    """Assigns and reads a few names in every kind of scope."""

    def value():
        name = rng.choice(["a", "b", "n"])
        return rng.choice([name, "7", f"({name} | default(0)) + 1", "ns.v", "flag and 3 or 4"])

    def body(**changes):
        return random_template(rng, depth - 1, **({"in_loop": in_loop, "macros": macros} | changes))

    pieces = []
    for _ in range(rng.randint(1, 4)):
        name = rng.choice(["a", "b", "n"])
        forms = [f"{{{{ {value()} }}}},", f"{{% set {name} = {value()} %}}"] * 2
        forms += [f"{{% set ns.v = {value()} %}}", *(f"{{{{ {m}({value()}) }}}}" for m in macros)]
        if depth:
            test = rng.choice(["flag", "true", "false", f"{name} is defined", f"{name} == 7"])
            forms.append(f"{{% if {test} %}}{body()}{{% else %}}{body()}{{% endif %}}")
            forms.append(f"{{% for {name} in range(2) %}}{body(in_loop=True)}{{% endfor %}}")
        if in_loop:
            forms += ["{{ loop.index }}", "{% if flag %}{% break %}{% endif %}"]
        pieces.append(rng.choice(forms))
    return "".join(pieces)


def random_program(rng):
    # A macro reads only what is set before it, where Jinja2's own scoping has no quirks.
    start = "{% set ns = namespace(v=0) %}{% set a = 1 %}{% set b = n %}{% set n = n %}"
    macro = f"{{% macro m(b) %}}{random_template(rng, 2)}{{% endmacro %}}"
    if rng.random() < 0.5:
        return start + macro + random_template(rng, macros=["m"])
    return "{% set ns = namespace(v=0) %}" + random_template(rng)


def assert_same_as_jinja2(templates, folder, build_package):
    variants = [
        variant(name, passes=[step(shader=f"{name}.wgsl.jinja", derive=VALUES)])
        for name in templates
    ]
    files = {f"{name}.wgsl.jinja": text for name, text in templates.items()}
    path = write_op(folder, manifest(variants=variants), files=files)
    package, loaded = build_package(path), interpreter.load(path)
    for name, shape in itertools.product(templates, [(5,), (3, 2), (2, 3, 4), (1, 1, 1, 9)]):
        (expected,) = interpreter.plan(loaded, {"x": (shape, "float32")}, variant=name).passes
        plan = package.Tiny(variant=name).plan(
            package.TensorSpec(shape), device=package.DeviceInfo()
        )
        assert plan.passes[0].wgsl == interpreter.render(expected, [folder]), (
            templates[name],
            shape,
        )
    assert_well_typed(package)


def test_each_construct(tmp_path, build_package):
    assert_same_as_jinja2(TEMPLATES, tmp_path, build_package)


def test_random_scopes(tmp_path, build_package):
    rng = random.Random(0)
    templates = {f"random{index}": random_program(rng) for index in range(120)}
    assert_same_as_jinja2(templates, tmp_path, build_package)


def test_the_published_sample(published, tmp_path, build_package):
    flags = ["usesF16", "useSubgroups", "hasBias", "broadcastSkip", "writeResidualSum", "hasBeta"]
    values = {flag: f"attrs.flags[{index}] == 1" for index, flag in enumerate(flags)}
    values |= {"hidden": "numel(shapes.x)", "hiddenVec": "hidden / 4", "wg": 64}
    values |= {"vecType": "'vec4<' ~ T ~ '>'"}
    passes = [step(shader="norm-skip-row-vec4.wgsl.jinja", derive=values)]
    source = manifest(attributes={"flags": {"type": "ints"}}, variants=[variant(passes=passes)])
    path = write_op(tmp_path, source)
    package, loaded = build_package(path, shaders=published / "samples"), interpreter.load(path)
    for chosen in itertools.product((0, 1), repeat=len(flags)):
        wanted = interpreter.plan(loaded, {"x": ((768,), "float32")}, attrs={"flags": list(chosen)})
        expected = interpreter.render(wanted.passes[0], [published / "samples"])
        plan = package.Tiny(flags=chosen).plan(
            package.TensorSpec((768,)), device=package.DeviceInfo()
        )
        declarations = wanted.passes[0].context["env"]["wgsl"]["resourceDeclarations"]
        assert plan.passes[0].shader.render(declarations) == expected
        assert "enable subgroups" not in plan.passes[0].wgsl


def test_includes_are_textual_and_may_be_relative(tmp_path, build_package):
    files = {
        "lib/outer.wgsl.jinja": '{% include "./inner.wgsl.jinja" %}\nouter\n',
        "lib/inner.wgsl.jinja": "{% macro twice(v) %}{{ 2 * v }}{% endmacro %}\ninner {{ size }}\n",
    }
    template = '{% set size = ranks.x %}\n  {% include "lib/outer.wgsl.jinja" %}\n{{ twice(4) }}'
    template += '{# {% include "absent" %} #}\n'
    package = build_package(write_op(tmp_path, template=template, files=files))
    plan = package.Tiny().plan(package.TensorSpec((3,)), device=package.DeviceInfo())
    assert plan.passes[0].wgsl == "inner 1\nouter\n8"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ raise_exception('rank ' ~ ranks.x) }}", "rank 1"),
        (
            "{% if ranks.x > 1 %}{% macro m() %}{% endmacro %}{% endif %}{{ m() }}",
            "m is not defined",
        ),
        ("{{ nope + ranks.x }}", "expected a number"),
        ("{% for i in range(ranks.x * 1000000) %}x{% endfor %}", "is longer than"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion"),
    ],
)
def test_a_template_that_fails_is_an_error_of_the_package(
    template, message, tmp_path, build_package
):
    package = build_package(write_op(tmp_path, template=template))
    plan = package.Tiny().plan(package.TensorSpec((3,)), device=package.DeviceInfo())
    with pytest.raises(package.PlanError, match=f"main.wgsl.jinja cannot be rendered.*{message}"):
        _ = plan.passes[0].wgsl


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{% import 'a' as a %}", 'an import is written from "FILE" import NAME'),
        ("{% extends 'a' %}", "this statement is not supported"),
        ("{% include name %}", "an include must name its file in quotes"),
        ("{{ 1 | lenght }}", "unknown filter 'lenght'; did you mean 'length'?"),
        ("{{ ceildiv(1, 2) }}", "unknown function 'ceildiv'; did you mean 'ceilDiv'?"),
        ("{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}", "the macro takes m(a)"),
        ("{% macro m() %}{% endmacro %}{% set alias = m %}", "the macro m can only be called"),
        ("{% for i in [1] %}{{ loop.depth }}{% endfor %}", "loop.depth is not supported"),
        ("{{ device.limits.maxBindGroup }}", "device.limits has no 'maxBindGroup'; did you mean"),
        ("{% break %}", "break must stand directly in a loop"),
        ("{% if 1 %}", "Unexpected end of template"),
        ("{{ env.wgsl.declarations }}", "env has only device and wgsl.resourceDeclarations"),
    ],
)
def test_what_is_not_supported_is_refused_in_the_file_that_has_it(line, message, tmp_path):
    said = refusal(
        tmp_path, template='a\n{% include "part.wgsl" %}', files={"part.wgsl": f"b\nc\n{line}"}
    )
    assert said.startswith(f"error: part.wgsl: line 3: {message}")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("var a: f16;", "enable f16;\nvar a: f16;"),
        ("let a = 1.5h;", "enable f16;\nlet a = 1.5h;"),
        ("var a: vec4h;", "enable f16;\nvar a: vec4h;"),
        ("enable f16;\nvar a: f16;", "enable f16;\nvar a: f16;"),
        ("// f16\nvar width2h: u32; /* 1h */", "// f16\nvar width2h: u32; /* 1h */"),
        ("enable subgroups;\nfn f() {}", "\nfn f() {}"),
        ("requires subgroup_id;\nfn f() {}", "\nfn f() {}"),
        ("requires subgroup_id, pointer_composite_access;", "requires pointer_composite_access;"),
        ("/* /* */ f16 */", "/* /* */ f16 */"),
        ("enable f16; enable subgroups;", "enable f16;"),
        ("enable subgroups, f16;\nvar a: f16;", "enable f16;\nvar a: f16;"),
    ],
)
def test_enable_directives(source, expected):
    assert with_directives(source) == expected
