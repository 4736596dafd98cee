import pytest

from support import agreement, interpreter, port_ops


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    return port_ops.write(tmp_path_factory.mktemp("port_ops"))


@pytest.fixture(scope="session")
def ops(build_package, sources):
    """Its default device poisons memory, and has WebGPU's default limits."""
    package = build_package(sources, shaders=sources / "shaders")
    package.set_default_device(package.Device.open(limits=package.Limits(), poison=True))
    return package


@pytest.fixture
def agree(ops, sources):
    """Compares generated code with the interpreter, and gives the variant that both chose."""

    def compare(name, inputs, **request):
        folders = [sources / f"test.{name}", sources / "shaders"]
        manifest = interpreter.load(*folders)
        return agreement.compare(ops, manifest, agreement.Request(inputs, **request), folders)

    return compare


@pytest.fixture
def passes_of(ops):
    def names(call, *arguments):
        with ops.profile() as profile:
            call(*arguments)
        return [step.name for step in profile.passes]

    return names
