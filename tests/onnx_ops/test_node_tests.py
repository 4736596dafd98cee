"""The node tests of the onnx package. One that docs/ops.md leaves out must fail."""

from reference.node_tests import PAGE, PUBLISHED_OPS, left_out
from reference.ops_page import page


def test_all_are_found(all_node_tests):
    assert len(all_node_tests) >= 1103


def test_those_left_out_exist(all_node_tests):
    assert left_out().keys() <= {test.name for test in all_node_tests}


def test_the_page_of_ops_is_current(all_node_tests):
    assert PAGE.read_text(encoding="utf-8") == page(all_node_tests), "python -m reference.ops_page"


def test_the_published_ops_are_those_of_the_list(published):
    assert (published.parent / "published-ops.txt").read_text().split() == PUBLISHED_OPS


def test_node(op_id, node_test, device):
    node_test.check(device)
