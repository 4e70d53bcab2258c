"""The half of `BoundaryModel` that answers: an encoder, its store, and keeping them in step."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary import data
from tfboundary._files import PathLike, atomic_path
from tfboundary.core import store_format
from tfboundary.core.classifier import ExampleClassifier, check_finite, chunk_rows
from tfboundary.core.store import Store
from tfboundary.core.summary import describe
from tfboundary.core.votes import Votes
from tfboundary.data import streams
from tfboundary.errors import BoundaryError, StoreError
from tfboundary.training import replicas, stages
from tfboundary.training.feeding.generated import Generated
from tfboundary.training.head import Head
from tfboundary.training.traced import Traced

_LOG = logging.getLogger("tfboundary")


class StoredModel(ExampleClassifier, keras.Model):
    """A Keras model that classifies by the stored examples, and never by stale ones."""

    def __init__(self, encoder: keras.Layer, **kwargs: Any) -> None:
        keras.Model.__init__(self, **kwargs)
        if not isinstance(encoder, keras.Layer):
            raise BoundaryError(f"The encoder must be a Keras model or layer, found {encoder!r}.")
        self.encoder = encoder
        self._store: Store | None = None
        self._head: Head | None = None
        # While `fit` runs, this selects the stored examples anew for the current weights.
        self._reselect: Callable[[], None] | None = None
        self._reselected = False
        self._store_lock = threading.RLock()
        self._trace_anew()
        if encoder.built:
            self.built = True

    @property
    def classes(self) -> np.ndarray:
        """The labels, integers or strings, in the order of `predict`'s columns."""
        # Keras reads every property while it loads weights, which must not set off a rebuild.
        return super().classes if self._store is None else self._store.classes.copy()

    def call(self, inputs: Any) -> tf.Tensor:
        """Returns [n, classes] probabilities."""
        if tf.executing_eagerly() or self._head is None:
            with self._using_store():
                pass
        assert self._head is not None
        return self._head(self._embed_tensor(inputs)).probabilities

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> np.ndarray:
        """Returns [n, classes] probabilities, in the order of `classes`.

        Args:
            x: Anything that `explain` takes, or a generator of batches.
            batch_size: Rows at a time. By default, as many as suit the inputs' size.
            verbose: As in Keras.
            steps: As in Keras.
            callbacks: As in Keras.
        """
        with self._using_store() as store:
            size = batch_size or self._batch_limit(store)
            if streams.is_stream(x):
                streamed = (batch.inputs for batch in streams.batches(x, steps, "steps"))
                parts: Any = (data.prepare(inputs, store.spec).inputs for inputs in streamed)
            else:
                parts = [data.prepare(x, store.spec).inputs]
                steps = min(steps or len(parts[0]), -(-len(parts[0]) // size))
            feed = Generated(
                lambda: (p[at : at + size] for p in parts for at in range(0, len(p), size)),
                tf.TensorSpec((None, *store.spec.shape), store.spec.dtype),
            )
            if replicas.spans_workers(self.distribute_strategy):
                probabilities = feed.run(lambda d: self._predict_locally(d.take(steps or -1)))
            else:
                predict = super().predict
                probabilities = feed.run(lambda d: predict(d, None, verbose, steps, callbacks))
        check_finite(probabilities)
        return probabilities

    def predict_on_batch(self, x: Any) -> np.ndarray:
        with self._using_store() as store:
            # Under a strategy, Keras's would repeat the rows for each replica.
            output = self._traced_vote(data.prepare(x, store.spec).inputs[:])
        return output.probabilities.numpy()

    def _predict_locally(self, batches: tf.data.Dataset) -> np.ndarray:
        return np.concatenate([self._traced_vote(batch).probabilities for batch in batches])

    def summary(self, *args: Any, print_fn: Any = None, **kwargs: Any) -> None:
        """Prints Keras's table of layers, then the stored examples by class."""
        with self._using_store() as store:
            super().summary(*args, print_fn=print_fn, **kwargs)
            (print_fn or print)(describe(store))

    def save(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Writes the model with its stored examples to a `.keras` file, atomically."""
        if not str(filepath).endswith(".keras") and kwargs.get("zipped") is not False:
            raise BoundaryError(
                f"Cannot save to {filepath}: the name must end in .keras. For weights alone call "
                "save_weights, and for a .tflite file call tfboundary.export_tflite."
            )
        self._write(super().save, filepath, overwrite, kwargs)

    def save_weights(self, filepath: PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """Writes the weights and the stored examples to a `.weights.h5` file, atomically."""
        self._write(super().save_weights, filepath, overwrite, kwargs)

    def _write(self, write: Any, path: PathLike, overwrite: bool, options: dict[str, Any]) -> None:
        with self._store_lock:
            self._bring_in_step()
            # Shards, folders and remote files cannot be swapped into place.
            is_one_file = not options.get("max_shard_size") and options.get("zipped") is not False
            if is_one_file and overwrite and "://" not in str(path):
                with atomic_path(path) as scratch:
                    write(scratch, **options)
            else:
                write(path, overwrite, **options)

    def save_own_variables(self, store: Any) -> None:
        self._bring_in_step()
        if self._store is not None:
            description, arrays = store_format.encode(self._store)
            store["description"] = np.frombuffer(description, np.uint8)
            store["arrays"] = np.frombuffer(arrays, np.uint8)

    def load_own_variables(self, store: Any) -> None:
        if "description" in list(store.keys()):
            parts = (np.asarray(store[name]).tobytes() for name in ("description", "arrays"))
            self._install_store(store_format.decode(*parts))

    def get_build_config(self) -> dict[str, Any] | None:
        spec = self._store and self._store.spec
        return {"input_shape": [None, *spec.shape]} if spec else super().get_build_config()

    def build_from_config(self, config: dict[str, Any]) -> None:
        self.build(tuple(config["input_shape"]))

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        if not self.encoder.built:
            self.encoder(keras.Input(input_shape[1:]))

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """All is built beforehand. Under a strategy, Keras's hook fails on uneven shards."""

    @contextlib.contextmanager
    def _using_store(self) -> Iterator[Store]:
        with self._store_lock:
            self._bring_in_step()
            if self._store is None:
                raise StoreError(
                    "The model has no stored examples yet. Call fit(x, y), or "
                    "select_examples(x, y) if the encoder is trained already."
                )
            yield self._store

    def _bring_in_step(self) -> None:
        store = self._store
        if store is None and self._reselect is None:
            return
        with tf.init_scope():
            fingerprint = stages.fingerprint(self.encoder)
            in_step = store is not None and store.fingerprint == fingerprint
            if self._reselect is not None:
                # Even an encoder that does not change needs examples from this fit's data.
                if not (in_step and self._reselected):
                    self._reselect()
                    self._reselected = True
            elif store is not None and not in_step:
                inputs = store.raw_inputs(
                    "The encoder's weights have changed, and following them",
                    "Put the weights back, or fit a new BoundaryModel on the encoder.",
                )
                trees = 1 if store.links is None else len(store.links.roots)
                store = store.reembedded(self._embed_rows(inputs), fingerprint).linked(trees)
                self._install_store(store)
                _LOG.warning(
                    "The encoder's weights have changed, so the stored examples were embedded "
                    "again and the unknown threshold is unset. For the best answers, call "
                    "select_examples and calibrate."
                )

    def _install_store(self, store: Store) -> None:
        if self._head is None or self._head.layout != Head.layout_of(store):
            self._forget_vote_traces()
        if self._head is None:
            self._head = Head(store)
        self._head.hold(store)
        self._store = store

    def _trace_anew(self) -> None:
        self._traced_embed = Traced(self._embed_tensor)
        self._forget_vote_traces()

    def _forget_vote_traces(self) -> None:
        self.test_function = self.predict_function = None
        self._traced_vote = Traced(lambda x: self._head and self._head(self._embed_tensor(x)))

    def _embed_tensor(self, x: Any) -> tf.Tensor:
        return stages.encode(self.encoder, x, training=False)[0]

    def _embed_batch(self, inputs: Any) -> np.ndarray:
        return self._traced_embed(inputs).numpy()

    def _vote_batch(self, inputs: Any) -> Votes:
        assert self._store is not None and self._head is not None
        step, parts = self._head.batch_limit(self._store), []
        for start in range(0, len(keras.tree.flatten(inputs)[0]), step):
            rows = slice(start, start + step)
            output = self._traced_vote(keras.tree.map_structure(lambda a, r=rows: a[r], inputs))
            voters, distances, weights, winners, stops, probabilities = map(np.asarray, output)
            cast = np.s_[:, : self._store.voters]
            confidences = probabilities[np.arange(len(winners)), winners]
            parts.append(
                Votes(voters[cast], distances[cast], weights[cast], winners, confidences, stops)
            )
        return Votes.concatenate(parts)

    def _batch_limit(self, store: Store) -> int:
        assert self._head is not None
        return min(chunk_rows(store.spec.shape), self._head.batch_limit(store))
