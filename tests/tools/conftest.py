"""A small op that the tests edit, and a way to run the command line on it."""

import copy
import json
from types import SimpleNamespace

import pytest

from wgpu_opgen.cli import main

SHADER = """\
{{ env.wgsl.resourceDeclarations }}

@compute @workgroup_size({{ threads }})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  let i = id.y * 65535u * {{ threads }}u + id.x;
  if (i < params.count) {
    y[i] = x[i] * {{ T }}(params.factor);
  }
}
"""


def variant(name, priority, when, element, count):
    step = {
        "name": f"Scale.{name.title()}",
        "shader": "scale.wgsl.jinja",
        "derive": {"element": element, "count": count},
        "bindings": ["x", "y", "params"],
        "dispatch": {"threads": "count", "workgroupSize": "threads"},
    }
    return {"id": name, "priority": priority, "when": when, "passes": [step]}


MANIFEST = {
    "domain": "example",
    "name": "Scale",
    "inputs": {"x": {"onnx": "Input", "dtype": "T"}},
    "outputs": {"y": {"onnx": "Output", "dtype": "T", "shape": "shapes.x"}},
    "attributes": {"scaleFactor": {"type": "float", "default": 2}},
    "typeConstraints": {"T": ["float32", "float16"]},
    "tunables": {"THREADS": {"default": 64}},
    "when": ["f16Ok(dtypes.T)"],
    "derive": {"size": "numel(shapes.x)", "threads": "tunables.THREADS"},
    "bindings": {
        "x": {"elementType": "$element"},
        "y": {"elementType": "$element"},
        "params": {
            "struct": [
                {"name": "count", "type": "u32", "value": "count"},
                {"name": "factor", "type": "f32", "value": "attrs.scaleFactor"},
            ]
        },
    },
    "variants": [
        variant(
            "vec4", 20, ["size % 4 == 0", "size >= 1000"], "'vec4<' ~ dtypes.T ~ '>'", "size / 4"
        ),
        variant("scalar", 10, ["size >= 0"], "dtypes.T", "size"),
    ],
}


class Scale:
    """Edit `manifest`, `shader` and `files`, and then `write`."""

    def __init__(self, root):
        self.root = root
        self.manifest = copy.deepcopy(MANIFEST)
        self.vec4, self.scalar = self.manifest["variants"]
        self.shader = SHADER
        self.files = {}

    def write(self, name="op"):
        folder = self.root / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "scale.wgsl.jinja").write_text(self.shader)
        for file, content in {"manifest.json": self.manifest, **self.files}.items():
            (folder / file).write_text(json.dumps(content))
        return folder


@pytest.fixture
def scale(tmp_path):
    return Scale(tmp_path)


@pytest.fixture
def opgen(capsys):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
