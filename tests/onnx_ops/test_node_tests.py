"""onnx's own runner, on `wgpu_models.backend`. A test that docs/ops.md leaves out must fail."""

import unittest
import warnings

import numpy as np
import pytest
from onnx.backend.test import BackendTest

import wgpu_ops
from reference.node_tests import PAGE, PUBLISHED_OPS, left_out
from reference.ops_page import page
from wgpu_models import backend
from wgpu_opgen.cases.calling import as_default


class StrictBackendTest(BackendTest):
    """onnx would let integers be near, and a sequence end early."""

    @classmethod
    def assert_similar_outputs(cls, ref_outputs, outputs, *tolerances, **options):
        for expected, actual in zip(ref_outputs, outputs, strict=True):
            if isinstance(expected, list):
                assert isinstance(actual, list)
                cls.assert_similar_outputs(expected, actual, *tolerances, **options)
            elif (expected := np.asarray(expected)).dtype.kind == "f":
                super().assert_similar_outputs([expected], [actual], *tolerances, **options)
            else:
                np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.fixture(scope="session")
def onnx_tests():
    """Only those of nodes: the runner's real models are downloads from elsewhere."""
    with warnings.catch_warnings(action="ignore"):
        return StrictBackendTest(backend).test_cases["OnnxBackendNodeModelTest"]


def test_all_are_found(all_node_tests):
    assert sum(test.op_id in PUBLISHED_OPS for test in all_node_tests) >= 1103
    assert {"test_sequence_insert_at_back", "test_optional_get_element_sequence"} <= {
        test.name for test in all_node_tests
    }


def test_those_left_out_exist(all_node_tests):
    assert left_out().keys() <= {test.name for test in all_node_tests}


def test_the_page_of_ops_is_current(all_node_tests):
    assert PAGE.read_text(encoding="utf-8") == page(all_node_tests), "python -m reference.ops_page"


def test_the_published_ops_are_those_of_the_list(published):
    assert (published.parent / "published-ops.txt").read_text().split() == PUBLISHED_OPS


def test_node(op_id, node_test, onnx_tests, device):
    with as_default(wgpu_ops, device):
        try:
            onnx_tests(f"{node_test.name}_cpu").debug()
        except unittest.SkipTest as reason:
            pytest.fail(f"the runner skipped it: {reason}")
