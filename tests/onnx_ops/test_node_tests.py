"""The node tests of the onnx package. One that docs/ops.md leaves out must fail."""

from reference.node_tests import left_out


def test_all_are_found(all_node_tests):
    assert len(all_node_tests) >= 1103


def test_those_left_out_exist(all_node_tests):
    assert left_out().keys() <= {test.name for test in all_node_tests}


def test_node(op_id, node_test, device):
    node_test.check(device)
