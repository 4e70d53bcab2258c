"""The baseline: the same encoder under a softmax, with the same batches, schedule and compiler."""

import itertools
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary.core.classifier import chunks
from tfboundary.core.labels import class_indices
from tfboundary.data import Examples
from tfboundary.training import stages, steps
from tfboundary.training.array_data import ArrayData
from tfboundary.training.sampler import Sampler


class SoftmaxNetwork:
    """An encoder with a linear layer and a softmax on top.

    Attributes:
        network: Inputs to logits.
        classes: The labels, in the logits' order.
    """

    def __init__(self, encoder: keras.Model, classes: np.ndarray) -> None:
        self.encoder, self.classes = encoder, classes
        self.network = keras.Sequential([encoder, keras.layers.Dense(len(classes))])

    def prepare(
        self,
        examples: Examples,
        epochs: int,
        batch_size: int,
        learning_rate: float = 1e-3,
        seed: int = 0,
    ) -> tf.data.Dataset:
        """Compiles the network, and returns the batches to fit it on."""
        data = ArrayData(examples, None, None, None, examples.spec)
        sampler = Sampler(class_indices(data.pool.labels, self.classes), batch_size, seed)
        short_steps = stages.trains_only_dense_layers(self.encoder)
        schedule = keras.optimizers.schedules.CosineDecay(learning_rate, epochs * len(sampler))
        self.network.compile(
            keras.optimizers.Adam(schedule),
            keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            metrics=["accuracy"],
            steps_per_execution=steps.steps_at_once(len(sampler)) if short_steps else 1,
            jit_compile=short_steps or "auto",
        )
        return data.training_batches(self.classes, None, sampler, itertools.count().__next__)

    def fit(self, examples: Examples, epochs: int, *schedule: Any) -> "SoftmaxNetwork":
        """Takes `prepare`'s arguments."""
        batches = self.prepare(examples, epochs, *schedule)
        self.network.fit(batches, epochs=epochs, shuffle=False, verbose=0)
        return self

    def probabilities(self, examples: Examples) -> np.ndarray:
        logits = np.concatenate([self.network.predict_on_batch(x) for x in chunks(examples.inputs)])
        return np.asarray(keras.ops.softmax(logits))

    def error(self, examples: Examples) -> float:
        return float(
            np.mean(self.classes[self.probabilities(examples).argmax(1)] != examples.labels)
        )
