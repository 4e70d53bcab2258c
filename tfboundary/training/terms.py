"""What a term of the loss is given, and what it gives."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from tfboundary.data import Examples
from tfboundary.layers.batch_vote import BatchVote
from tfboundary.training.options import Options


class Setup(NamedTuple):
    """What is known before training. Outside `fit` there are no examples.

    `largest_class` is as in `Batches`.
    """

    options: Options
    encoder: keras.Layer
    optimizer: keras.Optimizer
    batch_size: int
    examples: Examples | None
    largest_class: int | None = None


class Embedded(NamedTuple):
    """One batch, after the encoder and the vote.

    Attributes:
        embeddings: [n, width] of all replicas' rows, like `labels` and any sample `weights`.
        vote: That of the batch's boundary set or tree.
        features: The stem's output for this replica's rows, or their inputs if there is no stem.
        extra: The embeddings of the rows that this term added to the batch.
    """

    embeddings: tf.Tensor
    labels: tf.Tensor
    weights: tf.Tensor | None
    vote: BatchVote
    features: tf.Tensor
    extra: tf.Tensor | None = None

    def mean(self, losses: tf.Tensor) -> tf.Tensor:
        """The weighted mean of [n] losses over the rows that are queries."""
        return self.vote.mean(losses, self.weights)


class Term(NamedTuple):
    """A scalar to add to the loss, and any rows, in the form of `features`, to embed for it."""

    loss: Callable[[Embedded], tf.Tensor]
    extra_rows: Callable[[], tf.Tensor] | None = None
