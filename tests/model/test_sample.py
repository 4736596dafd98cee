import numpy as np
import pytest

import wgpu_ops as ops
from reference import sampling

SETTINGS = [
    {"temperature": 0},
    {"temperature": 0, "top_k": 5, "top_p": 0.5},
    {"temperature": 0.7},
    {"top_k": 1},
    {"top_k": 3},
    {"temperature": 3, "top_k": 40},
    {"temperature": 9, "top_k": 700},
    {"top_k": 10**6},
    {"top_p": 0},
    {"top_p": 0.03},
    {"temperature": 1.3, "top_p": 0.9},
    {"temperature": 2, "top_k": 12, "top_p": 0.6},
]


def sample(device, logits, seed=0, counter=0, **settings):
    given = [(logits, "float32"), (seed, "uint32"), ([counter] * len(logits), "int32")]
    tensors = [ops.tensor(data, dtype, device=device) for data, dtype in given]
    return np.asarray(ops.Sample()(*tensors, **settings))


def normal(*shape):
    return np.random.default_rng(shape).normal(0, 2, shape).astype("float32")


@pytest.mark.parametrize("shape", [(3, 1), (9, 260), (4, 5001), (1, 66_000)])
def test_tokens_are_those_of_a_full_sort(any_device, shape):
    logits = normal(*shape)
    logits[0] = logits[0].round()
    for counter, settings in enumerate(SETTINGS):
        expected = sampling.sample(logits, 7, counter, **settings)
        actual = sample(any_device, logits, 7, counter, **settings)
        assert actual.tolist() == expected.tolist(), settings


@pytest.mark.hard_inputs
def test_extreme_logits(any_device):
    logits = normal(8, 1000)
    logits[0, ::2] = np.nan
    logits[1, :990] = -np.inf
    logits[2, [5, 700]] = np.inf
    logits[3] = -np.inf
    logits[4] = np.nan
    logits[5] = 1e30
    logits[6] *= 1e37
    logits[7] = np.where(logits[7] > 0, 0.0, -0.0)
    for counter, settings in enumerate([*SETTINGS, {"temperature": 1e-40}]):
        expected = sampling.sample(logits, 1, counter, **settings)
        assert sample(any_device, logits, 1, counter, **settings).tolist() == expected.tolist()


def test_the_largest_vocabulary(device):
    logits, settings = normal(1, 2**19), {"top_k": 300_000, "top_p": 0.2}
    assert sample(device, logits, **settings) == sampling.sample(logits, **settings)


@pytest.mark.parametrize(("top_k", "top_p"), [(0, 1), (7, 1), (0, 0.8), (9, 0.8)])
def test_the_kept_set_and_its_frequencies_are_transformers(device, top_k, top_p):
    """Each draw is a row, and the possible tokens lie in three chunks."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    draws, logits = 1000, np.full(520, -np.inf, "float32")
    logits[::37] = normal(15) / 4
    scores = transformers.TopKLogitsWarper(top_k or 520)(None, torch.tensor(logits[None] / 0.8))
    expected = draws * transformers.TopPLogitsWarper(top_p)(None, scores).softmax(1)[0].numpy()
    tokens = sample(device, np.tile(logits, (draws, 1)), temperature=0.8, top_k=top_k, top_p=top_p)
    counts, is_kept = np.bincount(tokens, minlength=520), expected > 0
    assert np.array_equal(counts > 0, is_kept)
    assert chi_squared(counts[is_kept], expected[is_kept]) < 36  # p = 0.001 for 15 tokens


def chi_squared(counts, expected):
    return ((counts - expected) ** 2 / expected).sum()


def test_one_graph_draws_anew_at_each_run(device):
    graph, chances = ops.Graph(device), np.array([0.1, 0.2, 0.3, 0.4])
    seed, counter = graph.input(ops.TensorSpec((), "int32")), ops.zeros((), "int32", device=device)
    top_k = graph.scalar("top_k", 0)
    logits = np.log(chances, dtype="float32")
    draw = graph.compile(graph.call(ops.Sample(), logits, seed, counter, top_k=top_k))
    by_counter = [draw(5).tolist() for _ in range(200)]
    assert counter.tolist() == 200
    assert by_counter == [sampling.sample(logits, 5, n) for n in range(200)]
    assert chi_squared(np.bincount(by_counter), 200 * chances) < 16  # p = 0.001
    assert {draw(5, top_k=2).tolist() for _ in range(20)} == {2, 3}


def test_settings_are_not_shader_text():
    spec, device = ops.TensorSpec((1, 49152)), ops.DeviceInfo()
    plans = [ops.Sample().plan(spec, device=device, **settings) for settings in SETTINGS]
    assert len({tuple(step.wgsl for step in plan.passes) for plan in plans}) == 1


@pytest.mark.parametrize(
    "setting",
    [{"temperature": t} for t in (-1, np.nan, np.inf)]
    + [{"top_p": p} for p in (-0.1, 1.1, np.nan)]
    + [{"top_k": k} for k in (-1, 1.5)],
    ids=str,
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(ops.Error, match=next(iter(setting))):
        ops.Sample()([1.0, 2.0], **setting)
