"""The manual's commands and examples run, and what it lists is what there is."""

import json
import re
import shutil

import pytest
from jsonschema import Draft202012Validator

from support.docs import run_page
from support.tiny_ops import ROOT
from wgpu_opgen.analysis.functions import FILTERS, HELPERS, METHODS, TESTS
from wgpu_opgen.reading.schema import MANIFEST
from wgpu_opgen.reference import pages

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/auditing.md",
        "docs/graphs.md",
        "docs/onnx-models.md",
        "docs/sharing.md",
    ],
)
def test_a_page_runs(page, tmp_path):
    assert run_page(page, tmp_path)


def test_using_a_published_kernel(published, tmp_path):
    """The published manifest comes without its templates, so ours stand in for them."""
    package = tmp_path / "kernels" / "ai.onnx.LpNormalization" / "build" / "webgpu"
    shutil.copytree(ROOT / "shaders", package)
    for template in (ROOT / "shaders/published").glob("*.jinja"):
        shutil.copy(template, package)
    shutil.copyfile(
        published / "norm/ai.onnx.LpNormalization/manifest.json", package / "manifest.json"
    )
    assert run_page("docs/use-a-published-kernel.md", tmp_path) == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https:)([^)#]+)", prose):
        assert (page.parent / target).exists(), target


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_lists_what_templates_support():
    text = (ROOT / "docs" / "manifests.md").read_text(encoding="utf-8")
    aliases_and_forms = {"d", "equalto", "safe", "defined", "undefined"}
    for row, table in (("Filters", FILTERS), ("Tests", TESTS), ("Methods", METHODS)):
        listed = re.findall(r"`(\w+)`", re.search(rf"^\| {row} .*", text, re.MULTILINE)[0])
        assert set(listed) - aliases_and_forms == table.keys() - aliases_and_forms


def test_the_published_schema_is_the_one_that_validates():
    Draft202012Validator.check_schema(MANIFEST)
    stored = json.loads((ROOT / "docs" / "manifest.schema.json").read_text())
    assert stored == MANIFEST, "run wgpu-opgen schema > docs/manifest.schema.json"


def test_the_reference_pages_follow_their_sources():
    for name, text in pages().items():
        is_current = (ROOT / "docs" / name).read_text(encoding="utf-8") == text
        assert is_current, f"{name} is stale: run wgpu-opgen reference docs"


def test_the_reference_describes_every_helper_and_lists_every_shared_file():
    helpers = (ROOT / "docs" / "helpers.md").read_text(encoding="utf-8")
    described = re.findall(r"^\| `(\w+)\(.*\| \S[^|]* \|$", helpers, re.MULTILINE)
    assert described == sorted(HELPERS)
    library = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    shared = json.loads((ROOT / "generated/wgpu_ops/metadata/shared.json").read_text())["files"]
    names = [re.sub(r"^strategies/|(\.family)?\.json$", "", name) for name in shared]
    public = [name for name in names if name.startswith("lib/") or not name.endswith(".jinja")]
    assert [name for name in public if f"\n### {name}\n" not in library] == []
