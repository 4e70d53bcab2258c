"""`fit` and `evaluate` under `MultiWorkerMirroredStrategy`, where Keras 3's own loops fail."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from tfboundary.errors import BoundaryError
from tfboundary.training.run import Run

_PEER_ERRORS = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)


def fit(
    model: keras.Model,
    run: Run,
    callbacks: list[Any],
    epochs: range,
    steps: int | None,
    validation_freq: Any,
    verbose: Any,
) -> keras.callbacks.History:
    """Each worker reads every global batch, and keeps its own share of the rows."""
    hooks = keras.callbacks.CallbackList(
        callbacks, True, verbose != 0, model, verbose=verbose, epochs=epochs.stop, steps=run.steps
    )
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    dataset = model.distribute_strategy.experimental_distribute_dataset(
        run.dataset.with_options(options)
    )
    step, logs = _on_replicas(model, model.train_step), dict[str, Any]()
    # With a limit on an epoch's steps, the next epoch goes on from there.
    endless = itertools.chain.from_iterable(itertools.repeat(dataset))
    model.stop_training = False
    with _naming_lost_workers():
        hooks.on_train_begin()
        for epoch in epochs:
            model.reset_metrics()
            hooks.on_epoch_begin(epoch)
            for number, batch in enumerate(itertools.islice(endless, steps) if steps else dataset):
                hooks.on_train_batch_begin(number)
                hooks.on_train_batch_end(number, step(batch))
                if model.stop_training:
                    break
            logs = model.get_metrics_result()
            if run.validation is not None and _validates_after(epoch + 1, validation_freq):
                scores = model.evaluate(run.validation, verbose=0, return_dict=True)
                logs |= {f"val_{name}": value for name, value in scores.items()}
            hooks.on_epoch_end(epoch, logs)
            if model.stop_training:
                break
        if epochs:
            model.optimizer.finalize_variable_values(model.trainable_weights)
        hooks.on_train_end(logs)
    return model.history


def evaluate(model: keras.Model, batches: tf.data.Dataset, steps: int | None) -> dict[str, float]:
    """Every worker scores every row, which leaves each mean as it is."""
    step = model.test_function = model.test_function or _on_replicas(model, model.test_step)
    with _naming_lost_workers():
        model.reset_metrics()
        for batch in itertools.islice(batches, steps):
            step(batch)
        return {name: value.numpy().tolist() for name, value in model.get_metrics_result().items()}


def _on_replicas(model: keras.Model, step: Callable[[Any], Any]) -> Callable[[Any], Any]:
    strategy = model.distribute_strategy
    return tf.function(
        lambda batch: strategy.experimental_local_results(strategy.run(step, (batch,)))[0],
        autograph=False,
        reduce_retracing=True,
    )


def _validates_after(epochs_done: int, frequency: Any) -> bool:
    return epochs_done in frequency if isinstance(frequency, list) else epochs_done % frequency == 0


@contextlib.contextmanager
def _naming_lost_workers() -> Iterator[None]:
    try:
        yield
    except _PEER_ERRORS as error:
        raise BoundaryError("Another worker has stopped. Start them all again.") from error
