"""Small kernel packages for the generator's tests."""

import json
from pathlib import Path

import pytest

from wgpu_opgen.compiler import Compiler, compile_package
from wgpu_opgen.problems import SourceError

ROOT = Path(__file__).resolve().parents[2]

COPY = """\
{{ env.wgsl.resourceDeclarations }}
@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3<u32>) { y[id.x] = x[id.x]; }
"""


def step(**keys):
    main = {"id": "main", "shader": "main.wgsl.jinja", "bindings": ["x", "y"]}
    return main | {"dispatch": {"x": "numel(shapes.x)"}} | keys


def variant(name="only", **keys):
    return {"id": name, "passes": [step()]} | keys


def manifest(name="Tiny", **keys):
    """An op that copies `x` to `y`, with `keys` in place of its own."""
    return {
        "domain": "test",
        "name": name,
        "inputs": {"x": {"dtype": "T"}},
        "outputs": {"y": {"dtype": "T", "shape": "shapes.x"}},
        "typeConstraints": {"T": ["float32", "float16"]},
        "variants": [variant()],
    } | keys


def write_op(folder, content=None, template=COPY, files=None):
    """Returns the manifest's path. Text is written as it is, and anything else as JSON."""
    content = manifest() if content is None else content
    for name, value in {
        "manifest.json": content,
        "main.wgsl.jinja": template,
        **(files or {}),
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = value if isinstance(value, str) else json.dumps(value, indent=1)
        (folder / name).write_bytes(text.encode())
    return folder / "manifest.json"


def generated(folder, *arguments, **keywords):
    """The files that the op gives, by path."""
    return compile_package([write_op(folder, *arguments, **keywords)], folder, "tiny")


def op_module(folder, *arguments, **keywords):
    return generated(folder, *arguments, **keywords)["tiny/test/tiny.py"]


def refusal(folder, *arguments, **keywords):
    """What the generator says of a broken op, with paths from `folder`."""
    with pytest.raises(SourceError) as caught:
        Compiler(folder).analyse(write_op(folder, *arguments, **keywords))
    return str(caught.value).replace(f"{folder}/", "").replace(str(folder), ".")
