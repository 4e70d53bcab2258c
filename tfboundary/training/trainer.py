"""The half of a `BoundaryModel` that learns: it runs the epochs, and has the examples selected."""

import contextlib
import functools
import itertools
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras.callbacks import CallbackList

from tfboundary.data.examples import chunk_rows
from tfboundary.data.kinds import kind_of
from tfboundary.data.labels import as_labels, class_indices
from tfboundary.errors import BoundaryError, DataError
from tfboundary.layers.distances import masked_softmax
from tfboundary.training import loop, objective
from tfboundary.training.cosine import CosineDecay
from tfboundary.training.feeding.feed import Batch, Batches, Feed, Sampling, as_weights
from tfboundary.training.live_store import LiveStore
from tfboundary.training.options import Options
from tfboundary.training.scores import Scores
from tfboundary.training.selector import Selector
from tfboundary.training.terms import Setup

_LOG = logging.getLogger("tfboundary")
# In a shorter run on a CPU, compiling with XLA takes longer than it saves.
_STEPS_WORTH_XLA, _QUERIES_WORTH_XLA = 1_500, 50_000
_BATCH_OUTSIDE_FIT, _CLASSES_WORTH_A_PRODUCT = 200, 200
_RATE_CALLBACKS = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


class Compiled(NamedTuple):
    """What `compile` was told beyond what Keras keeps. None and "auto" leave it to each fit."""

    cosine_decay: bool | None = None
    named_optimizer: bool = False
    steps_per_execution: int | None = None
    jit_compile: bool | str = "auto"


class _Fit(NamedTuple):
    """What the step needs to know of the fit that is running."""

    objective: objective.Objective
    classes: int
    decay: CosineDecay | None


class Trainer:
    """Trains and scores a model, whose optimiser, metrics and steps it uses."""

    def __init__(
        self, model: keras.Model, live: LiveStore, options: Options, compiled: Compiled
    ) -> None:
        self.options, self.compiled = options, compiled
        self._model, self._live, self._scores = model, live, Scores(model)
        self._fit: _Fit | None = None
        self._test_steps = loop.Steps(model, model.test_step, assumes=live.baked_in)

    def fit(
        self,
        feed: Feed,
        validation: Feed | None,
        epochs: range,
        *,
        batch_size: int | None = None,
        steps_per_epoch: int | None = None,
        shuffle: bool = True,
        class_weight: Mapping[int | str, float] | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | Collection[int] = 1,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        verbose: int | str = 0,
    ) -> keras.callbacks.History:
        """Trains the encoder, then selects the stored examples. The keywords are as in Keras."""
        model, encoder = self._model, self._live.encoder
        self._try_encoder(feed)
        if len(np.unique(feed.pool.labels)) < 2:
            raise DataError(
                f"Every training row has the label {feed.pool.labels.item(0)!r}. Training needs "
                "at least two classes."
            )
        feed, validation = (
            feed.with_features(encoder),
            validation and validation.with_features(encoder),
        )
        selector = Selector(self._live, self.options, feed, validation)
        classes = selector.classes
        batches = self._batches(feed, classes, batch_size, steps_per_epoch, shuffle)
        if class_weight:
            batches = _weighted(batches, _by_class(class_weight, classes))
        if validation is not None:
            validation.check_known(classes)
        self._scores.prepare(len(classes), one_hot=feed.one_hot_width is not None)
        with model.distribute_strategy.scope():
            decay = CosineDecay(epochs.stop, batches.steps) if self._decays(callbacks) else None
            if not model.optimizer.built:
                model.optimizer.build(model.trainable_variables)
        callbacks = [decay, *callbacks] if decay else callbacks
        hooks = loop.hooks_for(model, callbacks, verbose, batches.steps, epochs.stop)

        def add_figures(epoch: int, logs: loop.Logs) -> None:
            if validates := validation is not None and _is_due(epoch + 1, validation_freq):
                assert validation is not None
                size = validation_batch_size or chunk_rows(feed.pool.examples.spec.shape)
                scores = self._score(validation.in_order(classes, size), hooks)
                logs |= {f"val_{name}": value for name, value in scores.items()}
            if self.options.selection == "budget":
                logs["stored_examples"] = selector.planned_size
            # The online rule's size takes a pass over the data, which validation has made already.
            elif validates or epoch + 1 == epochs.stop:
                logs["stored_examples"] = len(self._live.fresh() or ())

        setup = Setup(
            self.options,
            encoder,
            model.optimizer,
            batches.size,
            feed.pool.examples,
            batches.largest_class,
        )
        xla = self._uses_xla(batches, epochs.stop)
        with self._fitting(_Fit(objective.Objective(setup, xla), len(classes), decay), selector):
            steps = self._train_steps(batches, hooks, xla)
            history = loop.fit(model, steps, batches, hooks, epochs, add_figures)
        selector.select()
        return history

    def select(self, feed: Feed, validation: Feed | None = None) -> None:
        """The last part of `fit` alone."""
        self._try_encoder(feed)
        Selector(self._live, self.options, feed, validation).select()

    def evaluate(
        self,
        feed: Feed,
        size: int,
        steps: int | None,
        callbacks: loop.Callbacks,
        verbose: int | str,
    ) -> loop.Logs:
        with self._live.using_store() as store:
            feed.check_known(store.classes)
            self._scores.prepare(len(store.classes), one_hot=feed.one_hot_width is not None)
            hooks = loop.hooks_for(self._model, callbacks, verbose, steps)
            return self._score(itertools.islice(feed.in_order(store.classes, size), steps), hooks)

    def train_step(self, batch: Batch) -> loop.Logs:
        model, fit = self._model, self._fit
        parts = model.trainable_variables, *keras.utils.unpack_x_y_sample_weight(batch)
        if fit is None:
            # Outside `fit` the classes are not known, so only the loss can be scored.
            setup = Setup(self.options, model.encoder, model.optimizer, _BATCH_OUTSIDE_FIT, None)
            loss, embedded = objective.Objective(setup).step(*parts)
            return self._scores.add_loss(loss, embedded.labels)
        with fit.decay.applied(model.optimizer) if fit.decay else contextlib.nullcontext():
            loss, (_, labels, weights, vote, *_) = fit.objective.step(*parts)
        # A boundary set is made of a batch's oddest rows, so all candidates forecast better.
        shares = masked_softmax(vote.logits, vote.others)
        forecast = _summed_by_class(shares, labels[: tf.shape(shares)[1]], fit.classes)
        return self._scores.add(loss, labels, forecast, weights)

    def test_step(self, batch: Batch) -> loop.Logs:
        x, labels, weights = keras.utils.unpack_x_y_sample_weight(batch)
        probabilities = self._live.vote_tensor(x).probabilities
        on_truth = tf.reduce_sum(probabilities * tf.one_hot(labels, probabilities.shape[1]), axis=1)
        losses = -tf.math.log(tf.maximum(on_truth, keras.config.epsilon()))
        total = tf.reduce_sum(losses if weights is None else losses * weights)
        # A replica's share of a short batch may be empty.
        loss = tf.math.divide_no_nan(total, tf.cast(tf.size(losses), tf.float32))
        loss += objective.penalties(self._live.encoder)
        return self._scores.add(loss, labels, probabilities, weights)

    def _score(self, batches: Iterator[Batch], hooks: CallbackList) -> loop.Logs:
        model = self._model
        model.stop_evaluating = False
        hooks.on_test_begin()
        # Only now, since a callback may just have swapped the weights.
        with self._live.using_store():
            logs = self._test_steps.run(
                batches,
                hooks.on_test_batch_begin,
                hooks.on_test_batch_end,
                lambda: model.stop_evaluating,
            )
        hooks.on_test_end(logs)
        return logs

    @contextlib.contextmanager
    def _fitting(self, fit: _Fit, selector: Selector) -> Iterator[None]:
        self._fit = fit
        try:
            with self._live.reselecting(functools.partial(selector.select, quick=True)):
                yield
        except KeyboardInterrupt:
            # Stopping a notebook's cell should leave a model that answers.
            with contextlib.suppress(BoundaryError):
                selector.select(quick=True)
            raise
        finally:
            self._fit = None

    def _try_encoder(self, feed: Feed) -> None:
        """Builds the encoder, and finds out now whether it suits the inputs."""
        spec = feed.pool.examples.spec
        try:
            with self._model.distribute_strategy.scope():
                self._model.build((None, *spec.shape))
            self._live.fingerprint()
            self._live.embed_batch(feed.pool.inputs(slice(1)))
        except BoundaryError:
            raise
        except ValueError as error:
            message = f"The encoder does not take inputs of shape {spec.shape}. {error}"
            raise BoundaryError(message) from error
        if kind_of(spec).has_gaps and np.isnan(rows := feed.pool.examples.inputs[:]).any():
            with_gaps = rows[np.isnan(rows).any(axis=1)][:1]
            if np.isnan(self._live.embed_batch(with_gaps)).any():
                raise DataError(
                    "The table has missing values, which this encoder cannot take. Start it with "
                    "tfboundary.layers.TableFeatures.learned_from(the_table)."
                )

    def _batches(
        self, feed: Feed, classes: np.ndarray, size: int | None, steps: int | None, shuffle: bool
    ) -> Batches:
        boundary_size = functools.partial(objective.boundary_size, self.options)
        size = size or 2 * (self.options.boundary_size or 0) or None
        batches = feed.batches(
            classes, size, steps, Sampling(self.options.seed, shuffle, boundary_size)
        )
        if batches.size < 2:
            raise DataError("A batch needs at least two rows, and does best with 64 or more.")
        _LOG.info(
            "An epoch is %d batches of %d rows; the first %d are boundary rows.",
            *(batches.steps, batches.size, boundary_size(batches.size)),
        )
        return batches

    def _decays(self, callbacks: Sequence[keras.callbacks.Callback]) -> bool:
        if self.compiled.cosine_decay is not None:
            return self.compiled.cosine_decay
        sets_rate = any(isinstance(callback, _RATE_CALLBACKS) for callback in callbacks)
        return self.compiled.named_optimizer and not sets_rate

    def _uses_xla(self, batches: Batches, epochs: int) -> bool:
        steps, is_worth = epochs * batches.steps, _STEPS_WORTH_XLA
        if self.options.per_example:
            queries = batches.size - objective.boundary_size(self.options, batches.size)
            steps, is_worth = steps * queries, _QUERIES_WORTH_XLA
        return self._model.jit_compile or (
            self.compiled.jit_compile == "auto"
            and loop.takes_short_steps(self._model)
            and not tf.config.list_logical_devices("GPU")
            and steps >= is_worth
        )

    def _train_steps(self, batches: Batches, hooks: CallbackList, xla: bool) -> loop.Steps:
        model, at_once = self._model, self.compiled.steps_per_execution
        if self.options.per_example:
            at_once, xla = at_once or 1, False
        at_once = at_once or loop.steps_at_once(model, hooks)
        # A callback asks for a new trace with `make_train_function(force=True)`.
        return loop.Steps(
            model,
            model.train_step,
            at_once,
            xla,
            batches.are_all_full,
            lambda: model.train_function,
        )


def _summed_by_class(shares: tf.Tensor, labels: tf.Tensor, classes: int) -> tf.Tensor:
    if classes <= _CLASSES_WORTH_A_PRODUCT:
        return tf.matmul(shares, tf.one_hot(labels, classes))
    rows = tf.shape(shares)[0]
    cells = classes * tf.range(rows)[:, None] + tf.cast(labels, tf.int32)
    return tf.reshape(tf.math.unsorted_segment_sum(shares, cells, rows * classes), (-1, classes))


def _is_due(epochs_done: int, frequency: int | Collection[int]) -> bool:
    if isinstance(frequency, Collection):
        return epochs_done in frequency
    return epochs_done % frequency == 0


def _by_class(by_label: Mapping[int | str, float], classes: np.ndarray) -> np.ndarray:
    places = class_indices(as_labels(list(by_label)), classes)
    if (places < 0).any():
        stray = list(by_label)[places.argmin()]
        raise DataError(f"class_weight has the key {stray!r}, which is not one of the labels.")
    weights = np.ones(len(classes), np.float32)
    weights[places] = as_weights(list(by_label.values()), len(places))
    return weights


def _weighted(batches: Batches, by_class: np.ndarray) -> Batches:
    def of_epoch(epoch: int) -> Iterator[Batch]:
        for inputs, indices, *own in batches.of_epoch(epoch):
            yield inputs, indices, np.prod([by_class[indices], *own], axis=0)

    return batches._replace(of_epoch=of_epoch)
