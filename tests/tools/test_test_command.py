"""`wgpu-opgen test`."""


def tensor(values=None, **more):
    recipe = {"data": {"kind": "values", "values": values}} if values else {}
    return {"dtype": "float32", "shape": [2], **recipe, **more}


def case(name, expected=None, **more):
    return {
        "name": name,
        "inputs": {"x": tensor([1, 2])},
        "outputs": {"y": tensor(expected)},
    } | more


def test_a_case_without_expected_values_has_only_run(scale, opgen):
    approximate = {"x": tensor(data={"kind": "fillFloat32", "sinStep": 1, "cosStep": 1})}
    scale.files["test.json"] = {
        "fixtureArrays": {"tripled": [3, 6]},
        "cases": [
            case("doubles", [2, 4], variant="scalar"),
            case("triples", {"$ref": "#/fixtureArrays/tripled"}, attrs={"scaleFactor": 3}),
            case("near enough", [2.05, 4], tolerance=0.1),
            case("unchecked"),
            case("input of an unpublished formula", [5, 5], inputs=approximate),
            case("not for a GPU", [0, 0], skipGpu={"reason": "needs float64"}),
            case("unknown data", inputs={"x": tensor(data={"kind": "primes"})}),
        ],
    }
    result = opgen("test", scale.write())
    assert result.status == 0
    lines = result.out.splitlines()
    assert lines[:2] == [
        "example.Scale: 3 passed, 2 ran, 2 skipped",
        "  skipped not for a GPU: needs float64",
    ]
    assert lines[2].startswith("  skipped unknown data: unknown kind of data 'primes'")
    assert lines[3] == "  no case reached: vec4"


def test_each_kind_of_failure_is_explained(scale, opgen):
    scale.files["test.json"] = {
        "cases": [
            case("value", [2, 4.01]),
            case("shape", outputs={"y": tensor(shape=[1, 2])}),
            case("variant", [2, 4], variant="vec4"),
            case("dtype", inputs={"x": tensor([1, 2], dtype="int32")}),
        ]
    }
    result = opgen("test", scale.write())
    assert result.status == 1
    assert result.out.splitlines()[:5] == [
        "example.Scale: 4 failed",
        "  failed value: output is wrong in 1 of 2 values: at [1] it is 4.0, not 4.01",
        "  failed shape: output is float32[2], not float32[1, 2]",
        "  failed variant: selected the variant scalar, not vec4",
        "  failed dtype: input must be float32 or float16, got int32",
    ]


def test_an_element_that_is_not_written_cannot_pass_as_zero(scale, opgen):
    scale.shader = scale.shader.replace("i < params.count", "i + 1u < params.count")
    scale.files["test.json"] = {"cases": [case("zeros", [0, 0], attrs={"scaleFactor": 0})]}
    assert "at [1] it is nan" in opgen("test", scale.write()).out


def test_a_shader_that_does_not_compile_fails_its_case(scale, opgen):
    scale.shader += "nonsense"
    scale.files["test.json"] = {"cases": [case("doubles", [2, 4])]}
    result = opgen("test", scale.write())
    assert (result.status, result.out.splitlines()[0]) == (1, "example.Scale: 1 failed")


def test_an_output_whose_shape_the_caller_gives(scale, opgen):
    del scale.manifest["outputs"]["y"]["shape"]
    scale.files["test.json"] = {"cases": [case("doubles", [2, 4])]}
    assert opgen("test", scale.write(), "--minimal").out.startswith("example.Scale: 1 passed")


def test_settings_take_numbers_written_as_strings_unless_they_take_text(scale, opgen):
    scale.manifest["attributes"] |= {
        "bounds": {"type": "floats"},
        "untyped": {"default": 0},
        "seed": {"type": "int"},
        "label": {"type": "string"},
    }
    scale.manifest["args"] = {"most": {"kind": "f32"}}
    scale.manifest["when"] += [
        "attrs.bounds[0] < -1000 and attrs.untyped > 1000 and args.most > 1000",
        "attrs.seed > 1000 and attrs.label == 'Infinity'",
    ]
    attrs = {
        "scaleFactor": "-Infinity",
        "bounds": ["-Infinity", 0],
        "untyped": "Infinity",
        "seed": "9007199254740993",
        "label": "Infinity",
    }
    infinite = case("infinite", ["-Infinity"] * 2, attrs=attrs, args={"most": "Infinity"})
    scale.files["test.json"] = {"cases": [infinite]}
    assert opgen("test", scale.write()).out.startswith("example.Scale: 1 passed")


def test_running_nothing_is_no_success(scale, opgen):
    result = opgen("test", scale.write())
    assert result.status == 1
    assert "no case reached: vec4, scalar" in result.out


def test_a_broken_file_gets_a_located_error(scale, opgen):
    scale.files["test.json"] = {
        "cases": [case("short", [2]), case("typo", inputs={"X": tensor([1, 2])})]
    }
    result = opgen("test", scale.write())
    assert (result.status, result.out) == (1, "")
    assert "test.json: cases[short].outputs.y: cannot make the data" in result.err
    assert "cases[typo]: unknown input 'X'; did you mean 'x'?" in result.err


def test_an_unknown_adapter_is_named(scale, opgen):
    result = opgen("test", scale.write(), "--adapter", "no such card")
    assert result.status == 1
    assert "no such card" in result.err
