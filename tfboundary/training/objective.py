"""The loss of one training batch, and the rate at which it is applied."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfboundary.data.examples import chunks
from tfboundary.layers import DifferentiableBoundarySet, DifferentiableBoundaryTree
from tfboundary.layers.batch_vote import BatchVote
from tfboundary.layers.nca import nca_losses
from tfboundary.layers.relevance import relevance_losses
from tfboundary.training import stages
from tfboundary.training.decoys import Decoys, decoy_pictures
from tfboundary.training.feeding.parts import Part
from tfboundary.training.likeness import Likeness, sample_rows
from tfboundary.training.options import Options
from tfboundary.training.replicas import whole_batch

DEFAULT_BOUNDARY_SIZE = 100


class Judged(NamedTuple):
    """A global batch's loss and vote, with its labels and any sample weights."""

    loss: tf.Tensor
    vote: BatchVote
    labels: tf.Tensor
    weights: tf.Tensor | None


class Objective:
    """The DBS or DBT loss, plus the NCA, relevance and decoy terms."""

    def __init__(self, options: Options, batch_size: int | None = None) -> None:
        half = DEFAULT_BOUNDARY_SIZE if batch_size is None else max(1, batch_size // 2)
        shared = options.boundary_size or half, options.sigma, options.squared, options.query_all
        self.layer: Any = (
            DifferentiableBoundarySet(*shared)
            if options.method == "dbs"
            else DifferentiableBoundaryTree(*shared, node_gradients=options.method == "dbt_v2")
        )
        self._options = options
        self.likeness = Likeness()
        self.decoys: Decoys | None = None

    @classmethod
    def adapted(
        cls, options: Options, encoder: keras.Layer, optimizer: Any, pool: Part, batch_size: int
    ) -> "Objective":
        """With the added terms fitted to the training data."""
        objective = cls(options, batch_size)
        has_stem, pictures = stages.stem_length(encoder) > 0, pool.examples.spec.kind == "image"
        # A stem's vectors are short and made for comparing, so they are used whole.
        if options.relevance and not has_stem:
            objective.likeness = Likeness(
                pool.fed[sample_rows(len(pool), pool.fed.shape[1:])], pictures
            )
        if options.decoys and pictures:
            bank = decoy_pictures(pool.examples, options.seed)
            if pool.features is not None:
                bank = np.concatenate([stages.run_stem(encoder, part) for part in chunks(bank)])
            objective.decoys = Decoys(bank, batch_size, lambda: optimizer.iterations)
        return objective

    def __call__(
        self, encoder: keras.Layer, x: Any, labels: tf.Tensor, looks: Any, weights: Any, **tree: Any
    ) -> Judged:
        """Takes one replica's share of a batch. A DBT may be given the `parents` of a tree."""
        real = slice(None)
        if self.decoys is not None:
            x = keras.tree.map_structure(self.decoys.appended_to, x)
            real = slice(-self.decoys.count)
        embeddings, features = stages.encode(encoder, x, training=True)
        if self._options.relevance and looks is None:
            looks = self.likeness(features)[real]
        # Replicas share one boundary set, so each computes the loss of the global batch.
        rows, labels, looks, weights = whole_batch(embeddings[real], labels, looks, weights)
        vote = self.layer.vote(rows, labels, **tree)
        losses = vote.losses
        if share := self._options.nca:
            losses = (1 - share) * losses + share * nca_losses(vote)
        if self._options.relevance:
            # Forming clusters takes a deep encoder, not a small head on frozen features.
            heavy_tail = not stages.stem_length(encoder)
            losses += self._options.relevance * relevance_losses(vote, looks, heavy_tail)
        loss = vote.mean(losses, weights)
        if self.decoys is not None:
            loss += self.decoys.loss(embeddings[real.stop :], rows, vote)
        return Judged(loss, vote, labels, weights)


class CosineDecay:
    """Takes the learning rate to zero over one fit.

    The rate is scaled only during an update, so that a saved optimiser has its full rate and can
    train on, which one with a Keras schedule cannot.
    """

    def __init__(self, optimizer: Any, total_steps: int) -> None:
        self._optimizer, self._total_steps = optimizer, total_steps
        self._step = tf.Variable(
            0, trainable=False, aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA
        )

    def resume_at(self, step: int) -> None:
        self._step.assign(step)

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        rate = self._optimizer.learning_rate
        full = tf.identity(keras.ops.convert_to_tensor(rate))
        progress = tf.minimum(tf.cast(self._step, full.dtype) / self._total_steps, 1.0)
        rate.assign(full * (1 + tf.cos(math.pi * progress)) / 2)
        yield
        rate.assign(full)
        self._step.assign_add(1)
