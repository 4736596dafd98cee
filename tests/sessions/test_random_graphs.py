"""Random small graphs agree with ONNX Runtime's CPU provider, fused and unfused.

RANDOM_GRAPHS=FIRST:END chooses other seeds.
"""

import os

import pytest

from sessions.random_graphs import SIZES, RandomGraph
from support.small_models import assert_agrees, fused_nodes, random_feed

SEEDS = range(*map(int, os.environ.get("RANDOM_GRAPHS", "0:12").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_agrees(seed):
    graph = RandomGraph(seed)
    print(graph.inputs, graph.body, graph.outputs, sep="\n")
    assert_agrees(graph.model(), random_feed(graph.inputs, SIZES))


def test_the_graphs_reach_the_fused_ops():
    found = {node.op_type for seed in range(12) for node in fused_nodes(RandomGraph(seed).model())}
    assert found >= {"Attention", "Elementwise", "FusedConv", "Gemm", "LayerNormalization"}
