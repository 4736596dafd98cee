"""Ops that use the kinds of port in docs/ports.md, through a strategy and a family."""

import json

from support.feature_ops import each_element, params
from support.tiny_ops import manifest, step, variant, write_op

PACKED = ["int8", "uint8", "int4", "uint4"]
INTEGERS = ["int32", "uint32", "int16", "int64", *PACKED]

_LANES = "{% set bits = dtypeBits(logicalDtypes.T) %}{% set lanes = 32 // bits %}\n"


def _in_batches(port, other, shader):
    """A variant's keys: as many of a variadic port's tensors as fit are bound beside `other`."""
    sizes = f"sizesAt(shapes.{port}, 0)"
    inner = f"inner(shapes.{other}, 0)"
    one_batch = step(
        name="Batch",
        shader=shader,
        derive={
            "first": "repeat.index * batch",
            "sizes": f"{sizes}[first:first + batch]",
            "offset": f"{sizes}[:first] | sum",
            "stride": inner,
        },
        bindings=[{"name": "item", "arg": port, "items": ["first", "first + batch"]}, other],
        dispatch={"workgroups": f"numel(shapes.{other})"},
    )
    repeat = {"count": f"ceilDiv(shapes.{port} | length, batch)", "index": "group"}
    return {
        "derive": {"batch": "device.limits.maxStorageBuffersPerShaderStage - 1"},
        "passes": [{"repeat": repeat, "passes": [one_batch]}],
    }


def _batch_template(statement):
    return each_element(
        "var start = {{ offset * stride }}u;\n"
        "{% for k in range(sizes | length) %}\n"
        f"if (i >= start && i - start < {{{{ sizes[k] * stride }}}}u) {{ {statement} }}\n"
        "start += {{ sizes[k] * stride }}u;\n"
        "{% endfor %}\n"
    )


OPS = {
    "Dequantize": (
        manifest(
            inputs={"x": {"dtype": "T", "layout": "packed"}},
            outputs={"y": {"dtype": "float32", "shape": "shapes.x"}},
            typeConstraints={"T": [*PACKED, "int32"]},
        ),
        each_element(
            "let word = x[i / {{ lanes }}];"
            " y[i] = f32(extractBits(word, i % {{ lanes }} * {{ bits }}, {{ bits }}));",
            _LANES,
        ),
    ),
    "Widened": (
        manifest(
            inputs={"x": {"dtype": "T"}, "total": {"dtype": "T"}},
            outputs={"y": {"dtype": "T", "shape": "shapes.x"}, "total": {"dtype": "T"}},
            typeConstraints={"T": PACKED},
            variants=[variant(passes=[step(bindings=["x", "total", "y"])])],
        ),
        each_element("y[i] = x[i] / 2; total[i] += x[i];"),
    ),
    "Take": (
        manifest(
            inputs={
                "x": {"dtype": "float32"},
                "at": {"dtype": "T", "range": ["-numel(shapes.x)", "numel(shapes.x)"]},
            },
            outputs={"y": {"dtype": "float32", "shape": "shapes.at"}},
            typeConstraints={"T": INTEGERS},
            variants=[
                variant(passes=[step(bindings=["x", "at", "y"], dispatch={"x": "numel(shapes.y)"})])
            ],
        ),
        each_element(
            "let n = i32(arrayLength(&x));"
            " y[i] = x[(i32(at[i]{{ '.x' if logicalDtypes.T == 'int64' else '' }}) + n) % n];"
        ),
    ),
    "Range": (
        manifest(
            inputs={
                "start": {"dtype": "T", "host": True, "rank": 0},
                "limit": {"dtype": "T", "host": True, "rank": 0},
            },
            outputs={"y": {"dtype": "float32", "shape": ["count"]}},
            typeConstraints={"T": ["int32", "int64", "float32"]},
            derive={"count": "min(4, max(0, ceil(hostValues.limit[0] - hostValues.start[0])))"},
            variants=[
                variant(
                    passes=[
                        step(
                            bindings=["y", params(start="hostValues.start[0]")],
                            dispatch={"x": "count"},
                        )
                    ]
                )
            ],
        ),
        each_element("y[i] = params.start + f32(i);"),
    ),
    "Split": (
        manifest(
            inputs={"x": {"dtype": "T"}, "sizes": {"dtype": "int64", "host": True}},
            outputs={
                "parts": {
                    "dtype": "T",
                    "variadic": True,
                    "shape": "splitShapes(shapes.x, 0, hostValues.sizes)",
                }
            },
            typeConstraints={"T": ["float32", "int8"]},
            variants=[variant(**_in_batches("parts", "x", "main.wgsl.jinja"))],
        ),
        _batch_template("item{{ k }}[i - start] = x[i];"),
    ),
    "Extras": (
        manifest(
            inputs={
                "x": {"dtype": "int32"},
                "terms": {"dtype": "int32", "variadic": True, "optional": True, "range": [0, 10]},
                "signs": {"dtype": "bool", "host": True, "optional": True},
            },
            outputs={
                "y": {"dtype": "int32", "shape": "concatShape"},
                "copies": {
                    "dtype": "int32",
                    "variadic": True,
                    "optional": True,
                    "shape": "fill(shapes.x, 2)",
                },
            },
            typeConstraints={},
            # A published manifest may have a derive with the name of one of our helpers.
            derive={"concatShape": "broadcastShapes(shapes.terms) if present.terms else shapes.x"},
            variants=[
                variant(
                    passes=[
                        step(
                            derive={"sign": "-1 if present.signs and hostValues.signs[0] else 1"},
                            bindings=[
                                "x",
                                "y",
                                {"arg": "terms", "items": [1, 2], "when": ["present.terms"]},
                                {"arg": "copies", "items": [0, 1]},
                                {"name": "last", "arg": "copies", "items": [1, 2]},
                            ],
                        )
                    ]
                )
            ],
        ),
        each_element(
            "y[i] = {{ sign }} * x[i]{{ ' + terms0[i]' if present.terms else '' }};"
            "{{ ' copies0[i] = x[i]; last0[i] = 2 * x[i];' if present.copies else '' }}"
        ),
    ),
    "Narrow": (
        manifest(
            inputs={"x": {"dtype": "int64", "storage": "int32", "narrowing": "checked"}},
            outputs={"y": {"dtype": "int32", "shape": "shapes.x"}},
            typeConstraints={},
        ),
        each_element("y[i] = x[i];"),
    ),
}

_PACKED_PORT = {"dtype": "T", "layout": "packed"}
STRATEGIES = {
    "joined": {
        "inputs": {"pieces": {"dtype": "T", "variadic": True}},
        "outputs": {"y": {"dtype": "T"}},
        "typeConstraints": {"T": ["float32", "int32", "uint8"]},
        "variants": [
            variant(name, when=when, **_in_batches("pieces", "y", "joined.wgsl.jinja"))
            for name, when in (("two", ["shapes.pieces | length == 2"]), ("any", [True]))
        ],
    },
    "repeated": {
        "inputs": {"x": {"dtype": "float32"}, "sizes": {"dtype": "int64", "host": True}},
        "outputs": {"y": {"dtype": "float32"}},
        "when": ["numel(hostValues.sizes) % numel(shapes.x) == 0"],
        "variants": [
            variant(
                name,
                when=when,
                passes=[
                    step(
                        name="Repeat",
                        shader="repeated.wgsl.jinja",
                        dispatch={"workgroups": "numel(shapes.y)"},
                    )
                ],
            )
            for name, when in (("pairs", ["dim(hostValues.sizes, -1) == 2"]), ("any", [True]))
        ],
    },
    "words": {
        "inputs": {"x": _PACKED_PORT},
        "outputs": {"y": _PACKED_PORT},
        "typeConstraints": {"T": PACKED},
        "variants": [
            variant(
                passes=[
                    step(
                        name="Words",
                        shader="words.wgsl.jinja",
                        dispatch={"x": "ceilDiv(numel(shapes.x) * dtypeBits(logicalDtypes.T), 32)"},
                    )
                ]
            )
        ],
    },
}
TEMPLATES = {
    "joined.wgsl.jinja": _batch_template("y[i] = item{{ k }}[i - start];"),
    "repeated.wgsl.jinja": each_element("y[i] = x[i % arrayLength(&x)];"),
    "words.wgsl.jinja": each_element("y[i] = x[i];"),
}
FAMILIES = {
    "joins": {
        "inputs": {"inputs": {"dtype": "T", "variadic": True}},
        "outputs": {"y": {"dtype": "T", "shape": "concatShape(shapes.inputs, 0)"}},
        "use": ["joined"],
        "portAliases": {"pieces": "inputs"},
        "ops": [{"name": "Concat"}],
    },
    "shaped": {
        "inputs": {
            "x": {"dtype": "float32"},
            "shape": {"dtype": "int64", "host": True, "range": [0, 1000]},
        },
        "outputs": {"y": {"dtype": "float32", "shape": "hostValues.shape"}},
        "use": ["repeated"],
        "portAliases": {"sizes": "shape"},
        "ops": [{"name": "Repeat"}],
    },
    "copies": {
        "inputs": {"x": _PACKED_PORT},
        "outputs": {"y": _PACKED_PORT | {"shape": "shapes.x"}},
        "use": ["words"],
        "ops": [{"name": "CopyWords"}],
    },
}


def write(folder):
    for name, (content, template) in OPS.items():
        write_op(folder / f"test.{name}", content | {"name": name}, template)
    files = {f"strategies/{name}.json": json.dumps(value) for name, value in STRATEGIES.items()}
    files |= {f"shaders/{name}": text for name, text in TEMPLATES.items()}
    for name, family in FAMILIES.items():
        files[f"{name}.family.json"] = json.dumps({"domain": "test"} | family)
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder
