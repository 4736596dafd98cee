"""Runs the four core ops, and shows the adapter, the variant that each chose, and its result."""

from typing import Any

import wgpu_ops as ops


def rounded(values: Any) -> Any:
    return [rounded(value) for value in values] if isinstance(values, list) else round(values, 4)


def show(op: Any, **inputs: Any) -> None:
    print(f"\n{op}")
    print(f"  variant  {op.plan(**inputs).variant}")
    print(f"  result   {rounded(op(**inputs).tolist())}")


print(f"adapter  {ops.default_device().name}")
ones, zeros = [1.0] * 4, [0.0] * 4
show(
    ops.SkipLayerNormalization(epsilon=1e-5),
    input=[[1.0, 2.0, 3.0, 4.0]],
    skip=[[40000.0] * 4],
    gamma=ones,
)
show(
    ops.EmbedLayerNormalization(),
    input_ids=[[1, 0]],
    word_embedding=[[1.0, 2.0, 3.0, 4.0], [4.0, 0.0, 4.0, 0.0]],
    position_embedding=[zeros, [0.0, 0.0, 0.0, 1.0]],
    gamma=ones,
    beta=zeros,
)
show(ops.MeanVarianceNormalization(axes=[0]), x=[[1.0, 10.0], [3.0, 30.0]])
show(ops.LpNormalization(p=2), input=[[3.0, 4.0], [1e30, -1e30], [0.0, 0.0]])
