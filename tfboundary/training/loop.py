"""The loops of `fit` and `evaluate`, with Keras's callbacks and any strategy.

Keras's own fail across workers, and on small data spend most of an epoch making iterators.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeAlias, TypeVar

import keras
import numpy as np
import tensorflow as tf
from keras.callbacks import Callback, CallbackList

from tfboundary.errors import BoundaryError
from tfboundary.training import replicas, stages
from tfboundary.training.feeding.feed import Batch, Batches
from tfboundary.training.fused_adam import fused
from tfboundary.training.traced import Traced

_MOST_STEPS_AT_ONCE, _MOST_BYTES_AT_ONCE = 64, 64 << 20
_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")

Logs = dict[str, float]
Callbacks: TypeAlias = Sequence[Callback] | CallbackList | None
Item = TypeVar("Item")


class DivergedError(BoundaryError):
    """Training has produced a NaN or an infinity."""


class ShowsProgress(Callback):
    """A callback that is content to hear of only some batches."""


class Stack(NamedTuple):
    """The `size` batches of one call. A short last stack is padded, or XLA would compile again."""

    batches: Batch
    size: tf.Tensor


class Steps:
    """A model's step as a graph function, which takes one or more batches a call.

    Args:
        model: Gives the strategy, and says whether to run eagerly.
        step: From one replica's share of a batch to its logs.
        at_once: The most batches in a call.
        xla: Whether XLA compiles the step.
        fixed_size: Whether every batch has as many rows.
        assumes: As for `Traced`.
    """

    def __init__(
        self,
        model: keras.Model,
        step: Callable[[Batch], Logs],
        at_once: int = 1,
        xla: bool = False,
        fixed_size: bool = False,
        assumes: Callable[[], Hashable] = lambda: None,
    ) -> None:
        strategy, self._at_once = model.distribute_strategy, at_once

        def on_replicas(batch: Batch) -> Logs:
            logs = strategy.run(lambda whole: step(replicas.own_share(whole)), (batch,))
            return strategy.experimental_local_results(logs)[0]

        def on_stack(stack: Stack) -> Logs:
            def nth(n: tf.Tensor | int) -> Batch:
                return keras.tree.map_structure(lambda rows: rows[n], stack.batches)

            if model.run_eagerly:
                return [on_replicas(nth(n)) for n in range(int(stack.size))][-1]
            one = tf.function(on_replicas, jit_compile=xla, autograph=False)
            if at_once == 1:
                return one(nth(0))
            logs = one.get_concrete_function(nth(0)).structured_outputs
            return _repeated(lambda n: one(nth(n)), stack.size, logs, xla)

        self._model, self._eager = model, on_stack
        self._traced = Traced(on_stack, 2 - fixed_size, assumes)

    @replicas.naming_lost_workers()
    def run(
        self,
        batches: Iterable[Batch],
        before: Callable[[int], object],
        after: Callable[[int, Logs], object],
        should_stop: Callable[[], bool],
    ) -> Logs:
        """Calls the hooks around each call, and returns the metrics over all the batches."""
        done, logs = 0, Logs()
        self._model.reset_metrics()
        for stack in _one_ahead(self._stacked(batches)):
            before(done)
            call = self._eager if self._model.run_eagerly else self._traced
            logs, done = call(stack), done + int(stack.size)
            after(done - 1, logs)
            if should_stop():
                break
        metrics = self._model.get_metrics_result()
        # As in Keras, a step that logs something else than the metrics has the last word.
        logs = metrics if metrics.keys() == logs.keys() or not logs else logs
        return {name: np.asarray(value).tolist() for name, value in logs.items()}

    def _stacked(self, batches: Iterable[Batch]) -> Iterator[Stack]:
        for _, alike in itertools.groupby(batches, lambda batch: len(batch[1])):
            length = 0
            for first in alike:
                room = _MOST_BYTES_AT_ONCE // keras.tree.flatten(first)[0].nbytes
                taken = [first, *itertools.islice(alike, min(self._at_once - 1, room))]  # noqa: B031
                length = max(length, len(taken))
                padded = taken + [first] * (length - len(taken))
                stack = keras.tree.map_structure(lambda *rows: np.stack(rows), *padded)
                yield keras.tree.map_structure(tf.convert_to_tensor, Stack(stack, len(taken)))


@replicas.naming_lost_workers()
def fit(
    model: keras.Model,
    steps: Steps,
    batches: Batches,
    hooks: CallbackList,
    epochs: range,
    add_figures: Callable[[int, Logs], None] = lambda epoch, logs: None,
) -> keras.callbacks.History:
    """`add_figures` adds to each epoch's logs before the callbacks see them."""
    model.stop_training, logs = False, Logs()
    hooks.on_train_begin()
    # This is where BackupAndRestore leaves its epoch.
    for epoch in range(getattr(model, "_initial_epoch", None) or epochs.start, epochs.stop):
        hooks.on_epoch_begin(epoch)
        # Counting from the optimiser, a loop of short fits does not repeat its batches.
        number = max(epoch, int(model.optimizer.iterations.numpy()) // batches.steps)
        with fused(model.optimizer):
            logs = steps.run(
                batches.of_epoch(number),
                hooks.on_train_batch_begin,
                hooks.on_train_batch_end,
                lambda: model.stop_training,
            )
        _check_converging(model, epoch, logs.get("loss", 0))
        add_figures(epoch, logs)
        hooks.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    if epochs:
        model.optimizer.finalize_variable_values(model.trainable_weights)
    hooks.on_train_end(logs)
    return model.history


def hooks_for(
    model: keras.Model,
    callbacks: Callbacks,
    verbose: int | str,
    steps: int | None,
    epochs: int | None = None,
) -> CallbackList:
    """The callbacks with Keras's progress bar and, if there are epochs, its history."""
    if isinstance(callbacks, CallbackList):
        return callbacks
    params = {"verbose": verbose, "epochs": epochs or 1, "steps": steps}
    return CallbackList(callbacks, epochs is not None, verbose != 0, model, **params)


def takes_short_steps(model: keras.Model) -> bool:
    """Whether to run many steps a call, which cannot be done across devices, and to use XLA."""
    on_one_device = model.distribute_strategy.num_replicas_in_sync == 1
    return (
        on_one_device and stages.trains_only_dense_layers(model.encoder) and not model.run_eagerly
    )


def steps_at_once(model: keras.Model, hooks: CallbackList) -> int:
    """Many, where steps are short and no callback needs each."""
    is_free = takes_short_steps(model) and not any(map(_wants_each_batch, hooks.callbacks))
    return _MOST_STEPS_AT_ONCE if is_free else 1


def _repeated(step: Callable[[tf.Tensor], Logs], count: tf.Tensor, like: Logs, xla: bool) -> Logs:
    """The last logs of `count` steps. `like` has their shapes and types."""
    shapes = keras.tree.map_structure(lambda log: log.shape, like)

    def blank(log: tf.Tensor) -> tf.Tensor:
        return tf.zeros([size or 0 for size in log.shape] if log.shape.rank else (), log.dtype)

    def loop() -> Logs:
        # Blank logs start the loop, since a first call outside it would double the graph.
        return tf.while_loop(
            lambda n, _: n < count,
            lambda n, _: (n + 1, step(n)),
            (0, keras.tree.map_structure(blank, like)),
            (tf.TensorShape(()), shapes),
            parallel_iterations=1,
        )[1]

    # Steps compiled with their loop reuse their memory. Fresh pages can take half a step's time.
    is_fixed = all(log.shape.is_fully_defined() for log in keras.tree.flatten(like))
    return tf.function(loop, jit_compile=True, autograph=False)() if xla and is_fixed else loop()


def _wants_each_batch(callback: Callback) -> bool:
    if isinstance(callback, keras.callbacks.ModelCheckpoint | keras.callbacks.BackupAndRestore):
        return callback.save_freq != "epoch"
    return not isinstance(callback, keras.callbacks.ProgbarLogger | ShowsProgress) and any(
        getattr(getattr(callback, hook), "__func__", None) is not getattr(Callback, hook)
        for hook in _BATCH_HOOKS
    )


def _one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Makes each item in another thread while the last is in use."""
    with ThreadPoolExecutor(1) as worker:
        coming = worker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = worker.submit(next, items, None)
            yield item


def _check_converging(model: keras.Model, epoch: int, loss: float) -> None:
    """The weights are checked too, since an epoch's loss comes from before its last step."""
    weights = (weight.numpy() for weight in model.trainable_weights)
    if not (math.isfinite(loss) and all(np.isfinite(values).all() for values in weights)):
        raise DivergedError(
            f"Training diverged in epoch {epoch + 1}: the loss or a weight is no longer finite. "
            "Start from a new encoder, with a lower learning rate or scaled inputs."
        )
