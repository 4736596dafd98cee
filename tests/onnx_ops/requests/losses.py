"""Requests for the losses over classes."""

import numpy as np


def class_loss(draw):
    samples, dtype = draw.shape(1, 3, most=2000), draw.dtype()
    classes = draw.one_of([1, 3, 8, 40] if np.prod(samples) > 8 else [5, 1000, 9000])
    scores = draw.data((samples[0], classes, *samples[1:]), dtype)
    labels = draw.data(samples, draw.dtype(1), 0, classes)
    if (ignored := draw.maybe(draw.one_of([-100, 0, 2**31 - 1]))) is not None:
        labels[draw.rng.random(samples) < 0.3] = ignored
    normalizes = draw.name == "SoftmaxCrossEntropyLoss"
    return draw.request(
        scores if normalizes else -abs(scores),
        labels,
        draw.maybe(draw.data((classes,), dtype, 0, 2)),
        outputs=1 + (normalizes and draw.coin()),
        ignore_index=ignored,
        reduction=draw.one_of([None, "none", "sum"]),
        formula=cross_entropy if normalizes else likelihood_loss,
    )


def likelihood_loss(scores, labels, weights=None, ignore_index=None, reduction="mean"):
    counts = labels != ignore_index
    classes = np.where(counts, labels, 0)
    weights = counts * (1.0 if weights is None else weights[classes])
    losses = -np.take_along_axis(scores, classes[:, None], 1)[:, 0] * weights
    return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / weights.sum()}[reduction]


def cross_entropy(scores, *others, **attributes):
    log_prob = scores - np.logaddexp.reduce(scores, 1, keepdims=True)
    return likelihood_loss(log_prob, *others, **attributes), log_prob


REQUESTS = {
    "ai.onnx.NegativeLogLikelihoodLoss": class_loss,
    "ai.onnx.SoftmaxCrossEntropyLoss": class_loss,
}
