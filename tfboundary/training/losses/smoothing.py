"""Label smoothing (Szegedy and others, 2016) for a vote of rows."""

from keras import ops

from tfboundary.layers.batch_vote import BatchVote
from tfboundary.layers.distances import Tensor, masked_logsumexp
from tfboundary.training.terms import Setup, Term


def term(setup: Setup) -> Term | None:
    if not (weight := setup.options.smoothing):
        return None
    return Term(lambda batch: weight * batch.mean(smoothing_losses(batch.vote)))


def smoothing_losses(vote: BatchVote) -> Tensor:
    """[n] the cross-entropy of every candidate's vote on a counted row, against an even vote.

    Classes then cannot lower the loss by drifting apart, and must grow tight instead.
    """
    others = ops.cast(vote.others, "float32")
    mean = ops.sum(vote.logits * others, axis=1) / ops.maximum(ops.sum(others, axis=1), 1.0)
    return ops.where(vote.counted > 0, masked_logsumexp(vote.logits, vote.others) - mean, 0.0)
