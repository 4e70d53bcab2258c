"""`BoundaryModel`: trains an encoder with DBS, then classifies by a few stored examples."""

import contextlib
import dataclasses
import functools
import logging
import random
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary.classifier import calibration
from tfboundary.classifier.engine import check_finite
from tfboundary.classifier.votes import Votes
from tfboundary.data import streams
from tfboundary.data.examples import chunk_rows
from tfboundary.errors import BoundaryError, DataError, FileFormatError
from tfboundary.store.labels import class_indices
from tfboundary.store.store import Index, Store
from tfboundary.training import replicas, stages, worker_loop
from tfboundary.training.feeding import feeds
from tfboundary.training.feeding.array_data import ArrayData
from tfboundary.training.feeding.parts import Part
from tfboundary.training.feeding.stream_data import STRAY_LABEL
from tfboundary.training.objective import CosineDecay, Objective
from tfboundary.training.options import PUBLISHED, Options
from tfboundary.training.run import Data, Run, read_data, test_batches
from tfboundary.training.steps import StepsModel
from tfboundary.training.store_builder import StoreBuilder
from tfboundary.training.traced import Traced

_LOG = logging.getLogger("tfboundary")


@keras.saving.register_keras_serializable(package="tfboundary")
class BoundaryModel(StepsModel):
    """A classifier made of a learned embedding and a few real training examples.

    Args:
        encoder: Any Keras model from one input tensor to one vector a row. If it is a Sequential
            whose first layers have `trainable=False`, their output is computed once a fit.
        max_examples: How many examples `fit` stores. By default three a class, and at least 30.
        method: The training loss. "dbs" is the boundary set's. "dbt_v1" and "dbt_v2" are the
            boundary tree's, with gradients through the queries alone or through the nodes too.
        per_example: For a tree's loss, whether each query takes an optimiser step of its own, as
            published, rather than each batch. It is far slower.
        selection: "budget" picks the examples that best cover and classify the data. "online" is
            the paper's rule, which keeps every row that those before it get wrong.
        index: "set" scans the examples, "tree" descends a boundary tree, "forest" several.
        trees: The size of a forest.
        neighbors: How many of the nearest classes vote, in a set or a tree.
        boundary_size: N_b, the rows of a batch that its boundary set is built from. By default
            half the batch.
        sigma: The temperature of the training softmax.
        squared: Whether training uses squared distances.
        query_all: Whether the boundary rows are queries too. False is the published form.
        nca: The share of the loss in which all the boundary rows vote, rather than only those
            that the set or tree keeps. It speeds up a dense encoder, but can make new classes
            harder to flag and to enroll. Zero is the published form.
        relevance: The weight of the loss that keeps look-alikes near each other, so that the
            examples shown resemble the query. Zero is the published form.
        decoys: For pictures, whether each batch gains a few blank or noisy ones, to be kept far
            from every class so that such inputs are unknown. False is the published form.
        seed: Fixes the batches and the validation split. By default it is drawn from the state
            that `keras.utils.set_random_seed` sets.
    """

    def __init__(
        self,
        encoder: keras.Layer,
        max_examples: int | None = None,
        *,
        method: str = "dbs",
        per_example: bool = False,
        selection: str = "budget",
        index: Index = "set",
        trees: int = 10,
        neighbors: int = 5,
        boundary_size: int | None = None,
        sigma: float = 1.0,
        squared: bool = False,
        query_all: bool = True,
        nca: float = 0.0,
        relevance: float = 0.3,
        decoys: bool = True,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        options = Options(
            max_examples=max_examples,
            method=method,
            per_example=per_example,
            selection=selection,
            index=index,
            trees=trees,
            neighbors=neighbors,
            boundary_size=boundary_size,
            sigma=float(sigma),
            squared=squared,
            query_all=query_all,
            nca=float(nca),
            relevance=float(relevance),
            decoys=decoys,
            seed=random.getrandbits(31) if seed is None else seed,
        )
        super().__init__(encoder, options, **kwargs)

    @classmethod
    def as_published(cls, encoder: keras.Layer, **options: Any) -> "BoundaryModel":
        """The paper's algorithm with none of our additions, unless `options` say otherwise."""
        return cls(encoder, **{**PUBLISHED, **options})

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: Any = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool = True,
        class_weight: Mapping[Any, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: Any = 1,
        *,
        ids: Any = None,
    ) -> keras.callbacks.History:
        """Trains the encoder, then selects the stored examples. As in Keras, except as follows.

        Args:
            x: An array, `tfboundary.data.Examples`, or a dataset of (inputs, labels[, weights]).
            y: Integers, strings or one-hot rows.
            batch_size: By default between 64 and 200, by the size of the data.
            validation_split: A stratified random share, rather than the last rows.
            validation_data: Also calibrates the probabilities and the unknown threshold.
            class_weight: Keyed by your own labels.
            ids: Your own ids for the rows. By default, on a first fit, the row numbers. A dataset
                gives them as `({"inputs": ..., "ids": ...}, labels)`.
        """
        if not self.compiled:
            raise BoundaryError("The model is not compiled. Call compile() before fit().")
        given = streams.Batch(x, y, sample_weight, ids)
        data = self._read(given, batch_size, steps_per_epoch, "steps_per_epoch")
        spec, validation = data.pool.examples.spec, None
        if validation_data is not None:
            given = streams.unpack(validation_data)
            validation = read_data(given, spec, batch_size, validation_steps, "validation_steps")
        elif validation_split:
            if not isinstance(data, ArrayData):
                raise BoundaryError("A dataset cannot be split. Pass validation_data instead.")
            validation = data.hold_out(validation_split, self._options.seed)
        self._cache_features(data, validation)
        builder = self._builder(data)
        run = Run(
            data,
            builder.classes,
            functools.partial(
                Objective.adapted, self._options, self.encoder, self.optimizer, data.pool
            ),
            self._options,
            functools.partial(self._count_stored, builder),
            batch_size=batch_size,
            shuffle=shuffle,
            class_weight=class_weight,
            steps_per_epoch=steps_per_epoch,
        )
        callbacks = keras.tree.flatten(getattr(callbacks, "callbacks", callbacks or []))
        if self._decays(callbacks):
            with self.distribute_strategy.scope():
                run.decay = CosineDecay(self.optimizer, max(1, epochs * run.steps))
        if validation is not None:
            size = validation_batch_size or chunk_rows(spec.shape)
            run.validation = test_batches(validation, builder.classes, size)
        own_steps = None if isinstance(data, ArrayData) else steps_per_epoch
        self._engine.reselect = functools.partial(self._select, builder, validation, quick=True)
        self._engine.reselected = False
        try:
            with self._running(run, data.one_hot, epochs, callbacks, own_steps):
                span = range(initial_epoch, epochs)
                history = self._loop(run, callbacks, span, own_steps, validation_freq, verbose)
        except tf.errors.InvalidArgumentError as error:
            if STRAY_LABEL in error.message:
                raise DataError(STRAY_LABEL) from None
            raise
        except KeyboardInterrupt:
            # Stopping a notebook's cell should leave a model that answers.
            with contextlib.suppress(BoundaryError):
                self._select(builder, validation, quick=True)
            raise
        finally:
            self._engine.reselect = None
        self._select(builder, validation, quick=False)
        return history

    def select_examples(self, x: Any, y: Any = None, *, ids: Any = None) -> None:
        """Does the last part of `fit` alone: selects the stored examples, with no training."""
        data = self._read(streams.Batch(x, y, None, ids), None, None, "a finite dataset")
        self._select(self._builder(data), None, quick=False)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: Any = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Returns the cross-entropy and the metrics of the stored examples' answers."""
        with self._engine.using_store() as store:
            if self._run is None or x is not self._run.validation:
                given = streams.Batch(x, y, sample_weight, None)
                data = read_data(given, store.spec, batch_size, steps)
                self._note_label_form(data.one_hot)
                x = test_batches(data, store.classes, batch_size or self._engine.batch_limit(store))
                steps = steps if isinstance(data, ArrayData) else None
            if replicas.spans_workers(self.distribute_strategy):
                scores = worker_loop.evaluate(self, x, steps)
                values = list(scores.values())
                return scores if return_dict else values if len(values) > 1 else values[0]
            return super().evaluate(
                x,
                verbose=verbose,
                steps=steps,
                callbacks=callbacks,
                return_dict=return_dict,
                **kwargs,
            )

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        return self.evaluate(x, y, len(x), 0, sample_weight, return_dict=return_dict)

    def get_config(self) -> dict[str, Any]:
        return {
            **keras.Layer.get_config(self),
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            **dataclasses.asdict(self._options),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "BoundaryModel":
        known = {
            "encoder",
            "name",
            "trainable",
            "dtype",
            "activity_regularizer",
            *Options.__annotations__,
        }
        if cls is BoundaryModel and (unknown := set(config) - known):
            raise FileFormatError(
                f"The model has the option {min(unknown)}, which this release lacks. Upgrade "
                "tfboundary."
            )
        encoder = keras.saving.deserialize_keras_object(config["encoder"], custom_objects)
        return cls(**{**config, "encoder": encoder})

    def _read(
        self, given: streams.Batch, batch_size: int | None, steps: int | None, steps_name: str
    ) -> Data:
        infer = functools.partial(feeds.spec_for, encoder=self.encoder)
        data = read_data(
            given,
            self._engine.store.spec if self._engine.store else infer,
            batch_size,
            steps,
            steps_name,
        )
        self._try_encoder(data.pool.examples.inputs[:1])
        return data

    def _try_encoder(self, inputs: np.ndarray) -> None:
        """Builds the encoder, and finds out now whether it suits the inputs."""
        try:
            with self.distribute_strategy.scope():
                self.build((None, *inputs.shape[1:]))
            self._engine.embed_batch(inputs)
        except BoundaryError:
            raise
        except ValueError as error:
            raise BoundaryError(
                f"The encoder does not take inputs of shape {inputs.shape[1:]}. {error}"
            ) from error

    def _cache_features(self, *sources: Data | None) -> None:
        if stages.stem_length(self.encoder):
            stem = Traced(functools.partial(stages.run_stem, self.encoder))
            for source in sources:
                if isinstance(source, ArrayData):
                    source.cache_features(lambda inputs: stem(inputs).numpy())

    def _builder(self, data: Data) -> StoreBuilder:
        empty = Store(data.pool.examples.spec, np.zeros(0, np.int64), (), fingerprint="")
        return StoreBuilder(self._engine.store or empty, data, self._options)

    def _count_stored(self, builder: StoreBuilder) -> int:
        if self._options.selection == "budget":
            return builder.planned_size
        return len(self.examples)

    def _select(self, builder: StoreBuilder, validation: Data | None, quick: bool) -> None:
        def embed(part: Part) -> np.ndarray:
            embeddings = np.concatenate([self._engine.embed_batch(x) for x in part.fed_chunks()])
            check_finite(embeddings)
            return embeddings

        with self._engine.lock:
            store = builder.build(embed, stages.fingerprint(self.encoder), quick)
            self._engine.install(store)
            if validation is not None:
                held_out = validation.pool
                votes = Votes.concatenate(
                    [self._engine.vote_batch(x) for x in held_out.fed_chunks()]
                )
                truth = class_indices(held_out.labels, store.classes)
                self._engine.install(calibration.calibrated(store, votes, truth, warn=not quick))
            elif builder.had_threshold and not quick:
                _LOG.warning("With no validation rows the unknown threshold is unset. Calibrate.")
