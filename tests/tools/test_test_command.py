"""`wgpu-opgen test`."""

import json
import math

import pytest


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
    assert lines[2].startswith("  skipped unknown data: inputs.x: unknown kind of data 'primes'")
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


def test_a_case_that_cannot_be_used_is_skipped_by_name(scale, opgen):
    scale.files["test.json"] = {
        "cases": [
            case("short", [2]),
            case("typo", inputs={"X": tensor([1, 2])}),
            case("double", inputs={"x": tensor([1, 2], dtype="float64")}),
            case(
                "text", inputs={"x": tensor(["a", "b"], dtype="string")}, skipGpu={"reason": "no"}
            ),
            case("huge", inputs={"x": tensor(shape=[2**40])}),
            "no case",
            case("doubles", [2, 4]),
        ]
    }
    result = opgen("test", scale.write())
    assert result.status == 0
    starts = [
        "example.Scale: 1 passed, 6 skipped",
        "  skipped short: outputs.y: cannot make the data",
        "  skipped typo: unknown input 'X'; did you mean 'x'?",
        "  skipped double: inputs.x.dtype: expected",
        "  skipped text: no",
        "  skipped huge: a tensor takes 4398046511104 bytes, past the device's binding limit",
        "  skipped cases[5]: expected an object",
    ]
    lines = result.out.splitlines()
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=False)] == starts


def test_a_case_that_lacks_something_required_is_skipped(scale, opgen):
    scale.manifest["attributes"]["mode"] = {"type": "int"}
    scale.manifest["attributeConstraints"] = {"mode": {"required": True}}
    scale.manifest["args"] = {"most": {"kind": "f32", "required": True}}
    given = {"inputs": {"x": tensor([1, 2])}, "attrs": {"mode": 1}, "args": {"most": 1}}
    cases = [case(f"no {part}", **given | {part: {}}) for part in given]
    scale.files["test.json"] = {"cases": [*cases, case("whole", [2, 4], **given)]}
    assert opgen("test", scale.write()).out.splitlines()[:4] == [
        "example.Scale: 1 passed, 3 skipped",
        "  skipped no inputs: lacks the input 'x'",
        "  skipped no attrs: lacks the attribute 'mode'",
        "  skipped no args: lacks the argument 'most'",
    ]


@pytest.mark.parametrize(("more", "status"), [({}, 1), ({"skipGpu": {}}, 0)])
def test_strict_fails_on_a_case_that_was_meant_to_run(scale, opgen, more, status):
    scale.files["test.json"] = {"cases": [case("doubles", [2, 4]), case("short", [2], **more)]}
    assert opgen("test", scale.write(), "--strict").status == status


def test_a_broken_file_gets_a_located_error_and_stops_no_other_op(scale, opgen):
    scale.files["test.json"] = {"cases": [case("doubles", [2, 4])]}
    broken = scale.write("broken")
    (broken / "test.json").write_text('{"cases":\n [,]}')
    scale.manifest["name"] = "Whole"
    result = opgen("test", broken, scale.write())
    assert (result.status, result.out.splitlines()[0]) == (1, "example.Whole: 1 passed")
    assert "test.json: line 2: not valid JSON" in result.err


def test_an_input_without_data_holds_zeros(scale, opgen):
    scale.files["test.json"] = {"cases": [case("zeros", [0, 0], inputs={"x": tensor()})]}
    assert opgen("test", scale.write()).out.startswith("example.Scale: 1 passed")


@pytest.mark.parametrize("has_shape", [True, False])
def test_an_int64_port_may_be_stated_in_its_storage_type(scale, opgen, has_shape):
    scale.manifest["typeConstraints"]["T"] = ["int64"]
    scale.manifest["inputs"]["x"] |= {"storage": "uint32", "narrowing": "checked"}
    scale.manifest["outputs"]["y"] |= {"storage": "uint32"}
    if not has_shape:
        del scale.manifest["outputs"]["y"]["shape"]
    scale.files["test.json"] = {
        "cases": [
            {
                "name": f"{given} to {expected}",
                "inputs": {"x": tensor([1, 2**31 - 1], dtype=given)},
                "outputs": {"y": tensor([2, 2**32 - 2], dtype=expected)},
            }
            for given in ("uint32", "int64")
            for expected in ("uint32", "int64")
        ]
    }
    assert opgen("test", scale.write()).out.startswith("example.Scale: 4 passed")


def test_whole_numbers_may_be_written_as_floats(scale, opgen):
    cycle = {"kind": "cycle", "values": [1], "nanStart": 1.0, "nanCount": 1.0}
    drawn = {"kind": "integers", "seed": 3.0, "low": 1.0, "high": 2.0}
    scale.files["test.json"] = {
        "cases": [
            case("a", [2, "NaN"], inputs={"x": tensor(shape=[2.0], data=cycle)}),
            case("b", [2, 2], inputs={"x": tensor(data=drawn)}, tunables={"THREADS": 32.0}),
        ]
    }
    assert opgen("test", scale.write()).out.startswith("example.Scale: 2 passed")


def test_a_file_need_not_be_strict_json(scale, opgen):
    folder = scale.write()
    text = json.dumps({"cases": [case("NaN", [math.nan, 2], inputs={"x": tensor([math.nan, 1])})]})
    (folder / "test.json").write_text('{"cases": [], ' + " " * 2**22 + text[1:], encoding="utf-16")
    assert opgen("test", folder).out.startswith("example.Scale: 1 passed")


def test_an_unknown_adapter_is_named(scale, opgen):
    result = opgen("test", scale.write(), "--adapter", "no such card")
    assert result.status == 1
    assert "no such card" in result.err
