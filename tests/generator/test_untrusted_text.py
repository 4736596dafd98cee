"""Whatever a manifest holds, the result is a valid package or an error with a place."""

import ast
import copy
import json
import random
import tomllib

import pytest

from support.feature_ops import FEATURE_OPS, write_feature_op
from support.tiny_ops import generated, manifest, step, variant, write_op
from support.type_checks import assert_well_typed
from wgpu_opgen.compiler import compile_package
from wgpu_opgen.problems import SourceError

BREAKOUTS = [
    '"""\nescaped()\n"""',
    "'); escaped(); ('",
    '"); escaped(); ("',
    "\\",
    '\\"""; escaped() #',
    "a\rescaped()\x0cb\u2028escaped()",
    "{escaped()}",
    '\x00\x1b[2J\u202e"',
    "\\N{BULLET} \\x",
]


@pytest.mark.parametrize("text", BREAKOUTS)
def test_text_stays_text(text, tmp_path, build_package):
    quoted = json.dumps(text)
    values = {text: f"{quoted} ~ ranks.x", "described": {"value": quoted, "description": text}}
    bindings = [{"name": "x", "arg": text}, "y", {"name": "s", "scratch": f"{text}s"}]
    only = variant(
        text,
        description=text,
        when=[f"attrs[{quoted}] == {quoted}"],
        intermediates=[{"id": f"{text}s", "dtype": "float32", "shape": 1}],
        passes=[step(id=text, name=text, bindings=bindings, dispatch={"x": 1})],
    )
    source = manifest(
        description=text,
        inputs={text: {"dtype": "T", "onnx": text, "description": text}, "x": {"dtype": "T"}},
        attributes={text: {"default": text, "description": text}},
        tunables={text: {"default": text, "description": text}},
        derive=values,
        variants=[only],
    )
    body = text.replace("\r", "")
    template = f"{{% raw %}}{body}{{% endraw %}}{{{{ derive[{quoted}] }}}}{{{{ described }}}}"
    files = generated(tmp_path, source, template)
    for name in ("tiny/test/tiny.py", "tiny/test/tiny_shaders.py"):
        calls = (
            node.func for node in ast.walk(ast.parse(files[name])) if isinstance(node, ast.Call)
        )
        assert "escaped" not in {getattr(function, "id", None) for function in calls}
        assert files[name].replace("\n", "").isprintable()
    assert tomllib.loads(files["pyproject.toml"])["project"]["dependencies"] == ["wgpu~=0.33.0"]

    package = build_package(tmp_path)
    spec = package.TensorSpec((3,))
    plan = package.Tiny().plan(spec, spec, device=package.DeviceInfo())
    assert (plan.variant, plan.passes[0].name) == (text, text)
    assert plan.passes[0].wgsl == f"{body}{text}1{text}"


def test_names_that_python_or_the_runtime_already_use(tmp_path, build_package):
    names = ["self", "c", "class", "None", "int", "out", "device", "select", "2d", "dim", "tunable"]
    names += ["variant", "super", "derived", "count", "é", "__class__", "Plan", "passes", "read"]
    fields = [{"name": name, "type": "u32", "value": 1} for name in ("lambda", "fields", "name")]
    derives = [name for name in names if name not in ("None", "device", "dim")]
    reads = " + ".join(f"derive[{name!r}]" for name in derives)
    main = step(bindings=["y", {"name": "params", "struct": fields}], dispatch={"x": reads})
    for op_name in ("Plan", "Tensor", "Call", "Main", "lower"):
        source = manifest(
            op_name,
            domain="load",
            inputs={name: {"dtype": "T"} for name in names},
            outputs={"y": {"dtype": "T", "shape": "[1]"}, "index": {"shape": "[1]"}},
            attributes={name: {"default": 1} for name in names},
            args={name: {"kind": "u32", "required": False} for name in names},
            tunables={name: {"default": 1} for name in (*names, "T")},
            derive={name: f"attrs[{name!r}] + dim(shapes.c, 0)" for name in derives},
            variants=[
                variant(
                    name,
                    derive={n: f"derive[{n!r}] * {i}" for i, n in enumerate(derives)},
                    passes=[main],
                )
                for name in names
            ],
        )
        write_op(tmp_path / op_name, source)
    package = build_package(tmp_path)
    for op_id in package.OPS:
        plan = package.load(op_id)().plan(
            *[package.TensorSpec((1,))] * len(names), device=package.DeviceInfo()
        )
        assert plan.passes[0].dispatch == (2 * sum(range(len(derives))), 1, 1)
    assert package.Tensor.__module__.endswith(".tensor")
    assert_well_typed(package)


JUNK = [None, True, 0, -1, 1.5, 10**30, "", "x", "T", "$T", "1 +", "{k}", "ranks.x", "shapes.y"]
JUNK += ["none", "'a'", "device", "attrs", "float16", [], [1], ["x"], [[]], {}, {"a": 1}, [{}]]


def places(value):
    """Every container with each of its keys."""
    for key in list(value if isinstance(value, dict) else range(len(value))):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def mutate(document, rng):
    everywhere = list(places(document))
    owner, key = rng.choice(everywhere)
    donor, donor_key = rng.choice(everywhere)
    action = rng.randrange(5)
    if action == 0:
        del owner[key]
    elif action == 1 and isinstance(owner, dict):
        owner[str(donor_key)] = owner.pop(key)
    elif action == 2:
        owner[key] = copy.deepcopy(donor[donor_key])
    elif action == 3 and isinstance(owner[key], str):
        cut = rng.randrange(len(owner[key]) + 1)
        owner[key] = owner[key][:cut] + rng.choice(["", "(", ".x", " | length", "[0]", " or 1"])
    else:
        owner[key] = copy.deepcopy(rng.choice(JUNK))


@pytest.mark.parametrize("name", FEATURE_OPS)
def test_mutated_manifests(name, tmp_path, build_package):
    rng = random.Random(name)
    original = json.loads(write_feature_op(tmp_path / "original", name).read_text())
    valid = []
    for index in range(40):
        document = copy.deepcopy(original)
        mutate(document, rng)
        document["name"] = f"Mutant{index}"
        path = write_feature_op(tmp_path / str(index), name)
        path.write_text(json.dumps(document))
        try:
            files = compile_package([path], tmp_path, "tiny")
        except SourceError as error:
            assert error.problems
            assert all(problem.place.file.parent == path.parent for problem in error.problems)
            continue
        for file, text in files.items():
            if f"mutant{index}" in file:
                compile(text, file, "exec")
        valid.append(path)
    assert 0 < len(valid) < 40
    package = build_package(*valid[:4])
    for op_id in package.OPS:
        assert package.load(op_id).definition.name == op_id
