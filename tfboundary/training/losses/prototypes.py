"""The vote of as many real rows as will be stored, which join every batch.

A batch's own boundary set is its oddest rows, and another each step. That serves an encoder which
can draw each class to a point. A smaller one does better to train for the few that will answer.
"""

import numpy as np
import tensorflow as tf

from tfboundary.auditing.features import features_of
from tfboundary.data.labels import class_indices
from tfboundary.layers.distances import bounded, masked_logsumexp, safe_sqrt, squared_distances
from tfboundary.neighbors.selection import choose_budget, sample_by_class, select_examples
from tfboundary.training import stages
from tfboundary.training.feeding.feed import Part
from tfboundary.training.terms import Embedded, Setup, Term

_JUDGES = 4_000


def term(setup: Setup) -> Term | None:
    options, pool = setup.options, setup.pool
    if not (options.prototypes and pool):
        return None
    pool = pool.take(_chosen(pool, options.max_examples))
    rows = tf.concat([stages.features(setup.encoder, x) for x in pool.chunks()], axis=0)
    owners = class_indices(pool.labels, setup.classes)

    def loss(batch: Embedded) -> tf.Tensor:
        both = bounded(tf.concat([batch.embeddings, batch.extra], axis=0))
        squares = squared_distances(both[: -len(owners)], both[-len(owners) :])
        logits = (squares if options.squared else safe_sqrt(squares)) / -options.sigma
        is_own = tf.equal(batch.labels[:, None], tf.cast(owners, batch.labels.dtype))
        losses = masked_logsumexp(logits, True) - masked_logsumexp(logits, is_own)
        return options.prototypes * batch.mean(tf.where(tf.reduce_any(is_own, 1), losses, 0.0))

    return Term(loss, lambda: rows)


def _chosen(pool: Part, max_examples: int | None) -> np.ndarray:
    """Selected by the inputs and not by the embedding, so that a resumed run has the same."""
    rows = np.arange(len(pool)) if pool.weights is None else np.flatnonzero(pool.weights)
    classes = np.unique(pool.labels[rows], return_inverse=True)[1]
    budget = choose_budget(max_examples, classes.max() + 1)
    judges = sample_by_class(classes, max(_JUDGES, 4 * budget), np.random.default_rng(0))
    sample = pool.take(rows[judges])
    features = features_of([sample.examples], [sample.features])
    return rows[judges[select_examples(features, classes[judges], budget, _JUDGES)]]
