"""Small ops that between them use every feature of the format. Each is (manifest, template)."""

from support.tiny_ops import manifest, step, variant, write_op
from wgpu_opgen.runtime.language.dtypes import DTYPES


def each_element(body, prelude=""):
    """A template with a workgroup for each index `i`."""
    return (
        f"{prelude}{{{{ env.wgsl.resourceDeclarations }}}}\n@compute @workgroup_size(1)\n"
        "fn main(@builtin(workgroup_id) id: vec3<u32>) {\n"
        f"  let i = id.x + id.y * 65535u;\n  {body}\n}}\n"
    )


def params(**fields):
    struct = [{"name": name, "type": "f32", "value": value} for name, value in fields.items()]
    return {"name": "params", "struct": struct}


def marked(name, mark, **keys):
    return variant(name, derive={"mark": mark}, **keys)


_MARK = each_element("y[i] = x[i] + {{ mark }};")
_COUNT = {"name": "count", "type": "u32", "value": "numel(shapes.x)"}
_SCALARS = [
    {"name": "shift", "type": "i32"},
    {"name": "scale", "type": "f32", "default": 2},
    {"name": "flag", "type": "u32"},
    {"name": "_pad0", "type": "u32", "value": 0},
    {"name": "_pad2", "type": "u32", "value": 0},
]

FEATURE_OPS = {
    "Args": (
        manifest(
            args={
                "shift": {"kind": "i32"},
                "scale": {"kind": "f32", "required": False},
                "flag": {"kind": "bool"},
                "mode": {"kind": "string", "oneOf": ["plus", "minus"]},
            },
            bindings={"scalars": {"name": "p", "structName": "Scalars", "struct": _SCALARS}},
            variants=[variant(passes=[step(bindings=["x", "y", "scalars"])])],
        ),
        each_element(
            "y[i] = x[i] * p.scale {{ '+' if args.mode == 'plus' else '-' }}"
            " f32(p.shift + i32(p.flag));"
        ),
    ),
    "Selection": (
        manifest(
            requires={"limits": {"maxBindGroups": 1}},
            tunables={"MARK": {"default": 4}},
            variants=[
                marked("absent", 9, priority=9, requires={"features": ["subgroup-size-control"]}),
                marked("wide", 9, priority=8, requires={"subgroupMinSize": 256}),
                marked("failing", 9, priority=7, when=["dim(shapes.x, 0) + shapes.x[7] > 0"]),
                marked(
                    "subgroups",
                    1,
                    priority=6,
                    when=["ranks.x == 3"],
                    requires={"features": ["subgroups"]},
                ),
                marked("demoted", 2, priority=5, demoteWhen=["numel(shapes.x) < 3"]),
                marked(
                    "tuned",
                    "tunables.MARK * tunables.ONLY_HERE",
                    when=["numel(shapes.x) == 2"],
                    supersededBy=["demoted"],
                    tunables={"MARK": {"default": 3}, "ONLY_HERE": {"default": 1}},
                ),
            ],
        ),
        _MARK,
    ),
    "Budget": (
        manifest(
            variants=[
                variant(
                    "nine_buffers",
                    derive={"mark": 1},
                    passes=[
                        step(
                            bindings=["x", "y", *({"name": f"x{i}", "arg": "x"} for i in range(7))]
                        )
                    ],
                ),
                marked("two_buffers", 2),
            ]
        ),
        _MARK,
    ),
    "Families": (
        manifest(
            variants=[
                {
                    "cases": [
                        {"rank": 1, "extra": ["true", "1 < 2"], "order": None},
                        {"rank": 2, "extra": [], "order": 5},
                    ],
                    "variants": [
                        marked(
                            "rank{rank}",
                            "{rank}",
                            when=["ranks.x == {rank}", "{extra}"],
                            priority="{order}",
                        )
                    ],
                },
                {
                    "axes": {
                        "rank": [{"$key": "three", "r": 3}, {"$key": "four", "r": 4}],
                        "size": [{"$key": "one", "n": 1}, {"$key": "two", "n": 2}],
                    },
                    "exclude": [{"rank": "four", "size": "two"}],
                    "cases": [{"rank": "four", "size": "one", "n": 3}],
                    "variants": [
                        marked(
                            "r{r}n{n}", "{r}{n}", when=["ranks.x == {r}", "numel(shapes.x) == {n}"]
                        )
                    ],
                },
            ]
        ),
        _MARK,
    ),
    "Repeat": (
        manifest(
            attributes={"times": {"type": "int", "default": 3}},
            variants=[
                variant(
                    intermediates=[
                        {"id": "sum", "dtype": "float32", "shape": "shapes.x", "zeroInit": True}
                    ],
                    passes=[
                        {
                            "repeat": {"count": "attrs.times", "index": "outer"},
                            "passes": [
                                {
                                    "repeat": {"count": "repeat.outer + 1", "index": "inner"},
                                    "passes": [
                                        step(
                                            id="add",
                                            derive={"adds": True},
                                            bindings=[
                                                "x",
                                                "sum",
                                                params(weight="repeat.outer_count + repeat.index"),
                                            ],
                                            submitAfter=True,
                                        )
                                    ],
                                }
                            ],
                        },
                        step(bindings=["sum", "y"]),
                    ],
                )
            ],
        ),
        each_element(
            "{% if adds %}sum[i] += x[i] * params.weight;{% else %}y[i] = sum[i];{% endif %}"
        ),
    ),
    "InPlace": (
        manifest(
            outputs={"x": {"dtype": "T"}},
            variants=[variant(passes=[step(bindings=["x"])])],
        ),
        each_element("x[i] += 1;"),
    ),
    "Alias": (
        manifest(
            variants=[
                variant(
                    derive={"mark": 1}, passes=[step(viewAlias=[{"input": "x", "output": "y"}])]
                )
            ]
        ),
        _MARK,
    ),
    "Given": (
        manifest(
            outputs={"y": {"dtype": "U"}},
            typeConstraints={"T": ["float32"], "U": ["int32", "uint8"]},
            variants=[variant(passes=[step(dispatch={"workgroups": "numel(shapes.y)"})])],
        ),
        each_element("if (i < {{ numel(shapes.y) }}u) { y[i] = {{ U }}(x[0]) + {{ U }}(i); }"),
    ),
    "Convert": (
        manifest(
            domain="ai.onnx",
            outputs={"y": {"dtype": "U", "shape": ["numel(shapes.x)"]}},
            attributes={"to": {}},
            attributeConstraints={"to": {"required": True}},
            typeConstraints={"T": ["float32"], "U": ["float16", "int8"]},
            variants=[
                variant(
                    passes=[
                        step(
                            bindings=["x", "y", {"name": "params", "struct": [_COUNT]}],
                            dispatch={"threads": "numel(shapes.x)", "workgroupSize": 1},
                        )
                    ]
                )
            ],
        ),
        each_element("if (i < params.count) { y[i] = {{ U }}(x[i]); }"),
    ),
    "Copy": (manifest(typeConstraints={"T": list(DTYPES)}), each_element("y[i] = x[i];")),
    "Narrow": (
        manifest(
            inputs={
                "x": {"dtype": "int64", "storage": "uint32", "narrowing": "checked"},
                "clamped": {"dtype": "int64", "storage": "int32", "narrowing": "saturating"},
                "bytes": {"dtype": "uint8", "layout": "packed", "range": [0, "200 + ranks.x"]},
            },
            outputs={"y": {"dtype": "int64", "storage": "int32", "shape": "shapes.x"}},
            variants=[variant(passes=[step(bindings=["x", "clamped", "bytes", "y"])])],
        ),
        each_element("y[i] = clamped[i] - i32(x[i] + unpack4xU8(bytes[i / 4u])[i % 4u]);"),
    ),
    "Optional": (
        manifest(
            inputs={"bias": {"dtype": "T", "optional": True}, "x": {"dtype": "T"}},
            outputs={
                "y": {"dtype": "T", "shape": "shapes.x"},
                "z": {"dtype": "T", "shape": "shapes.x"},
                "doubled": {"dtype": "T", "shape": "shapes.bias", "optional": True},
            },
            include=[
                {
                    "file": "shared.json",
                    "with": {"more": [{"arg": "bias", "when": ["present.bias"]}]},
                }
            ],
            variants=[variant(when=["false"])],
        ),
        each_element(
            "{% if source.doubles %}doubled[i] = 2 * bias[i];{% else %}"
            "y[i] = x[i]{{ ' + bias[i]' if present.bias }}; z[i] = subgroupMax(-x[i]);{% endif %}",
            prelude="enable subgroups;\n",
        ),
    ),
}
_SHARED = {
    "variants": [
        variant(
            "shared",
            passes=[
                step(bindings=["{more}", "x", "y", "z"]),
                step(
                    id="double",
                    when=["present.doubled"],
                    derive={"doubles": True},
                    bindings=["bias", "doubled"],
                ),
            ],
        )
    ]
}


def write_feature_op(folder, name):
    source, template = FEATURE_OPS[name]
    return write_op(folder, source | {"name": name}, template, {"shared.json": _SHARED})
