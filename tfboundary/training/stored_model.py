"""The half of `BoundaryModel` that answers: an encoder, its store, and keeping them in step."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary import data
from tfboundary.classifier.base import ExampleClassifier
from tfboundary.classifier.engine import check_finite
from tfboundary.classifier.summary import describe
from tfboundary.data import streams
from tfboundary.errors import BoundaryError
from tfboundary.paths import PathLike, atomic_path
from tfboundary.store import store_format
from tfboundary.training import replicas
from tfboundary.training.feeding.generated import Generated
from tfboundary.training.live_store import LiveStore


class StoredModel(ExampleClassifier, keras.Model):
    """A Keras model that classifies by the stored examples, and never by stale ones."""

    def __init__(self, encoder: keras.Layer, **kwargs: Any) -> None:
        keras.Model.__init__(self, **kwargs)
        if not isinstance(encoder, keras.Layer):
            raise BoundaryError(f"The encoder must be a Keras model or layer, found {encoder!r}.")
        self.encoder = encoder
        self._engine: LiveStore = LiveStore(encoder, self._forget_functions)
        if encoder.built:
            self.built = True

    @property
    def classes(self) -> np.ndarray:
        """The labels, integers or strings, in the order of `predict`'s columns."""
        # Keras reads every property while it loads weights, which must not set off a rebuild.
        return super().classes if self._engine.store is None else self._engine.store.classes.copy()

    def call(self, inputs: Any) -> tf.Tensor:
        """Returns [n, classes] probabilities."""
        if tf.executing_eagerly() or self._engine.head is None:
            with self._engine.using_store():
                pass
        assert self._engine.head is not None
        return self._engine.head(self._engine.embed_tensor(inputs)).probabilities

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
        with self._engine.using_store() as store:
            size = batch_size or self._engine.batch_limit(store)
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
        with self._engine.using_store() as store:
            # Under a strategy, Keras's would repeat the rows for each replica.
            output = self._engine.traced_vote(data.prepare(x, store.spec).inputs[:])
        return output.probabilities.numpy()

    def _predict_locally(self, batches: tf.data.Dataset) -> np.ndarray:
        return np.concatenate([self._engine.traced_vote(batch).probabilities for batch in batches])

    def summary(self, *args: Any, print_fn: Any = None, **kwargs: Any) -> None:
        """Prints Keras's table of layers, then the stored examples by class."""
        with self._engine.using_store() as store:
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
        with self._engine.lock:
            self._engine.bring_in_step()
            # Shards, folders and remote files cannot be swapped into place.
            is_one_file = not options.get("max_shard_size") and options.get("zipped") is not False
            if is_one_file and overwrite and "://" not in str(path):
                with atomic_path(path) as scratch:
                    write(scratch, **options)
            else:
                write(path, overwrite, **options)

    def save_own_variables(self, store: Any) -> None:
        self._engine.bring_in_step()
        if self._engine.store is not None:
            description, arrays = store_format.encode(self._engine.store)
            store["description"] = np.frombuffer(description, np.uint8)
            store["arrays"] = np.frombuffer(arrays, np.uint8)

    def load_own_variables(self, store: Any) -> None:
        if "description" in list(store.keys()):
            parts = (np.asarray(store[name]).tobytes() for name in ("description", "arrays"))
            self._engine.install(store_format.decode(*parts))

    def get_build_config(self) -> dict[str, Any] | None:
        spec = self._engine.store and self._engine.store.spec
        return {"input_shape": [None, *spec.shape]} if spec else super().get_build_config()

    def build_from_config(self, config: dict[str, Any]) -> None:
        self.build(tuple(config["input_shape"]))

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        if not self.encoder.built:
            self.encoder(keras.Input(input_shape[1:]))

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """All is built beforehand. Under a strategy, Keras's hook fails on uneven shards."""

    def _forget_functions(self) -> None:
        self.test_function = self.predict_function = None
