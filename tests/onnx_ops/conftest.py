import pytest

from reference import node_tests


@pytest.fixture(scope="session")
def all_node_tests(pytestconfig):
    return _node_tests(pytestconfig)


def _node_tests(config):
    return node_tests.node_tests(config.cache.mkdir("node_tests"))


def pytest_generate_tests(metafunc):
    if "node_test" not in metafunc.fixturenames:
        return
    marks = {
        name: pytest.mark.xfail(reason=reason, strict=True)
        for name, reason in node_tests.left_out().items()
    }
    tests = [
        pytest.param(test.op_id, test, id=test.name, marks=marks.get(test.name, ()))
        for test in _node_tests(metafunc.config)
    ]
    metafunc.parametrize(("op_id", "node_test"), tests)
