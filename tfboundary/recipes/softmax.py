"""The baseline: the same encoder under a softmax, with the same batches, schedule and compiler."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from sklearn.preprocessing import normalize

from tfboundary import data
from tfboundary.classifier.evaluation import recall_by_label
from tfboundary.data import Examples, InputSpec
from tfboundary.data.examples import chunks
from tfboundary.paths import PathLike, atomic_path
from tfboundary.recipes.schedule import published_adam
from tfboundary.recipes.settings import Settings
from tfboundary.store.labels import as_labels, class_indices
from tfboundary.training import stages, steps
from tfboundary.training.feeding.array_data import ArrayData
from tfboundary.training.feeding.sampler import Sampler
from tfboundary.training.run import check_converging
from tfboundary.training.traced import Traced


@keras.saving.register_keras_serializable(package="tfboundary")
class SoftmaxNetwork(keras.Model):
    """An encoder with a linear layer on top. Called, it gives logits in the order of `classes`."""

    def __init__(self, encoder: keras.Model, classes: Any, spec: InputSpec, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.encoder, self.classes, self.spec = encoder, np.asarray(classes), spec
        self.logits = keras.layers.Dense(len(classes), dtype="float32")
        if not encoder.built:
            encoder(keras.Input(spec.shape))
        self(np.zeros((1, *spec.shape), spec.dtype))

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        return self.logits(stages.encode(self.encoder, inputs, training)[0])

    def prepare(
        self, examples: Examples, settings: Settings
    ) -> tuple[tf.data.Dataset, list[keras.callbacks.Callback]]:
        """Compiles the network, and returns the batches and the callbacks to fit it with."""
        assert settings.epochs and settings.learning_rate
        rows = ArrayData(examples, None, None, None, examples.spec)
        indices = class_indices(rows.pool.labels, self.classes)
        sampler = Sampler(indices, min(settings.batch_rows, len(examples)), settings.seed)
        total_steps = settings.epochs * len(sampler)
        now = {"epoch": 0}
        callbacks = [
            keras.callbacks.LambdaCallback(
                on_epoch_begin=lambda epoch, _: now.update(epoch=epoch), on_epoch_end=self._check
            )
        ]
        decay = settings.weight_decay or None
        if settings.preset == "paper":
            optimizer, drops = published_adam(settings.learning_rate, settings.epochs, decay)
            callbacks.append(drops)
        else:
            rate = keras.optimizers.schedules.CosineDecay(settings.learning_rate, total_steps)
            optimizer = keras.optimizers.Adam(rate, weight_decay=decay)
        short_steps = steps.takes_short_steps(self)
        self.compile(
            optimizer,
            keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            metrics=["accuracy"],
            steps_per_execution=steps.steps_at_once(len(sampler)) if short_steps else 1,
            jit_compile=short_steps or "auto",
        )
        return rows.training_batches(self.classes, None, sampler, lambda: now["epoch"]), callbacks

    def fit_examples(
        self,
        examples: Examples,
        settings: Settings,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        first_epoch: int = 0,
    ) -> None:
        with self.distribute_strategy.scope():
            batches, own = self.prepare(examples, settings)
        self.fit(
            batches,
            epochs=settings.epochs,
            initial_epoch=first_epoch,
            callbacks=[*own, *callbacks],
            shuffle=False,
            verbose=0,
        )

    def start_at_class_means(self, examples: Examples) -> None:
        """A pretrained encoder's head starts well fitted, so the softmax above it should too."""
        pool = ArrayData(examples, None, None, None, examples.spec).pool
        embed = Traced(lambda x: stages.encode(self.encoder, x, training=False)[0])
        embeddings = np.concatenate([embed(x) for x in pool.fed_chunks()])
        means = normalize([embeddings[pool.labels == each].mean(axis=0) for each in self.classes])
        self.logits.kernel.assign(means.T * np.linalg.norm(embeddings[0]))

    def _check(self, epoch: int, logs: dict[str, float]) -> None:
        check_converging(self, epoch, logs["loss"])

    def probabilities(self, examples: Examples) -> np.ndarray:
        inputs = data.prepare(examples, self.spec).inputs
        # Under a strategy, `predict_on_batch` would repeat the rows for each replica.
        answer = Traced(self)
        logits = np.concatenate([answer(x) for x in chunks(inputs)])
        return np.asarray(keras.ops.softmax(logits))

    def figures(self, examples: Examples) -> dict[str, Any]:
        """Those keys of `Evaluation.to_json` that need no stored examples."""
        labels = as_labels(examples.labels, len(examples))
        truth = class_indices(labels, self.classes)
        right = self.probabilities(examples).argmax(axis=1) == truth
        return {
            "error": float(np.mean(~right)),
            "examples": len(labels),
            "stored_examples": 0,
            "examples_of_other_classes": int(np.sum(truth < 0)),
            "recall": recall_by_label(labels, right),
        }

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        with atomic_path(filepath) as scratch:
            super().save(scratch, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            "classes": self.classes.tolist(),
            "spec": self.spec.to_json(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "SoftmaxNetwork":
        encoder = keras.saving.deserialize_keras_object(config["encoder"], custom_objects)
        return cls(**{**config, "encoder": encoder, "spec": InputSpec.from_json(config["spec"])})
