"""A loss that keeps look-alikes of one class near each other in the embedding."""

from keras import ops

from tfboundary.layers.batch_vote import BatchVote
from tfboundary.layers.distances import Tensor, bounded, masked_logsumexp, squared_distances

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
    # Some classmate is within the mean, so these need no shift to keep from underflowing.
    likeness = -_SHARPNESS * (squares * mates) * inverse_mean
    target = ops.exp(likeness) * mates
    target_total = ops.sum(target, axis=1) + 1e-30
    if heavy_tail:
        kernel = 1.0 / (1.0 + ops.square(vote.distances) / 4.0)
        closeness = 2.0 * ops.log(kernel)
        log_total = ops.log(ops.sum(mates * ops.square(kernel), axis=1) + 1e-30)
    else:
        closeness, log_total = vote.logits, masked_logsumexp(vote.logits, vote.classmates)
    gap = ops.sum(target * (likeness - closeness), axis=1) / target_total
    return ops.where(vote.counted > 0, gap + log_total - ops.log(target_total), 0.0)
