"""What `train` does about wrong labels and rare classes."""

import dataclasses
import functools
import logging

import keras
import numpy as np

from tfboundary.auditing.doubts import SUSPECT, doubts_of
from tfboundary.auditing.features import features_of
from tfboundary.neighbors.selection import choose_budget, sample_by_class
from tfboundary.recipes.settings import Settings
from tfboundary.training import stages
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.feeding.feed import Vetting
from tfboundary.training.traced import Traced

_LOG = logging.getLogger("tfboundary")
# Wider than the audit's list, which is made from a few more rows and so differs a little.
_UNFIT_TO_STORE = 0.6 * SUSPECT
_JUDGED_ROWS = 4_000


def sparing_suspects(feed: ArrayFeed, encoder: keras.Model, settings: Settings) -> ArrayFeed:
    """Marks the rows whose label is in doubt as never to be stored. They are still trained on.

    Of many rows only a sample is judged, since selection tries only a few thousand anyway.
    """
    classes = np.unique(feed.pool.labels, return_inverse=True)[1]
    size = max(_JUDGED_ROWS, 4 * choose_budget(settings.max_examples, classes.max() + 1))
    # With the selector's seed, this sample lies within the selector's own.
    pool = feed.pool.take(sample_by_class(classes, size, np.random.default_rng(0)))
    pooled = pool.features
    if settings.fine_tune and stages.whitening(encoder):  # The stem then ends in a whole map.
        run = Traced(functools.partial(stages.unwhitened, encoder))
        pooled = np.concatenate([run(x) for x in pool.chunks()])
    features, groups = features_of([pool.examples], [pooled]), pool.examples.groups
    scores = doubts_of(features, pool.labels, pool.rows if groups is None else groups).scores
    if suspects := np.sum(scores >= SUSPECT):
        _LOG.info(
            "The labels of %d training rows are in doubt, so those will not be stored as examples. "
            "tfboundary audit lists such rows.",
            suspects,
        )
    is_unfit = scores >= _UNFIT_TO_STORE
    return dataclasses.replace(feed, vetting=Vetting(pool.rows[~is_unfit], pool.rows[is_unfit]))


def balanced(feed: ArrayFeed) -> ArrayFeed:
    """With weights by which every class counts as much as every other, and a row one on average."""
    _, classes, counts = np.unique(feed.pool.labels, return_inverse=True, return_counts=True)
    return feed.weighted((counts.mean() / counts)[classes])
