"""Runs the tests of a kernel on the shaders for any sizes, and on those for exact sizes.

Each form on each device has shaders of its own, and compiling those is most of the suite's time.
So every test meets both forms and both devices, but not in all combinations with its other
parameters. `--exhaustive` runs them all.
"""

import math
from collections import defaultdict

import pytest

FOLDERS = ("ops", "model")
_LEFT_ALONE = ("test_published_manifests.py", "test_random_requests.py")
"""Published manifests do not ask which form is wanted, and random requests choose their own."""
THRESHOLDS = {"any sizes": math.inf, "exact sizes": 0}
_SECOND_CHOICES = {"shader_form": "exact sizes", "any_device": "minimal_device"}
_ENOUGH_TO_TAKE_TURNS = 8


def _device_fixtures(request):
    return [name for name in request.fixturenames if "device" in name]


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="every form on every device")


def pytest_generate_tests(metafunc):
    path = metafunc.definition.path
    if path.parent.name in FOLDERS and path.name not in _LEFT_ALONE and _device_fixtures(metafunc):
        # The other adapters are slow, and the ops' case files run in both forms on them anyway.
        forms = ["any sizes"] if metafunc.config.option.back_end else THRESHOLDS
        metafunc.parametrize("shader_form", forms, indirect=True)


@pytest.hookimpl(tryfirst=True)  # Ahead of -k, which must not change whose turn it is.
def pytest_collection_modifyitems(config, items):
    if config.option.exhaustive:
        return
    tests = defaultdict(lambda: defaultdict(list))
    for item in items:
        if "shader_form" in (params := getattr(getattr(item, "callspec", None), "params", {})):
            others = repr([value for name, value in params.items() if name not in _SECOND_CHOICES])
            tests[item.path, item.originalname][others].append(item)
    repeats = {
        item
        for cases in tests.values()
        for turn, combinations in enumerate(cases.values())
        for item in _repeats(combinations, turn, len(cases))
    }
    config.hook.pytest_deselected(items=list(repeats))
    items[:] = [item for item in items if item not in repeats]


def _repeats(combinations, turn, turns):
    """Of one case's combinations of form and device, those that it leaves to other cases."""
    # By the parity of the bits, so that turns never fall in step with another parameter.
    wanted = (turn.bit_count() % 2, (turn // 2).bit_count() % 2)

    def misses(item):
        params = item.callspec.params
        choices = (params.get(name) == second for name, second in _SECOND_CHOICES.items())
        return sum(choice != want for choice, want in zip(choices, wanted, strict=True))

    if turns >= _ENOUGH_TO_TAKE_TURNS:
        return sorted(combinations, key=misses)[1:]
    return [item for item in combinations if len(combinations) == 4 and misses(item) == 1]


@pytest.fixture(autouse=True)
def shader_form(request):
    """Sets the form on each device, or tuple of them, that the test has as a fixture."""
    with pytest.MonkeyPatch.context() as patch:
        for name in _device_fixtures(request) if hasattr(request, "param") else ():
            value = request.getfixturevalue(name)
            for device in value if isinstance(value, tuple) else [value]:
                patch.setattr(device, "exact_after", THRESHOLDS[request.param])
        yield
