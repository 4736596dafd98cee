"""The search for shaders, and the options that the other tests here stand on."""

import subprocess
import sys

import pytest

import wgpu_ops
from back_ends.compilers import Compiler
from back_ends.corpus import Shader, find_shaders, live_parts

pytestmark = pytest.mark.only_on(None)


@pytest.fixture(scope="module")
def corpus():
    return find_shaders(wgpu_ops, "ai.onnx.RMSNormalization")


def test_the_corpus_holds_the_code_of_a_request_that_is_no_case(corpus):
    x, scale = wgpu_ops.TensorSpec((7, 333)), wgpu_ops.TensorSpec((333,))
    plan = wgpu_ops.RMSNormalization(epsilon=0.0).plan(x, scale, device=wgpu_ops.DeviceInfo())
    known = frozenset().union(*(shader.code for shader in corpus))
    assert Shader(plan.variant, plan.passes[0].name, plan.passes[0].wgsl, None).code <= known


def test_the_corpus_has_shaders_with_and_without_each_feature(corpus):
    needs = {" ".join(sorted(shader.features)) for shader in corpus}
    assert needs == {"", "shader-f16", "subgroups", "shader-f16 subgroups"}


def test_a_compiler_without_features_sees_every_variant(corpus):
    variants = {shader.variant for shader in corpus if not shader.features}
    assert variants == wgpu_ops.RMSNormalization.definition.variants.keys()


def test_a_function_that_nothing_calls_covers_no_code():
    wgsl = (
        "const A = 1;\n"
        "fn unused() { also_unused(); }\n"
        "fn also_unused() {\n  if (true) {\n  }\n}\n"
        "fn inner() { }\n"
        "fn outer() {\n  inner();\n}\n"
        "@compute @workgroup_size(1)\nfn main() {\n  outer();\n}\n"
    )
    live = "".join(live_parts(wgsl))
    assert "unused" not in live
    assert all(text in live for text in ("const A", "fn inner", "fn outer", "fn main"))


def test_a_crash_is_blamed_on_its_shader_and_the_rest_are_still_judged():
    program = """if True:
        import json, sys
        for wgsl in json.load(open(sys.argv[1])):
            if wgsl == "crash":
                sys.exit("panic")
            print(json.dumps("refused" if wgsl == "bad" else None))
    """
    messages = Compiler([sys.executable, "-c", program]).messages(["good", "crash", "bad"])
    assert messages == [None, "crashed with status 1\npanic\n", "refused"]


def test_a_compiler_that_does_not_start_is_an_error():
    with pytest.raises(RuntimeError, match="does not work"):
        Compiler([sys.executable, "-c", "import missing"]).messages(["good"])


def test_tests_fail_where_the_adapter_is_missing(pytestconfig):
    program = """if True:
        import sys, pytest
        sys.path.insert(0, "tests")
        from back_ends.adapters import ADAPTERS
        ADAPTERS["swiftshader"].drivers["VK_ICD_FILENAMES"] = "missing.json"
        pytest.main(["--back-end=swiftshader", "tests/onnx_ops/test_case_files.py", "-qx"])
    """
    command = [sys.executable, "-c", program]
    output = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert "'SwiftShader' not found" in output.stdout
    assert "1 error" in output.stdout
