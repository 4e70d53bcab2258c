"""Feeds a model's Keras metrics."""

import keras
import tensorflow as tf

from tfboundary.errors import BoundaryError
from tfboundary.training.loop import Logs


class Scores:
    """Metrics are built for the first labels that they see, so they always get that form."""

    def __init__(self, model: keras.Model) -> None:
        self._model = model
        self._one_hot: bool | None = None

    def prepare(self, classes: int, one_hot: bool) -> None:
        """Builds the metrics, so that a step makes no variables, and checks that they suit."""
        self._one_hot = one_hot if self._one_hot is None else self._one_hot
        labels = tf.zeros(3, tf.int32)
        try:
            with self._model.distribute_strategy.scope():
                self._add_metrics(labels, tf.one_hot(labels, classes), None)
        except (ValueError, tf.errors.InvalidArgumentError) as error:
            raise BoundaryError(
                "A metric does not suit these labels and a probability for each class. Sparse "
                "metrics need integers or strings; AUC and Precision need one-hot rows."
            ) from error

    def add_loss(self, loss: tf.Tensor, labels: tf.Tensor) -> Logs:
        tracker = self._model.metrics[0]
        tracker.update_state(loss, sample_weight=tf.shape(labels)[0])
        return {"loss": tracker.result()}

    def add(
        self,
        loss: tf.Tensor,
        labels: tf.Tensor,
        probabilities: tf.Tensor,
        weights: tf.Tensor | None,
    ) -> Logs:
        self.add_loss(loss, labels)
        return self._add_metrics(labels, probabilities, weights)

    def _add_metrics(
        self, labels: tf.Tensor, probabilities: tf.Tensor, weights: tf.Tensor | None
    ) -> Logs:
        if self._one_hot:
            # An unseen class has no column, so the least likely one stands in as a sure error.
            least_likely = tf.argmin(probabilities, axis=1, output_type=labels.dtype)
            labels = tf.one_hot(tf.where(labels < 0, least_likely, labels), probabilities.shape[1])
        return self._model.compute_metrics(None, labels, probabilities, weights)
