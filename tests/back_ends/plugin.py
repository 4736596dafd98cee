"""pytest's option `--back-end`, which moves the tests to another adapter or names a compiler."""

import os

import pytest

from back_ends.adapters import ADAPTERS
from back_ends.compilers import COMPILERS


def pytest_addoption(parser):
    parser.addoption("--back-end", choices=[*ADAPTERS, *COMPILERS], help="see docs/back-ends.md")


def pytest_configure(config):
    config.addinivalue_line("markers", "only_on(*back_ends): values of --back-end, or None")
    config.addinivalue_line("markers", "hard_inputs: also runs on SwiftShader and OpenGL in CI")
    if adapter := ADAPTERS.get(config.option.back_end):
        os.environ.update(adapter.environment)


def pytest_collection_modifyitems(config, items):
    def applies(item):
        marker = item.get_closest_marker("only_on")
        return marker is None or config.option.back_end in marker.args

    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)


@pytest.fixture(scope="session", autouse=True)
def back_end(pytestconfig):
    """Its name, or None. If it is an adapter, tests fail unless that is the one they get."""
    name = pytestconfig.option.back_end
    if name in ADAPTERS:
        import wgpu_ops as ops

        assert ADAPTERS[name].name in ops.Device.open().gpu.adapter.summary
    return name


def pytest_runtest_setup(item):
    """Neither adapter has float16. A test that needs it, and whose name does not say so, fails.

    To skip at the first refusal would silently drop the rest of a loop over several dtypes.
    """
    name, _, parameters = item.name.partition("[")
    needs = "float16" in parameters or ("float16" in name and "float32" not in parameters)
    if needs and item.config.option.back_end in ADAPTERS:
        pytest.skip("the adapter lacks float16")


def pytest_terminal_summary(terminalreporter):
    reports = (
        report for key in ("passed", "failed") for report in terminalreporter.getreports(key)
    )
    if counts := [n for report in reports for key, n in report.user_properties if key == "shaders"]:
        terminalreporter.write_line(f"{sum(counts)} shaders of {len(counts)} ops were checked")
