"""Fixtures for all tests. Those that need an adapter fail without one; they do not skip."""

import functools
import gc
import importlib
import itertools
import sys
from pathlib import Path

import pytest

pytest_plugins = [
    "back_ends.plugin",
    "support.both_forms",
    "support.long_tests",
    "support.op_selection",
]

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """Or the collector spends a tenth of the time searching what earlier modules have left."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def private_generator_cache(tmp_path_factory):
    """No test reads or writes the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WGPU_OPGEN_CACHE", str(tmp_path_factory.mktemp("generator_cache")))
        yield


@pytest.fixture(scope="session")
def published():
    """Hugging Face's published files, which are test input and no part of the project."""
    folder = ROOT.parent / "shared" / "published"
    if not folder.is_dir():
        pytest.skip("the published kernel packages are not in ../shared/published")
    return folder


@pytest.fixture(scope="session")
def device():
    """A device with all of the adapter's features, which poisons outputs and scratch memory."""
    import wgpu_ops as ops

    return ops.Device.open(poison=True)


@pytest.fixture(scope="session")
def minimal_device():
    """A poisoning device with WebGPU's default limits and float16, but no subgroups."""
    import wgpu_ops as ops

    return ops.Device.open(without=["subgroups"], limits=ops.Limits(), poison=True)


@pytest.fixture(scope="session", params=["device", "minimal_device"])
def any_device(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def wheel_of(tmp_path_factory):
    """Gives the wheel of one of our distributions and its metadata, building each only once."""
    from support.wheels import build

    return functools.cache(lambda source: build(source, tmp_path_factory.mktemp("dist")))


@pytest.fixture(scope="session")
def build_package(tmp_path_factory):
    """Generates a package from the given sources under a fresh name, and imports it."""
    from wgpu_opgen.cli import main

    numbers = itertools.count()

    def build(*sources, shaders=None, plan_only=False):
        name = f"built_ops_{next(numbers)}"
        out = tmp_path_factory.mktemp(name)
        arguments = ["generate", *map(str, sources), "--out", str(out), "--package", name]
        arguments += ["--shaders", str(shaders or ROOT / "shaders")]
        arguments += ["--plan-only"] * plan_only
        assert main(arguments) == 0, "generation failed"
        sys.path.insert(0, str(out))
        try:
            return importlib.import_module(name)
        finally:
            sys.path.remove(str(out))

    return build


@pytest.fixture(scope="session")
def published_ops(build_package, published):
    """The published normalization manifests, generated on our shaders."""
    return build_package(published / "norm")
