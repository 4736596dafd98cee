"""`generate` compiles only what a change reaches, and its cache never changes the result."""

import os
import shutil
from pathlib import Path

import pytest

from support.projects import op, shaders, strategies, write
from support.tiny_ops import COPY, manifest, step, variant
from wgpu_opgen import cache
from wgpu_opgen.cli import main
from wgpu_opgen.emit.unit_files import Emitter


def library(text):
    return f"{{% macro note() %}}// {text}{{% endmacro %}}"


def table(*rows):
    common = {key: value for key, value in manifest().items() if key != "name"}
    return {"manifests/maps.family.json": common | {"ops": list(rows)}}


def runs(template):
    return {"variants": [variant(passes=[step(shader=f"{template}.wgsl.jinja")])]}


STRATEGY = {key: manifest()[key] for key in ("inputs", "typeConstraints")}
STRATEGY |= {"outputs": {"y": {"dtype": "T"}}, "use": ["limits"]} | runs("noted")
SOURCES = (
    op("User", use=["copy"])
    | op("Plain", include=[{"file": "guards.json"}], **runs("old"))
    | {"manifests/guards.json": {"when": ["ranks.x > 0"]}, "manifests/test.Plain/test.json": "{}"}
    | table({"name": "Row"})
    | strategies(copy=STRATEGY, limits={"when": ["device.limits.maxBindGroups > 1"]})
    | shaders(
        main=COPY,
        noted='{% from "lib.wgsl.jinja" import note %}{{ note() }}',
        published__lib=library("one"),
        published__old='{% include "piece.wgsl.jinja" %}',
        piece="// piece",
        published__piece="// hidden",
    )
)
EVERYTHING = {"User", "Plain", "Row", "maps", "copy", "limits", "lib"}
CHANGES = {
    "a manifest": (op("User", use=["copy"], when=["ranks.x > 1"]), {"User"}),
    "an included file": ({"manifests/guards.json": {"when": ["ranks.x > 1"]}}, {"Plain"}),
    "a strategy": (strategies(copy=STRATEGY | {"when": ["ranks.x > 1"]}), {"User", "copy"}),
    "a strategy's strategy": (strategies(limits={}), {"User", "copy", "limits"}),
    "a row": (table({"name": "Row", "when": ["ranks.x > 1"]}), {"Row", "maps"}),
    "a template": (shaders(main="// new"), {"Row", "maps"}),
    "an included template": (shaders(piece="// new"), {"Plain"}),
    "a library": (shaders(published__lib=library("two")), {"User", "copy", "lib"}),
    "a case file": ({"manifests/test.Plain/test.json": "[]"}, {"Plain"}),
    "a new op": (op("New"), {"New"}),
    "a new case file": ({"manifests/test.Row/bench.json": "{}"}, {"Row"}),
    "a new licence": ({"manifests/test.User/LICENSE": "Terms"}, {"User"}),
    "a nearer template": ({"manifests/test.Plain/old.wgsl.jinja": "// own"}, {"Plain"}),
    "a nearer library": (shaders(lib=library("near")), {"User", "copy", "lib"}),
    "a nearer included file": ({"manifests/test.Plain/guards.json": {}}, {"Plain"}),
    "a nearer strategy": (
        {"manifests/test.User/strategies/copy.json": STRATEGY | {"use": ["none"]}}
        | {"manifests/test.User/strategies/none.json": {}},
        {"User", "copy", "none"},
    ),
    "a row becomes a manifest": (table({"name": "Other"}) | op("Row"), {"Row", "Other", "maps"}),
    "a template vanishes": (shaders(piece=None), {"Plain"}),
    "a case file vanishes": ({"manifests/test.Plain/test.json": None}, {"Plain"}),
    "an op vanishes": ({"manifests/test.User/manifest.json": None}, set()),
}


def contents(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.fixture
def generate(tmp_path, monkeypatch):
    """Runs the command in a fresh project, and returns the names of what it compiled."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WGPU_OPGEN_CACHE", str(tmp_path / "cache"))
    write(tmp_path, SOURCES)
    compiled = set()

    def watch(method, name_of):
        emit = getattr(Emitter, method)

        def watched(self, source, *others):
            compiled.add(name_of(source))
            return emit(self, source, *others)

        monkeypatch.setattr(Emitter, method, watched)

    watch("unit", lambda unit: unit.manifest.name)
    watch("library", lambda source: source.file.name.partition(".")[0])

    def run(*arguments, status=0):
        compiled.clear()
        assert main(["generate", *arguments]) == status
        return set(compiled)

    return run


def assert_as_if_cold(generate, *arguments):
    generate("--no-cache", "--out", "cold", *arguments)
    assert contents("generated") == contents("cold")


def test_a_warm_run_compiles_nothing_and_gives_the_same_bytes(generate):
    assert generate() == EVERYTHING
    shutil.rmtree("generated")
    assert generate() == generate("--check") == set()
    assert_as_if_cold(generate)


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_compiles_just_what_it_reaches(generate, change):
    files, reached = CHANGES[change]
    generate()
    before = contents("generated")
    write(Path(), files)
    assert generate() == reached
    assert contents("generated") != before
    assert_as_if_cold(generate)


def test_an_edit_that_keeps_size_and_time_is_noticed(generate):
    generate()
    path = Path("shaders/piece.wgsl.jinja")
    stat = path.stat()
    path.write_text("// peace")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert generate() == {"Plain"}


@pytest.mark.parametrize(
    "files",
    [
        strategies(limits=None),
        shaders(published__lib="{% macro"),
        {"manifests/test.Plain/metadata.json": {}},
        {"manifests/a.family.json": table({"name": "Row"})["manifests/maps.family.json"]},
    ],
)
def test_a_new_mistake_is_reported_every_time(generate, files):
    generate()
    write(Path(), files)
    generate(status=1)
    generate(status=1)


@pytest.mark.parametrize("options", [["--plan-only"], ["--package", "other"], ["--shaders", "s"]])
def test_options_are_kept_apart(generate, options):
    shutil.copytree("shaders", "s")
    Path("s/piece.wgsl.jinja").write_text("// other")
    generate()
    shutil.rmtree("generated")
    generate(*options)
    assert_as_if_cold(generate, *options)


def test_another_generator_starts_afresh(generate, monkeypatch):
    generate()
    monkeypatch.setattr(cache, "_generator_digest", lambda: "another")
    assert generate() == EVERYTHING


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"[1, 2, 3]",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-20] + bytes([data[-20] ^ 1]) + data[-19:],
    ],
)
def test_a_damaged_entry_is_compiled_again(generate, damage):
    generate()
    for entry in Path("cache").iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert generate() == EVERYTHING
    assert generate() == set()
    assert_as_if_cold(generate)


def test_a_cache_that_cannot_be_written_only_costs_time(generate):
    Path("cache").write_text("a file is in the way")
    assert generate() == generate() == EVERYTHING
    assert_as_if_cold(generate)


def test_no_cache_writes_none(generate):
    generate("--no-cache")
    assert not Path("cache").exists()


def test_only_its_own_unused_entries_are_removed(generate):
    write(Path("cache"), {"old.opgen": "", "notes.txt": ""})
    for path in Path("cache").iterdir():
        os.utime(path, (0, 0))
    generate()
    assert not Path("cache/old.opgen").exists() and Path("cache/notes.txt").exists()
