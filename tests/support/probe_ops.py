"""Tiny ops that each show one thing that the runtime does."""

import json

SHADER = """{{ env.wgsl.resourceDeclarations }}
@compute @workgroup_size({{ tunables.LANES }})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  let i = id.x;
  if i < params.count { BODY }
}
"""
DTYPES = ["float32", "float16", "int32", "int16", "int8", "uint32", "uint8", "bool", "int64"]


def step(name, body, bindings, count="numel(shapes.x)", fields=(), **more):
    params = {
        "name": "params",
        "struct": [{"name": "count", "type": "u32", "value": count}, *fields],
    }
    return {
        "name": name,
        "shader": body,
        "bindings": [*bindings, params],
        "dispatch": {"x": f"ceilDiv({count}, tunables.LANES)"},
        **more,
    }


def only(*passes, **more):
    return [{"id": "only", "passes": list(passes), **more}]


def like_x(dtype, **more):
    return {"dtype": dtype, "shape": "shapes.x", **more}


def narrowing(storage, how):
    return {
        "inputs": {"x": {"dtype": "int64", "storage": storage, "narrowing": how}},
        "outputs": {"y": like_x("int64", storage=storage)},
        "variants": only(step("main", "y[i] = x[i];", ["x", "y"])),
    }


MANIFESTS = {
    "Add": {
        "typeConstraints": {"T": ["float32", "float16"]},
        "attributes": {"scale": {"type": "float", "default": 1}},
        "args": {"shift": {"kind": "f32", "required": False}},
        "inputs": {"x": {"dtype": "T"}, "other": {"dtype": "T"}},
        "outputs": {"y": like_x("T"), "difference": like_x("T", optional=True)},
        "when": ["f16Ok(dtypes.T)", "sameShape(shapes.x, shapes.other)"],
        "variants": only(
            step(
                "sum",
                "y[i] = x[i] + {{ T }}(params.scale) * other[i] + {{ T }}(params.shift);",
                ["x", "other", "y"],
                fields=[
                    {"name": "scale", "type": "f32", "value": "attrs.scale"},
                    {"name": "shift", "type": "f32", "default": 0},
                ],
            ),
            step(
                "difference",
                "difference[i] = x[i] - other[i];",
                ["x", "other", "difference"],
                when=["present.difference"],
            ),
        ),
    },
    "Reverse": {
        "inputs": {"x": {"dtype": "float32"}},
        "outputs": {"y": like_x("float32")},
        "variants": only(
            step("reverse", "held[i] = x[params.count - 1 - i];", ["x", "held"]),
            step("store", "y[i] = held[i];", ["held", "y"]),
            intermediates=[{"id": "held", "dtype": "float32", "shape": ["numel(shapes.x)"]}],
        ),
    },
    "Identity": {
        "typeConstraints": {"T": DTYPES},
        "inputs": {"x": {"dtype": "T"}},
        "outputs": {"y": like_x("T")},
        "variants": only(
            step("copy", "y[i] = x[i];", ["x", "y"], viewAlias=[{"input": "x", "output": "y"}])
        ),
    },
    "ToFloat": {
        "typeConstraints": {"T": DTYPES[2:-1]},
        "inputs": {"x": {"dtype": "T"}},
        "outputs": {"y": like_x("float32")},
        "variants": only(step("main", "y[i] = f32(x[i]);", ["x", "y"])),
    },
    "Accumulate": {
        "inputs": {"total": {"dtype": "float32"}, "x": {"dtype": "float32"}},
        "outputs": {"total": {"dtype": "float32", "shape": "shapes.total"}},
        "variants": only(step("main", "total[i] += x[i];", ["total", "x"])),
    },
    "Histogram": {
        "attributes": {"bins": {"type": "int", "default": 4}},
        "inputs": {"x": {"dtype": "int32", "range": [0, "attrs.bins"]}},
        "outputs": {"y": {"dtype": "uint32", "shape": ["attrs.bins"]}},
        "variants": only(
            step(
                "count",
                "atomicAdd(&counts[x[i]], 1u);",
                ["x", {"name": "counts", "elementType": "atomic<u32>"}],
                submitAfter=True,
            ),
            step("store", "y[i] = counts[i];", ["counts", "y"], count="attrs.bins"),
            intermediates=[
                {"id": "counts", "dtype": "uint32", "shape": ["attrs.bins"], "zeroInit": True}
            ],
        ),
    },
    "Head": {
        "args": {"length": {"kind": "u32"}},
        "inputs": {"x": {"dtype": "float32"}},
        "outputs": {"y": {"dtype": "float32", "shape": ["args.length"]}},
        "variants": only(step("main", "y[i] = x[i];", ["x", "y"], count="args.length")),
    },
    "Length": {
        "inputs": {"x": {"dtype": "float32"}},
        "outputs": {"y": {"dtype": "uint32", "shape": [1]}},
        "variants": only(
            step(
                "main",
                "y[i] = arrayLength(&x);",
                [{"name": "x", "elementType": "vec4<f32>"}, "y"],
                count="numel(shapes.y)",
            )
        ),
    },
    "Unpack": {
        "inputs": {"x": {"dtype": "uint8", "layout": "packed"}},
        "outputs": {"y": like_x("uint32")},
        "variants": only(step("main", "y[i] = (x[i / 4] >> (i % 4 * 8)) & 255;", ["x", "y"])),
    },
    "CheckedInt": narrowing("int32", "checked"),
    "CheckedUint": narrowing("uint32", "checked"),
    "SaturatedInt": narrowing("int32", "saturating"),
    "SaturatedUint": narrowing("uint32", "saturating"),
    "Faulty": {
        "inputs": {"x": {"dtype": "float32"}},
        "outputs": {"y": like_x("float32")},
        "variants": [
            {"id": "forgetful", "passes": [step("main", "if i > 0 { y[i] = x[i]; }", ["x", "y"])]},
            {"id": "misspelt", "passes": [step("main", "y[i] = z[i];", ["x", "y"])]},
        ],
    },
}


def write(folder):
    """Writes each op's manifest, and beside it a template around the body of each pass."""
    for name, manifest in json.loads(json.dumps(MANIFESTS)).items():
        (folder / name).mkdir()
        passes = [each for variant in manifest["variants"] for each in variant["passes"]]
        for index, each in enumerate(passes):
            body, each["shader"] = each["shader"], f"pass{index}.wgsl.jinja"
            (folder / name / each["shader"]).write_text(SHADER.replace("BODY", body))
        manifest |= {"domain": "probe", "name": name, "tunables": {"LANES": {"default": 64}}}
        (folder / name / "manifest.json").write_text(json.dumps(manifest))
    return folder
