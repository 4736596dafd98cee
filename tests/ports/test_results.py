"""Outputs that are views, are counted or state their dtype, and attributes that are tensors."""

import pickle

import numpy as np
import pytest

from support.projects import Project, op, shaders, the_error
from support.tiny_ops import step, variant
from support.type_checks import assert_well_typed

POSITIVE = """\
{{ env.wgsl.resourceDeclarations }}
@compute @workgroup_size(1)
fn main() {
  var n = 0u;
  for (var i = 0u; i < params.count; i++) { if (x[i] > 0.0) { y[n] = x[i]; n++; } }
  found[1] = n;
}
"""
FILL = """\
{{ env.wgsl.resourceDeclarations }}
@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3<u32>) {
{% for word in attrs.value.words %}
  y[{{ loop.index0 }}] = params.word{{ loop.index0 }};
{% endfor %}
}
"""
DTYPES = ["float32", "float16", "int64", "int16", "int8", "uint4", "bool"]
COUNT = {"name": "params", "struct": [{"name": "count", "type": "u32", "value": "numel(shapes.x)"}]}
WORDS = {"name": "params", "struct": [{"name": "word", "type": "u32", "each": "attrs.value.words"}]}


def reshape(**output):
    files = op(
        "Reshape",
        inputs={"x": {"dtype": "T"}, "shape": {"dtype": "int64", "host": True}},
        outputs={"y": {"dtype": "T", "shape": "hostValues.shape", "view": "x"} | output},
        typeConstraints={"T": DTYPES},
    )
    for content in files.values():
        del content["variants"]
    return files


def positive(by="found"):
    counted = {"axis": -1, "by": by, "at": 1}
    main = step(shader="positive.wgsl.jinja", bindings=["x", "y", "found", COUNT])
    return op(
        "Positive",
        outputs={"y": {"dtype": "T", "shape": [1, "numel(shapes.x)"], "counted": counted}},
        typeConstraints={"T": ["float32"]},
        variants=[
            variant(
                intermediates=[{"id": "found", "dtype": "uint32", "shape": [2]}],
                passes=[main | {"dispatch": {"x": "min(1, numel(shapes.x))"}}],
            )
        ],
    ) | shaders(positive=POSITIVE)


CONSTANT = op(
    "Constant",
    inputs={},
    attributes={
        "value": {"type": "tensor", "default": {"dtype": "float32", "shape": [1], "values": [7]}}
    },
    outputs={
        "y": {
            "dtype": "T",
            "layout": "packed",
            "shape": "attrs.value.shape",
            "dtypeCode": "onnxDtypeCode(attrs.value.dtype)",
        }
    },
    typeConstraints={"T": DTYPES},
    variants=[
        variant(
            passes=[
                step(
                    shader="fill.wgsl.jinja",
                    bindings=[{"arg": "y", "elementType": "u32"}, WORDS],
                    dispatch={"x": 1},
                )
            ]
        )
    ],
) | shaders(fill=FILL)


@pytest.fixture(scope="module")
def ops(tmp_path_factory, build_package):
    files = reshape() | positive() | CONSTANT
    package = Project(tmp_path_factory.mktemp("results"), files, build_package).ops
    package.set_default_device(package.Device.open(poison=True))
    return package


def test_the_package_is_well_typed(ops):
    assert_well_typed(ops)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_view_shares_its_input_and_dispatches_nothing(ops, passes_of, dtype):
    x = ops.tensor([1, 0, 1, 1, 0, 0], dtype)
    for _ in range(2):
        assert passes_of(ops.Reshape(), x, [3, 2]) == []
    y = ops.Reshape()(x, [3, 2])
    assert (y.dtype, y.tolist()) == (dtype, [[1, 0], [1, 1], [0, 0]])
    assert y.gpu_buffer().buffer is x.gpu_buffer().buffer


def test_a_view_with_a_destination_is_a_copy(ops):
    x, y = ops.tensor([1, 2, 3], "int8"), ops.empty((3, 1), "int8")
    assert ops.Reshape()(x, [3, 1], out=y) is y
    ops.Reshape()([7, 8, 9], [3], out=x)
    assert (x.tolist(), y.tolist()) == ([7, 8, 9], [[1], [2], [3]])


def test_a_view_must_have_as_many_elements(ops):
    with pytest.raises(ops.ArgumentError, match=r"x has 2 elements, .* the shape \[3\]"):
        ops.Reshape()([1.0, 2.0], [3])


def test_views_cost_graphs_and_recordings_nothing(ops):
    graph = ops.Graph()
    made = graph.call(ops.Constant(value=np.float32([1, 2])))
    built = graph.compile(graph.call(ops.Reshape(), made, [2, 1]))
    recorded = ops.record(lambda: ops.Reshape()(ops.Constant(value=np.float32([1, 2]))(), [2, 1]))
    for run in (built, recorded):
        assert (run().tolist(), len(run.schedule.nodes)) == ([[1.0], [2.0]], 1)


@pytest.mark.parametrize("x", [[], [-1.0], [2.0, -1.0, 3.0], [1.0] + [-1.0] * 9000])
def test_a_counted_output_has_its_own_size(ops, x):
    for _ in range(2):
        y = ops.Positive()(ops.tensor(x))
        assert y.tolist() == [[value for value in x if value > 0]]
        assert y.gpu_buffer().buffer.size < 9000


def test_what_needs_fixed_sizes_refuses_a_counted_output(ops):
    x = ops.tensor([1.0])
    with pytest.raises(ops.ArgumentError, match="y cannot go to out"):
        ops.Positive()(x, out=ops.empty((1, 1)))
    with pytest.raises(ops.ArgumentError, match="the size of y depends on values"):
        ops.Graph().call(ops.Positive(), x)
    with pytest.raises(ops.ArgumentError, match=r"output of test\.Positive while recording"):
        ops.record(ops.Positive(), x)


@pytest.mark.parametrize(
    "value",
    [
        np.float32([[np.nan, -0.0], [np.inf, 0.1]]),
        np.float16([1, 2, 3]),
        np.int16([-3, 4]),
        np.int8([-1, 2, -3, 4, 5]),
        np.array(True),
    ],
    ids=str,
)
def test_a_tensor_attribute_keeps_its_dtype_and_bits(ops, value):
    constant = pickle.loads(pickle.dumps(ops.Constant(value=value)))
    result = constant()
    assert (result.dtype, result.shape) == (value.dtype.name, value.shape)
    assert result.tobytes() == value.tobytes()


def test_a_tensor_attribute_written_out(ops):
    assert ops.Constant()().tolist() == ops.Constant(value=None)().tolist() == [7.0]
    large = {"dtype": "int64", "shape": [2], "values": [-(2**62) - 1, 5]}
    assert ops.Constant(value=large)().tolist() == large["values"]
    with pytest.raises(ops.ArgumentError, match="value must be an array, or a dict"):
        ops.Constant(value=large | {"shape": [3]})


def test_a_stated_dtype_binds_the_destination(ops):
    with pytest.raises(ops.ArgumentError, match="out for y must be float32, got float16"):
        ops.Constant()(out=ops.empty((1,), "float16"))
    with pytest.raises(ops.ArgumentError, match=r"the dtype of y must be 1 \(float32\)"):
        ops.Constant(value=np.uint32([1]))()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (reshape(view="z"), "unknown input 'z'"),
        (reshape(view="shape"), "a view is of one required tensor"),
        (reshape(counted={"axis": 0, "by": "n"}), "is not both"),
        (positive(by="lost"), "needs the uint32 intermediate lost, which counts y"),
    ],
)
def test_mistakes(tmp_path, files, message):
    assert message in the_error(tmp_path, files)
