"""A wrong request is an error that names the argument at fault."""

from dataclasses import replace

import numpy as np
import pytest

import wgpu_ops as ops
from reference.problems import OP_IDS, over_rows

ROWS = np.ones((3, 4), np.float32)
DEVICE = ops.DeviceInfo()


def floats(*shape):
    return np.ones(shape, np.float32)


def ids(*shape):
    return np.zeros(shape, np.int32)


def assert_names(culprit, op, inputs=(), attrs=(), outputs=None):
    problem = over_rows(op, ROWS, attrs=dict(attrs), outputs=outputs)
    with pytest.raises(ops.Error) as error:
        replace(problem, inputs=problem.inputs | dict(inputs)).plan(DEVICE)
    headline = str(error.value).splitlines()[0]
    assert culprit in headline.removeprefix(OP_IDS[op])


def having(attribute):
    attributes = {op: getattr(ops, op).definition.attributes for op in OP_IDS}
    return [op for op in OP_IDS if any(each.name == attribute for each in attributes[op])]


@pytest.mark.parametrize("op", having("axis"))
@pytest.mark.parametrize("axis", [2, -3])
def test_an_axis_out_of_range(op, axis):
    assert_names("axis", op, attrs={"axis": axis})


@pytest.mark.parametrize("op", having("epsilon"))
def test_a_negative_epsilon(op):
    assert_names("epsilon", op, attrs={"epsilon": -1.0})


@pytest.mark.parametrize(
    ("op", "attribute", "value"),
    [
        ("LpNormalization", "p", 3),
        ("MeanVarianceNormalization", "axes", [3]),
        ("MeanVarianceNormalization", "axes", [0, -3]),
        ("GroupNormalization", "num_groups", 0),
        ("GroupNormalization", "num_groups", 3),
        ("BatchNormalization", "training_mode", 2),
        ("LayerNormalization", "stash_type", 11),
        ("SimplifiedLayerNormalization", "stash_type", 10),
        ("GroupNormalization", "stash_type", 0),
        ("LRN", "size", 0),
    ],
)
def test_a_bad_attribute(op, attribute, value):
    assert_names(attribute, op, attrs={attribute: value})


@pytest.mark.parametrize(
    ("axes", "condition"),
    [([1, -1], "repeated_axes == 0"), ([2], "highest_axis < x.rank"), ([-3], "lowest_axis >= -")],
)
def test_bad_axes_name_the_condition(axes, condition):
    with pytest.raises(ops.Error, match=condition):
        ops.MeanVarianceNormalization(axes=axes).plan(ROWS, device=DEVICE)


@pytest.mark.parametrize("op", OP_IDS)
def test_a_vector_of_the_wrong_length(op):
    for name, data in over_rows(op, ROWS).inputs.items():
        if data.ndim == 1:
            assert_names(name, op, {name: floats(5)})
    first = next(iter(over_rows(op, ROWS).inputs))
    assert_names(first, op, {first: np.ones((), np.int32 if first == "input_ids" else np.float32)})


@pytest.mark.parametrize("op", ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
@pytest.mark.parametrize("shape", [(2, 1, 4), (2, 4), (1, 1, 5), (4,), (1, 3, 1, 4)])
def test_a_skip_that_does_not_broadcast(op, shape):
    assert_names("skip", op, {"input": floats(3, 1, 4), "skip": floats(*shape)})


@pytest.mark.parametrize(
    ("culprit", "inputs"),
    [
        ("position_ids", {"position_ids": ids(1)}),
        ("position_ids", {"position_ids": ids(2, 1)}),
        ("input_ids", {"input_ids": ids(3, 2)}),
        ("segment_embedding", {"segment_ids": ids(3, 1)}),
        ("segment_embedding", {"segment_embedding": floats(2, 5)}),
        ("mask", {"mask": ids(3, 2)}),
    ],
)
def test_embed_inputs_that_do_not_fit(culprit, inputs):
    assert_names(culprit, "EmbedLayerNormalization", inputs)


def test_more_rows_than_the_packed_statistics_can_be_bound_for():
    def plan(count):
        rows, row = ops.TensorSpec((count, 1)), ops.TensorSpec((1,))
        outputs = ("mean", "inv_std_var", "input_skip_bias_sum")
        op = ops.SkipLayerNormalization()
        return op.plan(rows, rows, row, row, row, outputs=outputs, device=DEVICE)

    assert plan(2**24).scratch[0].nbytes == DEVICE.limits.max_storage_buffer_binding_size
    with pytest.raises(ops.NoVariantError, match="max_storage_buffer_binding_size"):
        plan(2**24 + 1)


def test_running_statistics_outside_training_mode():
    attrs = {"training_mode": 0}
    assert_names("training_mode", "BatchNormalization", attrs=attrs, outputs=("running_mean",))
