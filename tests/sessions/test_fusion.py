"""Each rule of fusion: what it makes of a graph, which needs no GPU, and that results stay."""

import numpy as np
import pytest

from sessions.fusion_cases import FUSED, NEAR_MISSES, bert, core, gelu, skip
from support.small_models import assert_agrees, fused_nodes, random_feed

SIZES = {"n": 2, "s": 3, "t": 5, "h": 5, "unit": 1}
CASES = FUSED | NEAR_MISSES


@pytest.mark.parametrize("name", CASES)
def test_what_a_graph_becomes(name):
    case = CASES[name]
    found = [node.op_type for node in fused_nodes(case.model())]
    match case.becomes.split():
        case ["no", op_type]:
            assert op_type not in found
        case ["some", op_type]:
            assert op_type in found
        case op_types:
            assert found == op_types


@pytest.mark.parametrize("name", FUSED)
def test_a_rule_keeps_the_result(name):
    case = FUSED[name]
    tolerance = 1e-2 if case.dtype == "float16" else 1e-4
    assert_agrees(case.model(), random_feed(case.inputs, SIZES, case.dtype), tolerance=tolerance)


def test_a_fused_node_names_those_that_it_replaced():
    (node,) = fused_nodes(gelu.model())
    assert len(set(node.meta["replaces"])) == 5


@pytest.mark.parametrize("case", [core, bert], ids=["core", "projected"])
def test_the_lowest_float_hides_keys_and_all_of_them_hides_none(case):
    feed = random_feed(case.inputs, SIZES)
    feed["mask"][0] = feed["mask"][1, ..., 1] = np.finfo(np.float32).min
    assert_agrees(case.model(), feed)


@pytest.mark.parametrize("case", [core, bert], ids=["core", "projected"])
def test_a_query_that_sees_no_key_gets_the_zeros_that_pytorch_spells_out(case):
    cleared = case.but("a = Softmax(ma)", "z = Softmax(ma) i = IsNaN(z) a = Where(i, zero, z)")
    assert "Attention" in [node.op_type for node in fused_nodes(cleared.model())]
    feed = random_feed(case.inputs, SIZES)
    feed["mask"][0] = feed["mask"][1, ..., 0] = -np.inf
    assert_agrees(cleared.model(), feed)


@pytest.mark.parametrize("case", [core, bert], ids=["core", "projected"])
def test_scores_may_have_a_negative_scale(case):
    assert_agrees(case._replace(constants={"two": -0.1}).model(), random_feed(case.inputs, SIZES))


def test_weights_of_attention_that_are_an_output_are_still_given():
    case = bert._replace(outputs="y a")
    assert "Attention" in [node.op_type for node in fused_nodes(case.model())]
    assert_agrees(case.model(), random_feed(case.inputs, SIZES))


def test_a_feed_need_not_keep_to_the_names_of_axes():
    feed = random_feed(skip.inputs, SIZES)
    assert_agrees(skip.model(), feed, feed | {"x": feed["x"][:, :1]})


def test_an_empty_batch():
    for case in (skip, gelu, core):
        assert_agrees(case.model(), random_feed(case.inputs, SIZES | {"n": 0}))
