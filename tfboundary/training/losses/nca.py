"""Neighbourhood components analysis (Goldberger and others, 2004), within a batch."""

from keras import ops

from tfboundary.layers.batch_vote import BatchVote
from tfboundary.layers.distances import Tensor, masked_share
from tfboundary.training.terms import Setup, Term


def term(setup: Setup) -> Term | None:
    """Takes the place of a share of the boundary loss."""
    if not (share := setup.options.nca):
        return None
    return Term(lambda batch: share * batch.mean(nca_losses(batch.vote) - batch.vote.losses))


def nca_losses(vote: BatchVote) -> Tensor:
    """[n] each counted row's cross-entropy when every candidate votes, not just the members.

    A boundary set holds a batch's few oddest rows, so its gradient is sparse and noisy.
    """
    on_own_class = masked_share(vote.logits, vote.others, vote.classmate_logits, vote.classmates)
    return -vote.counted * ops.log(on_own_class + 1e-30)
