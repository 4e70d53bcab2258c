"""The loss of one training batch, and the step that lowers it."""

import keras
import tensorflow as tf

from tfboundary import lazy
from tfboundary.layers import DifferentiableBoundarySet, DifferentiableBoundaryTree
from tfboundary.training import losses, stages
from tfboundary.training.options import Options
from tfboundary.training.per_example import step_for_each_query
from tfboundary.training.replicas import whole_batch
from tfboundary.training.terms import Embedded, Setup


def boundary_size(options: Options, batch_size: int) -> int:
    return options.boundary_size or max(1, batch_size // 2)


def penalties(encoder: keras.Layer) -> tf.Tensor | float:
    """What the encoder's regularisers and `add_loss` calls add."""
    return sum(tf.reduce_sum(tf.cast(loss, tf.float32)) for loss in encoder.losses)


class Objective:
    """The DBS or DBT loss, plus each term in `losses/` that the options switch on."""

    def __init__(self, setup: Setup, xla: bool = False) -> None:
        """`xla` is for the loop of per-example steps. Any other step is compiled whole."""
        options, self._encoder, self._optimizer = setup[:3]
        size = boundary_size(options, setup.batch_size)
        shared = size, options.sigma, options.squared, options.query_all
        self._layer: keras.Layer = (
            DifferentiableBoundarySet(*shared)
            if options.method == "dbs"
            else DifferentiableBoundaryTree(*shared, node_gradients=options.method == "dbt_v2")
        )
        self._layer.largest_class = setup.largest_class
        self._per_example, self._xla = options.per_example, xla
        modules = (lazy.module_named(losses, name) for name in lazy.module_names(losses))
        self._terms = [term for module in modules if (term := module.term(setup))]

    def __call__(
        self, x: stages.Inputs, labels: tf.Tensor, weights: tf.Tensor | None, **tree: tf.Tensor
    ) -> tuple[tf.Tensor, Embedded]:
        """Takes one replica's share of a batch. A DBT may be given the `parents` of a tree."""
        features = stages.features(self._encoder, x)
        added = [tf.cast(t.extra_rows(), features.dtype) for t in self._terms if t.extra_rows]
        together = stages.Features(tf.concat([features, *added], axis=0))
        own, extras = stages.encode(self._encoder, together, training=True), list[tf.Tensor]()
        for rows in reversed(added):
            own, extras = own[: -rows.shape[0]], [own[-rows.shape[0] :], *extras]
        # Replicas share one boundary set, so each computes the loss of the global batch.
        own, labels, weights = whole_batch(own, labels, weights)
        batch = Embedded(own, labels, weights, self._layer.vote(own, labels, **tree), features)
        loss = batch.mean(batch.vote.losses) + penalties(self._encoder)
        for term in self._terms:
            loss += term.loss(batch._replace(extra=extras.pop(0) if term.extra_rows else None))
        return loss, batch

    def step(
        self,
        variables: list[keras.Variable],
        x: stages.Inputs,
        labels: tf.Tensor,
        weights: tf.Tensor | None,
    ) -> tuple[tf.Tensor, Embedded]:
        """Updates the variables, and returns the loss and the batch from before that."""

        def descend(*batch: tf.Tensor, **tree: tf.Tensor) -> tuple[tf.Tensor, Embedded]:
            replicas = tf.distribute.get_strategy().num_replicas_in_sync
            with tf.GradientTape() as tape:
                loss, embedded = self(*batch, **tree)
                scaled = self._optimizer.scale_loss(loss / replicas)
            if variables:
                gradients = tape.gradient(scaled, variables)
                self._optimizer.apply_gradients(zip(gradients, variables, strict=True))
            return loss, embedded

        if not self._per_example:
            return descend(x, labels, weights)
        embeddings = stages.encode(self._encoder, x, training=True)
        parents = self._layer.grow(embeddings, labels)
        vote = self._layer.vote(embeddings, labels, parents)
        step_for_each_query(parents, (x, labels, weights), descend, self._xla)
        return vote.mean(vote.losses, weights), Embedded(embeddings, labels, weights, vote, x)
