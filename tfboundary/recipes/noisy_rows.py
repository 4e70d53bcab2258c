"""What `train` does about wrong labels and rare classes."""

import dataclasses
import logging

import numpy as np

from tfboundary.auditing.doubts import SUSPECT, doubts_of
from tfboundary.auditing.features import features_of
from tfboundary.training.feeding.arrays import ArrayFeed

_LOG = logging.getLogger("tfboundary")
# Wider than the audit's list, which is made from a few more rows and so differs a little.
_UNFIT_TO_STORE = 0.6 * SUSPECT


def sparing_suspects(feed: ArrayFeed) -> ArrayFeed:
    """Marks the rows whose label is in doubt as never to be stored. They are still trained on."""
    pool, groups = feed.pool, feed.pool.examples.groups
    features = features_of([pool.examples], [pool.features])
    scores = doubts_of(features, pool.labels, pool.rows if groups is None else groups).scores
    if suspects := np.sum(scores >= SUSPECT):
        _LOG.info(
            "The labels of %d training rows are in doubt, so those will not be stored as examples. "
            "tfboundary audit lists such rows.",
            suspects,
        )
    return dataclasses.replace(feed, unstorable=pool.rows[scores >= _UNFIT_TO_STORE].tolist())


def balanced(feed: ArrayFeed) -> ArrayFeed:
    """With weights by which every class counts as much as every other, and a row one on average."""
    _, classes, counts = np.unique(feed.pool.labels, return_inverse=True, return_counts=True)
    return feed.weighted((counts.mean() / counts)[classes])
