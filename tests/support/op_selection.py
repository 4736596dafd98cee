"""pytest's option `--op`, which keeps the tests that have one of those ops as their `op_id`."""

from fnmatch import fnmatchcase


def pytest_addoption(parser):
    parser.addoption("--op", help="names, ids or patterns of ops, joined by commas: Add,Reduce*")


def pytest_collection_modifyitems(config, items):
    if not config.option.op:
        return

    def is_selected(item):
        op_id = item.callspec.params.get("op_id", "") if hasattr(item, "callspec") else ""
        names = (op_id, op_id.rpartition(".")[2])
        return any(
            fnmatchcase(name, each) for each in config.option.op.split(",") for name in names
        )

    config.hook.pytest_deselected(items=[item for item in items if not is_selected(item)])
    items[:] = filter(is_selected, items)
