"""The marks of slow tests. Those that are `long` are left out without pytest's option `--long`."""


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also the tests of large models")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: runs a large model, so it needs --long")
    config.addinivalue_line("markers", "thorough: slow, and so left to `make test-thorough`")


def pytest_collection_modifyitems(config, items):
    if not config.option.long:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]
