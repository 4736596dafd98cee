"""`wgpu-opgen diff` and `lint` on ops that share a strategy, a family and a shader library."""

import json
import re
import shutil
from pathlib import Path

import pytest

from wgpu_opgen.commands import lint as lint_command

ROOT = Path(__file__).parents[2]
IDS = ["example.Double", "example.Halve", "example.Negate"]

LIBRARY = """\
{# How a workgroup lies on a flat tensor. #}
{% record Flat(threads: positive, count: size) %}
  {% set isShort = count < 300 %}
{% endrecord %}

{% macro entry_point(flat: Flat, statement: string) %}
@compute @workgroup_size({{ flat.threads }})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  let i = id.y * {{ flat.threads * 65535 }}u + id.x;
  if (i < arrayLength(&y)) { {{ statement }} }
}
// {{ 'short' if flat.isShort else 'long' }}
{% endmacro %}

{% macro negated(value: string) %}-{{ value }}{% endmacro %}
"""
SHADER = """\
{%% from "flat.wgsl.jinja" import entry_point, negated %%}
{{ env.wgsl.resourceDeclarations }}
{{ entry_point(flat, "y[i] = " ~ %s ~ ";") }}
"""
PORTS = {
    "inputs": {"x": {"dtype": "float32"}},
    "outputs": {"y": {"dtype": "float32", "shape": "shapes.x"}},
    "derive": {"count": "numel(shapes.x)"},
}


def variant(name, priority, when):
    step = {
        "name": "Each",
        "shader": {"part": "shader"},
        "bindings": ["x", "y"],
        "dispatch": {"threads": "count", "workgroupSize": "flat.threads"},
    }
    derive = {"flat": "Flat(threads=tunables.THREADS, count=count)"}
    return {"id": name, "priority": priority, "when": when, "derive": derive, "passes": [step]}


def row(name):
    return {"name": name, "parts": {"shader": {"shader": f"{name.lower()}.wgsl.jinja"}}}


FILES = {
    "manifests/strategies/flat.json": {
        "import": {"flat.wgsl.jinja": ["Flat"]},
        "inputs": {"x": {"dtype": "float32"}},
        "outputs": {"y": {"dtype": "float32"}},
        "needs": {"count": "size", "shader": {"type": "shader", "parameters": {"flat": "Flat"}}},
        "tunables": {"THREADS": {"default": 64}},
        "variants": [variant("small", 20, ["count <= 777"]), variant("large", 10, ["count >= 0"])],
    },
    "manifests/scaling.family.json": {
        "domain": "example",
        "use": ["flat"],
        **PORTS,
        "ops": [row("Double"), row("Halve")],
    },
    "manifests/example.Negate/manifest.json": {
        "domain": "example",
        "use": ["flat"],
        **PORTS,
        **row("Negate"),
    },
    "shaders/flat.wgsl.jinja": LIBRARY,
    "shaders/double.wgsl.jinja": SHADER % '"2 * x[i]"',
    "shaders/halve.wgsl.jinja": SHADER % '"x[i] / 2"',
    "shaders/negate.wgsl.jinja": SHADER % 'negated("x[i]")',
}
STRATEGY, FAMILY, NEGATE, FLAT, *_ = FILES


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The current folder is a copy of `../old`."""
    for name, content in FILES.items():
        path = tmp_path / "old" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    monkeypatch.chdir(shutil.copytree(tmp_path / "old", tmp_path / "new"))
    monkeypatch.setattr("os.cpu_count", lambda: 1)


@pytest.fixture
def diff(opgen):
    def run(*options):
        result = opgen("diff", "../old", ".", "--requests", 300, *options)
        assert (result.status, result.err) == (0, "")
        return result.out

    run.json = lambda *options: json.loads(run("--format", "json", *options))
    return run


def shapes(owner):
    return [(c["kind"], c["example"]["tensors"]["x"]["shape"]) for c in owner["changes"]]


@pytest.mark.parametrize("options", [(), ("--plan-only",)])
def test_a_shared_guard_is_one_finding(diff, options):
    edit(STRATEGY, "<= 777", "< 777")
    assert diff(*options).splitlines()[:-1] == [
        "3 ops: example.Double, example.Halve and example.Negate",
        "  some requests go to large instead of small",
        "    for example.Double, x: float32[777]",
        "    was small (Double.Each 13 x 1 x 1)",
        "    now large (Double.Each 13 x 1 x 1)",
        "",
    ]


def test_json_has_each_op_s_example_and_markdown_has_one(diff):
    edit(STRATEGY, "<= 777", "< 777")
    found = diff.json()
    assert {op: shapes(found["ops"][op]) for op in IDS} == {op: [("variant", [777])] for op in IDS}
    assert [finding["ops"] for finding in found["findings"]] == [IDS]
    markdown = diff("--format", "markdown")
    assert markdown.startswith("### 3 ops\n\nexample.Double, example.Halve and example.Negate\n\n")
    assert markdown.count("```diff") == 1


def test_a_shared_tunable_names_passes_without_their_op(diff):
    edit(STRATEGY, '"default": 64', '"default": 128')
    (finding,) = diff.json()["findings"]
    assert finding["signature"] == ["tunable THREADS: default was 64, is 128"]
    assert [change["summary"] for change in finding["changes"]] == [
        f"Each in {name} gets another {kind}"
        for kind in ("grid", "shader")
        for name in ("large", "small")
    ]


def test_separate_edits_are_separate_findings(diff):
    edit(FAMILY, '"name": "Halve"', '"name": "Halve", "when": ["count != 5"]')
    edit(NEGATE, '"name": "Negate"', '"name": "Negate", "when": ["count != 9"]')
    found = diff.json()
    assert [(finding["ops"], shapes(finding)) for finding in found["findings"]] == [
        (["example.Halve"], [("lost", [5])]),
        (["example.Negate"], [("lost", [9])]),
    ]
    assert found["ops"]["example.Double"]["requests"] == 0


def test_a_comment_is_not_searched(diff):
    edit(FLAT, "How a workgroup lies", "Where a workgroup lies")
    edit(STRATEGY, '"id": "small"', '"id": "small", "description": "For few."')
    assert diff() == (
        "No change of behaviour was found. The edits leave the code of 3 ops the same.\n"
    )


def test_a_macro_is_searched_only_in_the_ops_that_call_it(diff):
    edit(FLAT, "-{{ value }}", "-({{ value }})")
    ops = diff.json()["ops"]
    assert [ops[op]["same_code"] for op in IDS] == [True, True, False]
    assert shapes(ops["example.Negate"]) == [("shader", [778]), ("shader", [])]


def test_a_threshold_in_a_record(diff):
    edit(FLAT, "count < 300", "count <= 300")
    (finding,) = diff.json()["findings"]
    assert (finding["ops"], shapes(finding)) == (IDS, [("shader", [300])])


def test_a_value_that_matters_only_at_a_threshold_of_an_unedited_library(diff):
    edit(STRATEGY, "count=count", "count=count + 1")
    (finding,) = diff.json()["findings"]
    assert (finding["ops"], shapes(finding)) == (IDS, [("shader", [299])])


def test_a_guard_of_our_own_strategies(opgen):
    ops = ["ai.onnx.LayerNormalization", "ai.onnx.Softmax"]
    for version in ("before", "after"):
        for folder in ("shaders", *(f"manifests/{name}" for name in ("strategies", *ops))):
            shutil.copytree(ROOT / folder, Path(version, folder))
    edit(
        "after/manifests/strategies/along_rows.json", "<= min(tunables.PACK", "< min(tunables.PACK"
    )
    result = opgen("diff", "before", "after", "--requests", 1200, "--format", "json")
    (finding,) = json.loads(result.out)["findings"]
    assert finding["ops"] == ops
    assert shapes(finding) == [("variant", [128])]


@pytest.fixture
def lint(opgen, monkeypatch):
    """The result has the ops that were searched."""
    searched, reports = [], {}
    search = lint_command.lint

    def noting(subject, *arguments):
        searched.append(subject.manifest.id)
        if not run.searches_once:
            reports[subject.manifest.id] = search(subject, *arguments)
        return reports[subject.manifest.id]

    def run(*options):
        searched.clear()
        result = opgen("lint", "--requests", 300, *options)
        result.searched = list(searched)
        result.out = re.sub(r" in [\d,]+ requests( and \d+ shaders?)?", "", result.out)
        return result

    run.searches_once = False
    monkeypatch.setattr(lint_command, "lint", noting)
    return run


def test_lint_searches_again_only_what_an_edit_reaches(lint):
    first = lint("--strict")
    lint.searches_once = True  # From here on, what matters is which ops it would search.
    assert (first.status, first.searched) == (0, IDS)
    assert (lint().searched, lint().out) == ([], first.out)
    edit("shaders/halve.wgsl.jinja", "/ 2", "* 0.5")
    assert lint().searched == ["example.Halve"]
    Path("manifests/example.Double").mkdir()
    Path("manifests/example.Double/test.json").write_text('{"cases": []}')
    assert lint().searched == ["example.Double"]
    edit(FLAT, "300", "301")
    for options in ((), ("--no-cache",), ("--seed", 1), ("--plan-only",), ("--requests", 301)):
        assert lint(*options).searched == IDS


def test_a_finding_in_a_strategy_is_reported_once_and_remembered(lint):
    edit(STRATEGY, '"priority": 20', '"priority": 5')
    result = lint()
    assert result.status == 1
    assert result.out.splitlines() == [
        *(f"{op}: 1 error" for op in IDS),
        f"error: {Path(STRATEGY)}: variants[small]: small never wins: its requests go to large"
        " [never-wins]",
        "    in example.Double, example.Halve and example.Negate",
        "    for example.Double, x: float32[]",
        "1 error",
    ]
    again = lint()
    assert (again.status, again.out, again.searched) == (1, result.out, [])


def test_a_macro_that_raises_for_one_size(lint):
    raising = "{% if flat.count == 4321 %}{{ raise_exception('not this one') }}{% endif %}\n"
    edit(FLAT, "@compute", raising + "@compute")
    *_, error, ops, example, total = lint("manifests/example.Halve").out.splitlines()
    assert re.match(r"error: .*variants\[large\]: variant large, pass Each: .*not this one", error)
    assert (ops, total) == ("    in example.Halve", "1 error")
    assert example == "    for example.Halve, x: float32[4321]"


def test_a_strategy_that_does_not_compile_is_one_error(lint):
    edit(STRATEGY, "count <= 777", "cuont <= 777")
    result = lint()
    assert (result.err.count("did you mean 'count'?"), result.out) == (1, "1 error\n")
