"""A loss that keeps look-alikes of one class near each other in the embedding."""

import numpy as np
import tensorflow as tf
from keras import ops
from scipy import linalg

from tfboundary.data.photos.kind import Pictures
from tfboundary.layers.batch_vote import BatchVote
from tfboundary.layers.distances import Tensor, bounded, masked_logsumexp, squared_distances
from tfboundary.training import stages
from tfboundary.training.replicas import whole_batch
from tfboundary.training.terms import Embedded, Setup, Term

# A classmate at the mean squared distance gets exp(-_SHARPNESS) of an exact copy's share.
_SHARPNESS = 10.0
_DIRECTIONS = 32
_SAMPLE_ROWS, _SAMPLE_VALUES = 1_000, 1 << 24
_POOLED_SIDE = 28


def term(setup: Setup) -> Term | None:
    if not (weight := setup.options.relevance):
        return None
    has_stem, examples, likeness = bool(stages.stem(setup.encoder)), setup.examples, Likeness()
    # A stem's vectors are short and made for comparing, so they are used whole.
    if examples and not has_stem:
        size = np.clip(
            _SAMPLE_VALUES // np.prod(examples.spec.shape), 2 * _DIRECTIONS, _SAMPLE_ROWS
        )
        rows = np.sort(np.random.default_rng(0).permutation(len(examples))[:size])
        likeness = Likeness(examples.inputs[rows], Pictures.describes(examples.spec))

    def loss(batch: Embedded) -> tf.Tensor:
        (looks,) = whole_batch(likeness(batch.features))
        # Forming clusters takes a deep encoder, not a small head on frozen features.
        return weight * batch.mean(relevance_losses(batch.vote, looks, heavy_tail=not has_stem))

    return Term(loss)


def relevance_losses(vote: BatchVote, features: Tensor, heavy_tail: bool = True) -> Tensor:
    """[n] how far each row's choice of classmates by embedding is from its choice by `features`.

    The loss is the KL divergence between two softmaxes over the classmates among the candidates.
    Distances between the [n, f] features are divided by their mean, so units do not matter.
    A heavy tail on the embedding's side, as in t-SNE, lets a class's varieties form clusters.
    """
    features = bounded(ops.stop_gradient(features))
    squares = squared_distances(features, features[: ops.shape(vote.logits)[1]])
    squares = vote.of_classmates(squares)
    mates = ops.cast(vote.classmates, "float32")
    total = ops.sum(squares * mates, axis=1, keepdims=True)
    inverse_mean = ops.sum(mates, axis=1, keepdims=True) / ops.maximum(total, 1e-30)
    # Some classmate is within the mean, so these need no shift to keep from underflowing.
    likeness = -_SHARPNESS * (squares * mates) * inverse_mean
    target = ops.exp(likeness) * mates
    target_total = ops.sum(target, axis=1) + 1e-30
    if heavy_tail:
        kernel = 1.0 / (1.0 + ops.square(vote.classmate_distances) / 4.0)
        closeness = 2.0 * ops.log(kernel)
        log_total = ops.log(ops.sum(mates * ops.square(kernel), axis=1) + 1e-30)
    else:
        closeness = vote.classmate_logits
        log_total = masked_logsumexp(closeness, vote.classmates)
    gap = ops.sum(target * (likeness - closeness), axis=1) / target_total
    return ops.where(vote.counted > 0, gap + log_total - ops.log(target_total), 0.0)


class Likeness:
    """Turns inputs, or a stem's features, into one vector a row.

    Given a sample, it keeps only the leading principal components. That smooths away small shifts
    and noise, and makes the distances of each step cheap. Pictures large enough for that are
    then compared by direction alone, so that contrast and the weight of a stroke matter little.
    """

    def __init__(self, sample: np.ndarray | None = None, pictures: bool = False) -> None:
        self._pictures = pictures
        self._directions: np.ndarray | None = None
        if sample is not None and (rows := np.asarray(self(sample))).shape[1] > 4 * _DIRECTIONS:
            rows = (rows - rows.mean(axis=0)).astype(np.float64)
            leading = max(len(rows) - _DIRECTIONS, 0), len(rows) - 1
            loadings = linalg.eigh(rows @ rows.T, subset_by_index=leading)[1]
            self._directions = np.linalg.qr(rows.T @ loadings)[0].astype(np.float32)

    def __call__(self, features: tf.Tensor) -> tf.Tensor:
        features = tf.cast(features, tf.float32)
        if features.shape.rank in (3, 4) and None not in features.shape[1:]:
            pictures = features if features.shape.rank == 4 else features[..., None]
            if (cell := min(features.shape[1:3]) // _POOLED_SIDE) > 1:
                features = ops.average_pool(pictures, cell, data_format="channels_last")
        # A replica's share of a short batch may be empty, so the width cannot be left to infer.
        width = features.shape[1:].num_elements() or tf.reduce_prod(tf.shape(features)[1:])
        rows = tf.reshape(features, (-1, width))
        if self._directions is not None:
            rows = tf.matmul(rows, self._directions)
            if self._pictures:
                rows = tf.math.l2_normalize(rows, axis=1)
        return tf.where(tf.math.is_nan(rows), 0.0, rows)
