"""A loss that keeps look-alikes of one class near each other in the embedding."""

from keras import ops

from tfboundary.layers.batch_vote import BatchVote
from tfboundary.layers.distances import Tensor, bounded, masked_log_softmax, squared_distances

# A classmate at the mean squared distance gets exp(-_SHARPNESS) of an exact copy's share.
_SHARPNESS = 10.0


def relevance_losses(vote: BatchVote, features: Tensor, heavy_tail: bool = True) -> Tensor:
    """[n] how far each row's choice of classmates by embedding is from its choice by `features`.

    The loss is the KL divergence between two softmaxes over the classmates among the candidates.
    Distances between the [n, f] features are divided by their mean, so units do not matter.
    A heavy tail on the embedding's side, as in t-SNE, lets a class's varieties form clusters.
    """
    features = bounded(ops.stop_gradient(features))
    squares = squared_distances(features, features[: ops.shape(vote.logits)[1]])
    mates = ops.cast(vote.classmates, "float32")
    total = ops.sum(squares * mates, axis=1, keepdims=True)
    inverse_mean = ops.sum(mates, axis=1, keepdims=True) / ops.maximum(total, 1e-30)
    target = masked_log_softmax(-_SHARPNESS * squares * inverse_mean, vote.classmates)
    closeness = -2.0 * ops.log1p(ops.square(vote.distances) / 4.0) if heavy_tail else vote.logits
    actual = masked_log_softmax(closeness, vote.classmates)
    return ops.sum(mates * ops.exp(target) * (target - actual), axis=1)
