"""A loss that keeps look-alikes of one class near each other in the embedding."""

from keras import ops

from tfboundary.layers.boundary_set import BatchVote
from tfboundary.layers.distances import Tensor, bounded, masked_log_softmax, squared_distances

# A classmate at the mean squared distance gets exp(-_SHARPNESS) of an exact copy's share.
_SHARPNESS = 10.0
_SMALLEST_SIDE = 14


def relevance_losses(vote: BatchVote, features: Tensor) -> Tensor:
    """[n] how far each row's choice of classmates by embedding is from its choice by `features`.

    The loss is the KL divergence between two softmaxes over the classmates among the candidates.
    Feature distances are divided by their mean, so their units do not matter.
    """
    features = bounded(_flattened(ops.stop_gradient(features)))
    squares = squared_distances(features, features[: ops.shape(vote.logits)[1]])
    mates = ops.cast(vote.classmates, "float32")
    total = ops.sum(squares * mates, axis=1, keepdims=True)
    inverse_mean = ops.sum(mates, axis=1, keepdims=True) / ops.maximum(total, 1e-30)
    target = masked_log_softmax(-_SHARPNESS * squares * inverse_mean, vote.classmates)
    actual = masked_log_softmax(vote.logits, vote.classmates)
    return ops.sum(mates * ops.exp(target) * (target - actual), axis=1)


def _flattened(features: Tensor) -> Tensor:
    """One vector a row. Pictures are blurred first, so that a small shift matters little."""
    features = ops.cast(features, "float32")
    if len(features.shape) in (3, 4) and None not in features.shape[1:]:
        height, width = features.shape[1:3]
        if (cell := min(height, width) // _SMALLEST_SIDE) > 1:
            pictures = features if len(features.shape) == 4 else features[..., None]
            features = ops.average_pool(pictures, cell, data_format="channels_last")
    features = ops.reshape(features, (ops.shape(features)[0], -1))
    return ops.where(ops.isnan(features), 0.0, features)
