"""Runs each test of a kernel twice: on the shaders for any sizes, and on those for exact sizes."""

import math

import pytest

FOLDERS = ("ops", "model")
ONE_FORM = ("test_published_manifests.py",)
"""Published manifests do not ask which form is wanted."""
THRESHOLDS = {"any sizes": math.inf, "exact sizes": 0}


def _device_fixtures(request):
    return [name for name in request.fixturenames if "device" in name]


def pytest_generate_tests(metafunc):
    path = metafunc.definition.path
    if path.parent.name in FOLDERS and path.name not in ONE_FORM and _device_fixtures(metafunc):
        # The other adapters are slow, and the ops' case files run in both forms on them anyway.
        forms = ["any sizes"] if metafunc.config.option.back_end else THRESHOLDS
        metafunc.parametrize("shader_form", forms, indirect=True)


@pytest.fixture(autouse=True)
def shader_form(request):
    """Sets the form on each device, or tuple of them, that the test has as a fixture."""
    with pytest.MonkeyPatch.context() as patch:
        for name in _device_fixtures(request) if hasattr(request, "param") else ():
            value = request.getfixturevalue(name)
            for device in value if isinstance(value, tuple) else [value]:
                patch.setattr(device, "exact_after", THRESHOLDS[request.param])
        yield
