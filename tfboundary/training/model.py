"""`BoundaryModel`: Keras's interface to an encoder, a live store and a trainer."""

import dataclasses
import itertools
import logging
from collections.abc import Callable, Collection, Iterable, Mapping, Sized
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfboundary import data, declared
from tfboundary.classifier.base import ExampleClassifier
from tfboundary.classifier.engine import check_finite, check_taught
from tfboundary.classifier.overwriting import ModelOrigin
from tfboundary.classifier.summary import describe
from tfboundary.data import streams
from tfboundary.data.examples import Rows
from tfboundary.errors import BoundaryError, DataError, FileFormatError
from tfboundary.paths import PathLike
from tfboundary.store import store_format
from tfboundary.training import keras_files, loop, stages
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.feeding.feed import Batch
from tfboundary.training.feeding.reading import read
from tfboundary.training.keras_files import STORE_PARTS
from tfboundary.training.live_store import LiveStore
from tfboundary.training.options import PUBLISHED, Options
from tfboundary.training.traced import Traced
from tfboundary.training.trainer import Compiled, Trainer

_LOG = logging.getLogger("tfboundary")

Config = dict[str, Any]


@keras.saving.register_keras_serializable(package="tfboundary")
class BoundaryModel(ExampleClassifier, keras.Model):
    """A classifier made of a learned embedding and a few real training examples.

    >>> encoder = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(16)])
    >>> model = tfb.BoundaryModel(encoder, max_examples=20)
    >>> model.compile("adam", metrics=["accuracy"])
    >>> history = model.fit(x, y, epochs=2, verbose=0)
    >>> len(model.examples)
    20
    """

    _engine: LiveStore

    def __init__(
        self, encoder: keras.Layer, max_examples: int | None = None, **kwargs: Any
    ) -> None:
        """`encoder` is any Keras model from one tensor to one vector a row.

        If it is a Sequential whose first layers have `trainable=False`, their output is computed
        once a fit.
        """
        given = {name: kwargs.pop(name) for name in declared.names(Options) if name in kwargs}
        options = Options(max_examples=max_examples, **given)
        keras.Model.__init__(self, **kwargs)
        if not isinstance(encoder, keras.Layer):
            raise BoundaryError(f"The encoder must be a Keras model or layer, found {encoder!r}.")
        self.encoder, self._engine, self._origin = encoder, LiveStore(encoder), ModelOrigin()
        self._trainer = Trainer(self, self._engine, options, Compiled())
        # Without XLA, which would compile anew for each batch size and each enrolment.
        self._predict = Traced(self.predict_step, assumes=self._engine.baked_in)
        if encoder.built:
            self.built = True

    declared.spell_out(__init__, Options)

    @classmethod
    def as_published(cls, encoder: keras.Layer, **options: object) -> "BoundaryModel":
        """The paper's algorithm with none of our additions, unless `options` say otherwise."""
        config: Config = {**PUBLISHED, **options}
        return cls(encoder, **config)

    @property
    def classes(self) -> np.ndarray:
        """The labels, integers or strings, in the order of `predict`'s columns."""
        # Keras reads every property while it loads weights, which must not set off a rebuild.
        return super().classes if self._engine.store is None else self._engine.store.classes.copy()

    def compile(
        self,
        optimizer: str | keras.Optimizer = "adam",
        loss: object = None,
        *,
        metrics: object = None,
        weighted_metrics: object = None,
        cosine_decay: bool | None = None,
        steps_per_execution: int | None = None,
        jit_compile: bool | str = "auto",
        **kwargs: object,
    ) -> None:
        """As in Keras, with no loss to choose.

        Args:
            optimizer: Any Keras optimiser, or its name.
            loss: Leave it out. The loss is always a cross-entropy, so naming that is harmless.
            metrics: In training they score a vote within each batch; in validation and
                `evaluate`, the stored examples.
            weighted_metrics: The same, with sample weights.
            cosine_decay: Whether each `fit` takes the learning rate down to zero. By default it
                does if the optimiser is given by name and no callback sets the rate.
            steps_per_execution: By default many, where steps are short and no callback needs each.
            jit_compile: Whether XLA compiles the training step. "auto" follows Keras on a GPU, and
                on a CPU uses it for long runs of dense layers, where alone it is faster.
            **kwargs: Keras's `run_eagerly` and `auto_scale_loss`.
        """
        loss_name = str(getattr(loss, "name", getattr(loss, "__name__", loss)))
        if loss is not None and "categorical_crossentropy" not in loss_name:
            raise BoundaryError("A BoundaryModel has its own loss. Call compile() without one.")
        options, spread = self._trainer.options, self.distribute_strategy.num_replicas_in_sync > 1
        if options.per_example and spread:
            raise BoundaryError("per_example takes one query a step, so it needs one device.")
        asked = Compiled(cosine_decay, isinstance(optimizer, str), steps_per_execution, jit_compile)
        # Nor can XLA compile the exchange of embeddings between devices.
        if (options.per_example or spread) and jit_compile == "auto":
            jit_compile = False
        super().compile(
            optimizer,
            metrics=metrics,
            weighted_metrics=weighted_metrics,
            steps_per_execution=steps_per_execution or 1,
            jit_compile=jit_compile,
            **kwargs,
        )
        if cosine_decay and not hasattr(self.optimizer.learning_rate, "assign"):
            raise BoundaryError("The optimiser has a schedule already. Drop it, or cosine_decay.")
        self._trainer = Trainer(self, self._engine, options, asked)

    def fit(
        self,
        x: object = None,
        y: ArrayLike | None = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: loop.Callbacks = None,
        validation_split: float = 0.0,
        validation_data: object = None,
        shuffle: bool = True,
        class_weight: Mapping[int | str, float] | None = None,
        sample_weight: ArrayLike | None = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | Collection[int] = 1,
        *,
        ids: ArrayLike | None = None,
    ) -> keras.callbacks.History:
        """Trains the encoder, then selects the stored examples. As in Keras, except as follows.

        Args:
            x: An array, a DataFrame, `tfboundary.data.Examples`, or a dataset of
                (inputs, labels[, weights]).
            y: Integers, strings or one-hot rows.
            batch_size: By default between 64 and 200, by the size of the data.
            validation_split: A stratified random share, rather than the last rows.
            validation_data: Also calibrates the probabilities and the unknown threshold.
            class_weight: Keyed by your own labels.
            ids: Your own ids for the rows. By default, on a first fit, the row numbers. A dataset
                gives them as `({"inputs": ..., "ids": ...}, labels)`.
        """
        self._require_compiled("fit")
        given = streams.Batch(x, y, sample_weight, ids)
        feed = read(given, self._takes(), batch_size, steps_per_epoch, "steps_per_epoch")
        validation = None
        if validation_data is not None:
            given, spec = streams.unpack(validation_data), feed.pool.examples.spec
            validation = read(given, spec, batch_size, validation_steps, "validation_steps")
        elif validation_split:
            if not isinstance(feed, ArrayFeed):
                raise BoundaryError("A dataset cannot be split. Pass validation_data instead.")
            feed, validation = feed.hold_out(validation_split, self._trainer.options.seed)
            if validation is None:
                _LOG.warning("There are too few rows to hold any out for validation.")
        return self._trainer.fit(
            feed,
            validation,
            range(initial_epoch, min(epochs, keras.config.max_epochs() or epochs)),
            batch_size=batch_size,
            steps_per_epoch=steps_per_epoch,
            shuffle=shuffle,
            class_weight=class_weight,
            validation_batch_size=validation_batch_size,
            validation_freq=validation_freq,
            callbacks=keras.tree.flatten(getattr(callbacks, "callbacks", callbacks or [])),
            verbose=verbose,
        )

    def select_examples(
        self, x: object, y: ArrayLike | None = None, *, ids: ArrayLike | None = None
    ) -> None:
        """Does the last part of `fit` alone: selects the stored examples, with no training.

        >>> model.select_examples(x[:500], y[:500])
        """
        given = streams.Batch(x, y, None, ids)
        self._trainer.select(read(given, self._takes(), steps_name="a finite dataset"))

    def evaluate(
        self,
        x: object = None,
        y: ArrayLike | None = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: ArrayLike | None = None,
        steps: int | None = None,
        callbacks: loop.Callbacks = None,
        return_dict: bool = False,
        **kwargs: object,
    ) -> Any:
        """Returns the cross-entropy and the metrics of the stored examples' answers."""
        if kwargs:
            raise BoundaryError(f"evaluate has no argument {min(kwargs)}.")
        with self._engine.using_store() as store:
            self._require_compiled("evaluate")
            feed = read(streams.Batch(x, y, sample_weight, None), store.spec, batch_size, steps)
            size = batch_size or self._engine.batch_limit()
            # A dataset's steps are its own batches, and have been counted off already.
            steps = _batch_count(feed.count, size, steps) if isinstance(feed, ArrayFeed) else None
            logs = self._trainer.evaluate(feed, size, steps, callbacks, verbose)
        return logs if return_dict else list(logs.values()) if len(logs) > 1 else logs["loss"]

    def predict(
        self,
        x: object,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: loop.Callbacks = None,
    ) -> np.ndarray:
        """Returns [n, classes] probabilities, in the order of `classes`.

        `x` is anything that `explain` takes, or a generator of batches.

        >>> model.classes[model.predict(x[:3], verbose=0).argmax(axis=1)].tolist()
        [0, 2, 4]
        """
        with self._engine.using_store() as store:
            check_taught(store)
            size, parts = batch_size or self._engine.batch_limit(), []
            if streams.is_stream(x):
                streamed = (batch.inputs for batch in streams.batches(x, steps, "steps"))
                sets: Iterable[Rows] = (data.prepare(each, store.spec).inputs for each in streamed)
                steps = None
            else:
                sets = [rows := data.prepare(x, store.spec).inputs]
                steps = _batch_count(len(rows), size, steps)
            batches = (rows[at : at + size] for rows in sets for at in range(0, len(rows), size))
            hooks, self.stop_predicting = loop.hooks_for(self, callbacks, verbose, steps), False
            hooks.on_predict_begin()
            if callbacks:
                self._engine.fresh()  # One of them may have swapped the weights.
            for number, batch in enumerate(itertools.islice(batches, steps)):
                hooks.on_predict_batch_begin(number)
                parts.append(keras.tree.map_structure(np.asarray, self._predict(batch)))
                hooks.on_predict_batch_end(number, {"outputs": parts[-1]})
                if self.stop_predicting:
                    break
            hooks.on_predict_end()
        if not parts:
            raise DataError("The dataset is empty.")
        # A subclass's `predict_step` may give more than the probabilities.
        outputs = keras.tree.map_structure(lambda *each: np.concatenate(each), *parts)
        check_finite(keras.tree.flatten(outputs)[0])
        return outputs

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """Returns [n, classes] probabilities."""
        if tf.executing_eagerly() or self._engine.store is None:
            with self._engine.using_store():
                pass
        return self._engine.vote_tensor(inputs).probabilities

    def train_step(self, data: Batch) -> loop.Logs:
        """Takes one step on a batch of (inputs, integer labels[, weights])."""
        return self._trainer.train_step(data)

    def test_step(self, data: Batch) -> loop.Logs:
        """Scores a batch of (inputs, class indices[, weights]) by the stored examples."""
        return self._trainer.test_step(data)

    def predict_on_batch(self, x: object) -> np.ndarray:
        return self.predict(x, verbose=0)

    def test_on_batch(
        self,
        x: Sized,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        return_dict: bool = False,
    ) -> Any:
        return self.evaluate(x, y, len(x), 0, sample_weight, return_dict=return_dict)

    def summary(
        self, *args: object, print_fn: Callable[..., object] | None = None, **kwargs: object
    ) -> None:
        """Prints Keras's table of layers, then the stored examples by class."""
        with self._engine.using_store() as store:
            super().summary(*args, print_fn=print_fn, **kwargs)
            (print_fn or print)(describe(store))

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: object) -> None:
        """Writes the model with its stored examples to a `.keras` file, atomically.

        Raises:
            BoundaryError: The file holds enrolled examples that this model lacks, or something
                else has changed it since this model loaded or saved it.
        """
        if not str(filepath).endswith(".keras") and kwargs.get("zipped") is not False:
            raise BoundaryError(
                f"Cannot save to {filepath}: the name must end in .keras. For weights alone call "
                "save_weights, and for a .tflite file call tfboundary.export_tflite."
            )
        with self._engine.lock:
            store = self._engine.fresh()
            keras_files.write(super().save, filepath, overwrite, kwargs, self._origin, store)

    def save_weights(self, filepath: PathLike, overwrite: bool = True, **kwargs: object) -> None:
        """Writes the weights and the stored examples to a `.weights.h5` file, atomically."""
        with self._engine.lock:
            store = self._engine.fresh()
            keras_files.write(
                super().save_weights, filepath, overwrite, kwargs, self._origin, store
            )

    def load_weights(
        self, filepath: PathLike, skip_mismatch: bool = False, **kwargs: object
    ) -> None:
        """Reads the weights and the stored examples."""
        with self._engine.lock, keras_files.reading(filepath, self._origin) as readable:
            super().load_weights(readable, skip_mismatch, **kwargs)
            self._origin.loaded(self._engine.store)

    def save_own_variables(self, store: Config) -> None:
        if (examples := self._engine.fresh()) is not None:
            for name, content in zip(STORE_PARTS, store_format.encode(examples), strict=True):
                store[name] = np.frombuffer(content, np.uint8)

    def load_own_variables(self, store: Config) -> None:
        if STORE_PARTS[0] in list(store.keys()):
            parts = (np.asarray(store[name]).tobytes() for name in STORE_PARTS)
            self._engine.install(store_format.decode(*parts))
            self._origin.loaded(self._engine.store, from_noted_file=False)

    def get_config(self) -> Config:
        return {
            **keras.Layer.get_config(self),
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            **dataclasses.asdict(self._trainer.options),
        }

    @classmethod
    def from_config(cls, config: Config, custom_objects: Config | None = None) -> "BoundaryModel":
        known = {"encoder", "name", "trainable", "dtype", "activity_regularizer"}
        if cls is BoundaryModel and (unknown := set(config) - {*known, *declared.names(Options)}):
            raise FileFormatError(
                f"The model has the option {min(unknown)}, which this release lacks. Upgrade "
                "tfboundary."
            )
        encoder = keras.saving.deserialize_keras_object(config["encoder"], custom_objects)
        # Keras loads a frozen layer's own layers as trainable, and passes on only a change.
        for layer in stages.stem(encoder):
            layer.trainable = True
            layer.trainable = False
        return cls(**{**config, "encoder": encoder})

    def get_compile_config(self) -> Config:
        if not self.compiled:
            return {}
        config, names = (
            super().get_compile_config(),
            ("optimizer", "metrics", "weighted_metrics", "run_eagerly"),
        )
        return {name: config[name] for name in names} | self._trainer.compiled._asdict()

    def compile_from_config(self, config: Config) -> None:
        arguments = keras.saving.deserialize_keras_object(config)
        named = arguments.pop("named_optimizer")
        self.compile(**arguments)
        self._trainer.compiled = self._trainer.compiled._replace(named_optimizer=named)
        if self.built:
            self.optimizer.build(self.trainable_variables)

    def get_build_config(self) -> Config | None:
        store = self._engine.store
        return (
            super().get_build_config()
            if store is None
            else {"input_shape": [None, *store.spec.shape]}
        )

    def build_from_config(self, config: Config) -> None:
        self.build(tuple(config["input_shape"]))

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        if not self.encoder.built:
            self.encoder(keras.Input(input_shape[1:]))

    def _maybe_symbolic_build(self, *args: object, **kwargs: object) -> None:
        """Under a strategy, `train_on_batch` would build a compiled loss, and there is none."""

    def _takes(self) -> data.InputSpec | keras.Layer:
        return self.encoder if self._engine.store is None else self._engine.store.spec

    def _require_compiled(self, method: str) -> None:
        if not self.compiled:
            raise BoundaryError(f"The model is not compiled. Call compile() before {method}().")


def trainer_of(model: BoundaryModel) -> Trainer:
    """For our own packages: as an attribute, it would be a promise to users."""
    return model._trainer


def _batch_count(rows: int, size: int, limit: int | None) -> int:
    return min(limit or rows, -(-rows // size))
