"""A broken package is refused with the place, the cause and a hint, and nothing is written."""

import json

import pytest

from support.tiny_ops import COPY, generated, manifest, refusal, step, variant, write_op
from wgpu_opgen import limits
from wgpu_opgen.cli import main
from wgpu_opgen.reading.files import digest


def with_guard(guard, **keys):
    return manifest(variants=[variant("axis", when=["true", guard])], **keys)


def with_step(**keys):
    return manifest(variants=[variant(passes=[step(**keys)])])


def test_the_form_of_an_error(tmp_path):
    assert refusal(tmp_path, with_guard("ranks.x > rowCuont", derive={"rowCount": 1})) == (
        "error: manifest.json: variants[axis].when[1]: "
        "unknown name 'rowCuont'; did you mean 'rowCount'?\n"
        "    ranks.x > rowCuont\n"
        "              ^"
    )


@pytest.mark.parametrize(
    ("guard", "message", "column"),
    [
        ("ranks.x >", "unexpected 'end of expression'", 9),
        ("ranks.x 1", "unexpected 1", 8),
        ("ranks.x ? 1", "unexpected char '?'", 8),
        ("ranks.x > 1e3", "a number has no exponent form", 10),
        ("1 < ceildiv(1, 2)", "unknown function 'ceildiv'; did you mean 'ceilDiv'?", 4),
        ("dim(shapes.x) > 1", "dim is called wrongly: missing a required argument: 'axis'", 0),
        ("dim(shapes.xx, 0) > 1", "shapes has no 'xx'; did you mean 'x'?", 11),
        ("tunables.SIZE > 1", "tunables has no 'SIZE'", 9),
        ("device.limits.maxBuferSize == 1", "device.limits has no 'maxBuferSize'; did you", 14),
        ("true or nope", "unknown name 'nope'", 8),
        ("ranks.x % 2", "a guard must be true or false, but this is a number", 0),
        ("T == 'f32'", "unknown name 'T'", 0),
    ],
)
def test_a_bad_expression(guard, message, column, tmp_path):
    first, source, caret = refusal(tmp_path, with_guard(guard)).split("\n")
    assert first.startswith(f"error: manifest.json: variants[axis].when[1]: {message}")
    assert (source, caret) == (f"    {guard}", " " * (4 + column) + "^")


@pytest.mark.parametrize(
    "guard", ["nope is undefined", "not has(attrs, 'k') or attrs.k > 1", "not present.bias"]
)
def test_what_the_format_lets_be_undefined(guard, tmp_path):
    assert "require(" not in generated(tmp_path, with_guard(guard))["tiny/test/tiny.py"]


STRUCT = {"name": "params", "struct": [{"name": "n", "type": "u32"}]}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (manifest(tunabels={}), "tunabels: unknown key 'tunabels'; did you mean 'tunables'?"),
        (manifest(variants=[]), "variants: must have at least 1 entry"),
        (manifest(variants=[{"id": "a"}]), "variants[a]: the key 'passes' is missing"),
        (manifest(variants=[variant(priority="1")]), 'priority: expected a number, got "1"'),
        (manifest(variants=[variant(), variant()]), "duplicate variant id 'only'"),
        (manifest(typeConstraints={"T": ["float64"]}), 'got "float64"; did you mean'),
        (manifest(inputs={"x": {"dtype": "U"}}), "inputs.x.dtype: unknown dtype 'U'"),
        (manifest(inputs={"x": {"dtype": "T", "storage": "int32"}}), "only an int64 port"),
        (manifest(inputs={"x": {"dtype": "int64", "storage": "int32"}}), "has narrowing if"),
        (manifest(inputs={"x": {"dtype": "T"}, "y": {}}), "an in-place output must have"),
        (manifest(derive={"a": "b", "b": 1}), "derive.a: b is not derived yet"),
        (manifest(derive={"numel": 1}), "the name 'numel' is reserved"),
        (manifest(derive={"$use": "x"}), "$use is an authoring macro"),
        (manifest(outputs={"y": {"shape": "shapes.y"}}), "outputs.y.shape: the shape depends on"),
        (manifest(attributeConstraints={"p": {}}), "unknown attribute 'p'"),
        (manifest(attributes={"p": {"type": "int", "default": "a"}}), "default must be an integer"),
        (manifest(variants=[variant(supersededBy=["only"])]), "only must be tried before only"),
        (with_step(bindings=["xx"]), "bindings[0]: unknown binding 'xx'; did you mean 'x'?"),
        (with_step(bindings=["x", "x"]), "duplicate WGSL name 'x'"),
        (with_step(bindings=["y", {"name": "z", "arg": "y"}]), "y and z bind one buffer"),
        (with_step(bindings=[{"arg": "y", "elementType": "$vec"}]), "unknown name 'vec'"),
        (with_step(bindings=[STRUCT]), "struct[0]: needs a value, a default or an argument"),
        (with_step(dispatch={"x": 1, "gridStride": True}), "unknown key 'gridStride'"),
        (with_step(shader="mian.wgsl.jinja"), "did you mean 'main.wgsl.jinja'?"),
        (with_step(viewAlias=[{"input": "x", "output": "z"}]), "unknown storage binding 'z'"),
        (
            manifest(variants=[{"cases": [{"a": 1}], "variants": [variant("v{b}")]}]),
            "nothing fills the placeholder {b}",
        ),
        ('{"name": "A", "name": "B"}', "name: duplicate key 'name'"),
        ('{\n"name": "A",}', "line 2: not valid JSON"),
        ('{"name": NaN}', "JSON has only finite numbers"),
        ("[]", "expected an object, got []"),
        ("", "not valid JSON"),
    ],
)
def test_a_bad_manifest(source, expected, tmp_path):
    assert expected in refusal(tmp_path, source)


def test_errors_of_every_kind_and_op_are_shown_together(tmp_path, capsys):
    variants = [variant("a", wehn=[]), variant("b", when=["1 +"]), variant("c", when=["nope"])]
    write_op(
        tmp_path / "one",
        manifest(variants=variants, tunables={"A": {"default": 1, "descripton": ""}}),
        template="{{ 1 | nope }}",
    )
    write_op(tmp_path / "two", "{")
    assert main(["generate", str(tmp_path), "--out", str(tmp_path / "out")]) == 1
    said = capsys.readouterr().err
    assert said.count("error: ") == 6
    assert "Traceback" not in said
    assert not (tmp_path / "out").exists()


def test_a_bom_and_crlf_change_nothing(tmp_path):
    def saved_on_windows(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    text, cases = json.dumps(manifest(), indent=1), '{\n"cases": []}'
    clean = generated(tmp_path / "clean", text, COPY, {"test.json": cases})
    windows = map(saved_on_windows, (text, COPY))
    assert (
        generated(tmp_path / "windows", *windows, {"test.json": saved_on_windows(cases)}) == clean
    )


def test_text_that_is_not_utf8(tmp_path, capsys):
    write_op(tmp_path).write_text(json.dumps(manifest()), encoding="utf-16")
    assert main(["generate", str(tmp_path), "--out", str(tmp_path / "out")]) == 1
    assert "save it as UTF-8" in capsys.readouterr().err


@pytest.mark.parametrize(
    "path", ["../secret.wgsl", "/secret.wgsl", "a/../../secret.wgsl", "link.wgsl"]
)
def test_no_path_leaves_its_folder(path, tmp_path):
    (tmp_path / "secret.wgsl").write_text("{}")
    folder = tmp_path / "ops" / "op"
    folder.mkdir(parents=True)
    (folder / "link.wgsl").symlink_to(tmp_path / "secret.wgsl")
    assert "leaves" in refusal(folder, with_step(shader=path))
    assert "leaves" in refusal(folder, template=f'{{% include "{path}" %}}')
    assert "leaves" in refusal(folder, manifest(include=[{"file": path}]))


def test_a_download_in_the_hub_cache_is_read_through_its_links(tmp_path):
    folder = tmp_path / "snapshots" / "abc" / "build" / "webgpu"
    write_op(folder)
    (tmp_path / "blobs").mkdir()
    (folder / "main.wgsl.jinja").rename(tmp_path / "blobs" / "1")
    (folder / "main.wgsl.jinja").symlink_to(tmp_path / "blobs" / "1")
    assert "tiny/test/tiny_shaders.py" in generated(folder)


def doubling_includes(pattern, leaf):
    files = {f"{i}.wgsl": pattern.replace("NEXT", f"{i + 1}.wgsl") for i in range(40)}
    return files | {"40.wgsl": leaf}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"content": manifest(description="x" * limits.FILE_BYTES)}, "a file may have"),
        ({"content": "[" * 100_000}, "JSON may nest"),
        ({"content": "[" * 60 + "]" * 60}, "JSON may nest"),
        ({"content": with_guard("(" * 5000 + "true" + ")" * 5000)}, "an expression may nest"),
        ({"content": with_guard("not " * 100 + "true")}, "an expression may nest"),
        ({"content": with_guard(" or ".join(["false"] * 500))}, "a run of 'or' may have"),
        ({"content": with_guard("1" * 40_000)}, "an expression may have"),
        ({"content": with_guard("1" * 5000)}, "too many digits"),
        (
            {"content": manifest(variants=[{"cases": [{}] * 100, "variants": [variant()] * 100}])},
            "a manifest may have 2000 variants",
        ),
        (
            {
                "content": manifest(
                    variants=[{"cases": [{"a": "x" * 10**5}], "variants": [{"id": "{a}" * 10**4}]}]
                )
            },
            "a manifest may expand to",
        ),
        ({"template": '{% include "main.wgsl.jinja" %}'}, "a cycle of includes"),
        (
            {
                "template": '{% include "0.wgsl" %}',
                "files": doubling_includes('{% include "NEXT" %}' * 2, "x"),
            },
            "a template may have",
        ),
        (
            {
                "content": manifest(include=[{"file": "0.wgsl", "with": {"k": "x"}}]),
                "files": doubling_includes(
                    '{"include": [{"file": "NEXT", "with": {"k": "{k}{k}"}}]}', "{}"
                ),
            },
            "a manifest may expand to",
        ),
        ({"template": "{% if ranks.x %}" * 40 + "{% endif %}" * 40}, "blocks may nest"),
        ({"template": "{% if ranks.x %}" * 9000 + "{% endif %}" * 9000}, "nests too deeply"),
    ],
)
def test_limits(arguments, expected, tmp_path):
    assert expected in refusal(tmp_path, **arguments)


@pytest.mark.parametrize(
    "guard",
    [
        " or ".join(f"ranks.x == {n}" for n in range(limits.CHAIN_LENGTH)),
        "attrs.k" + " / attrs.k" * (limits.EXPRESSION_DEPTH - 3) + " > 1",
        "fill(fill(1, 100000), 100000)[0][0] == 9 ** 9 ** 9 ** 9",
    ],
)
def test_what_is_just_within_the_limits_compiles(guard, tmp_path):
    code = generated(tmp_path, with_guard(guard, attributes={"k": {}}))["tiny/test/tiny.py"]
    assert "require" in compile(code, "tiny.py", "exec").co_names


@pytest.mark.parametrize("spec", ["1.0", None])
def test_a_package_of_spec_1_gets_one_error(spec, tmp_path):
    old = {"source": {"shader": "main.wgsl.jinja", "inputs": {"n": "1"}}, "dispatch": {"x": 1}}
    content = manifest(variants=[variant(passes=[old])] * 2, inputs=[], unheard=1)
    files = {"metadata.json": {"webgpu": {"manifestSpec": spec}}} if spec else {}
    (line,) = refusal(tmp_path, content, files=files).splitlines()
    assert line.startswith(f"error: {'metadata' if spec else 'manifest'}.json: ")
    assert "spec 1.0, and only spec 2.0 and 2.1 can be compiled" in line


class TestMetadata:
    def package(self, license="MIT", template=COPY, **changes):
        text = json.dumps(manifest())
        files = {"manifest.json": text, "main.wgsl.jinja": template, "test.json": "{}"}
        metadata = {
            "name": "test.Tiny",
            "license": license,
            "backend": {"type": "webgpu"},
            "digest": {
                "algorithm": "sha256",
                "files": {k: digest(v.encode()) for k, v in files.items()},
            },
            "webgpu": {"manifestSpec": "2.0", "variants": {"only": ["main.wgsl.jinja"]}},
        }
        return files | {"metadata.json": metadata | changes, "LICENSE": "The terms.\n"}

    @pytest.mark.parametrize(
        ("license", "expression"), [("mit", "Apache-2.0 AND MIT"), ('Ours"', "LicenseRef-Ours-")]
    )
    def test_the_licence_is_carried(self, license, expression, tmp_path):
        files = generated(tmp_path, files=self.package(license))
        assert f'{expression}"\n' in files["pyproject.toml"]
        assert json.loads(files["tiny/metadata/test.Tiny/metadata.json"])["license"] == license
        assert files["tiny/metadata/test.Tiny/LICENSE"] == "The terms.\n"

    @pytest.mark.parametrize("name", ["manifest.json", "main.wgsl.jinja", "test.json"])
    def test_a_changed_file(self, name, tmp_path):
        files = self.package()
        files[name] += " "
        assert f"{name} does not match its digest" in refusal(tmp_path, files=files)

    @pytest.mark.parametrize(
        ("changes", "expected"),
        [
            ({"name": "test.Other"}, "the manifest is of test.Tiny"),
            ({"backend": {"type": "cuda"}}, 'expected "webgpu"'),
            ({"digest": {"algorithm": "sha256", "files": {}}}, "manifest.json is not listed"),
            ({"digest": {"algorithm": "sha256", "files": {"../a": ""}}}, "leaves its folder"),
            ({"webgpu": {"manifestSpec": "3.0", "variants": {}}}, 'expected "2.0" or "2.1"'),
            ({"webgpu": {"manifestSpec": "2.1", "variants": {}}}, "the variant 'only' is not"),
            ({"webgpu": {"manifestSpec": "2.1", "variants": {"b": ["a"]}}}, "has no variant 'b'"),
            (
                {"webgpu": {"manifestSpec": "2.1", "variants": {"only": ["a"]}}},
                "jinja is not listed",
            ),
        ],
    )
    def test_a_mismatch(self, changes, expected, tmp_path):
        assert expected in refusal(tmp_path, files=self.package(**changes))

    @pytest.mark.parametrize(
        ("body", "expected"),
        [
            ("{{ at }}{% set at = at + size %}", "at is read in a loop before the loop sets it"),
            ("{% if loop.first %}{% set s = 1 %}{% endif %}{{ s }}", "s is read in a loop before"),
            ("a{% if size %}{% break %}{% endif %}", "text is written before break"),
        ],
    )
    def test_what_the_loader_renders_differently_is_refused(self, body, expected, tmp_path):
        template = f"{{% set at = 0 %}}{{% for size in shapes.x %}}{body}{{% endfor %}}"
        assert generated(tmp_path, template=template)
        assert expected in refusal(tmp_path, files=self.package(template=template))

    def test_what_both_render_alike_is_not(self, tmp_path):
        body = " {% if size %}{% continue %}{% endif %}{% set at = size %}{{ at }}"
        template = f"{{% for size in shapes.x %}}{body}{{% endfor %}}"
        assert generated(tmp_path, files=self.package(template=template))

    def test_what_is_written_verifies_its_own_sources(self, tmp_path):
        written = generated(tmp_path)["tiny/metadata/test.Tiny/metadata.json"]
        assert generated(tmp_path, files={"metadata.json": written}) == generated(tmp_path)
        assert "does not match" in refusal(tmp_path, template="changed")
