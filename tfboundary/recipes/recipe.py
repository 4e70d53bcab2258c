"""From labelled examples to a trained and calibrated model."""

import dataclasses
import logging
import time
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfboundary.classifier.digest import digest_of
from tfboundary.data import Examples
from tfboundary.data.duplicates import with_copies_grouped
from tfboundary.data.examples import Rows
from tfboundary.data.inputs import with_labels
from tfboundary.encoders import invented_classes
from tfboundary.encoders.entry import Entry
from tfboundary.errors import BoundaryError
from tfboundary.recipes import choices, closed_form, devices, noisy_rows, optimizer
from tfboundary.recipes.bfloat16 import InBfloat16
from tfboundary.recipes.checkpoint import Checkpoint
from tfboundary.recipes.presets import PRESETS
from tfboundary.recipes.progress import FullHistory, Progress
from tfboundary.recipes.settings import VNET, Settings
from tfboundary.recipes.stopping import EarlyStopping, Judge
from tfboundary.store.labels import as_labels, class_indices
from tfboundary.training import replicas
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.feeding.feed import Sampling
from tfboundary.training.model import BoundaryModel, trainer_of
from tfboundary.training.softmax import SoftmaxNetwork

_LOG = logging.getLogger("tfboundary")
_VALIDATION_SHARE, _VALIDATION_ROWS = 0.1, 2_000
_VALIDATIONS = 10

Callbacks = Sequence[keras.callbacks.Callback]


@dataclasses.dataclass(frozen=True)
class Trained:
    """A model, with the complete settings, the history and the seconds that it took.

    `ids` are the row numbers of the `training` examples in their source. A model in closed
    form also has the `features` of those, and how they fared `out_of_fold`.
    """

    model: BoundaryModel | SoftmaxNetwork
    settings: Settings
    history: dict[str, list[float | None]]
    seconds: float
    training: Examples
    validation: Examples | None
    ids: np.ndarray
    kept_epoch: int
    features: Rows | None = None
    out_of_fold: closed_form.OutOfFold | None = None


def feed_of(examples: Examples, settings: Settings) -> ArrayFeed:
    """The examples at the size that the preset wants, with their row numbers as ids."""
    if PRESETS[settings.preset].invents_classes and settings.image_size is None:
        examples = invented_classes.shrunk(examples)
    return ArrayFeed.of(with_copies_grouped(examples), ids=np.arange(len(examples)))


def train(
    data: Examples | ArrayFeed,
    settings: Settings,
    validation: Examples | None = None,
    *,
    progress: bool = False,
    checkpoint: Checkpoint | None = None,
    callbacks: Callbacks = (),
    strategy: tf.distribute.Strategy | None = None,
    entry: Entry | None = None,
) -> Trained:
    """Trains on `data`, holding some out to calibrate on unless `validation` is given.

    `entry` is what `find_entry` gives for these settings, if the caller has it already.
    """
    started, strategy = time.perf_counter(), strategy or tf.distribute.get_strategy()
    if settings.method == VNET and replicas.spans_workers(strategy):
        raise BoundaryError("vnet trains on one machine. Use strategy=mirrored, or another method.")
    keras.utils.set_random_seed(settings.seed)
    feed = feed_of(data, settings) if isinstance(data, Examples) else data
    entry = entry or find_entry(feed, settings, strategy)
    if closed_form.suits(entry, settings):
        with strategy.scope():
            return _in_closed_form(entry, feed, validation, settings)
    settings = settings.or_else(early_stopping=settings.epochs is None)
    feed, held_out = _with_validation(feed, validation, settings)
    settings = settings.but(early_stopping=(stops := bool(held_out and settings.early_stopping)))
    if settings.class_weight:
        feed, held_out = noisy_rows.balanced(feed), held_out and noisy_rows.balanced(held_out)
    examples, validation = feed.pool.examples, held_out.pool.examples if held_out else None
    variation = feed.variation
    if _invents_classes(feed, settings):
        variation = variation or invented_classes.invent_classes(examples.spec)
    with strategy.scope():
        encoder, settings, entry = choices.choose(examples, settings, entry)
        if settings.method == VNET:
            model = SoftmaxNetwork(encoder, feed.labels, examples.spec)
        else:
            model = BoundaryModel(encoder, **settings.model_options())
    feed = dataclasses.replace(
        feed, variation=variation or (entry.variation() if settings.augment else None)
    )
    _LOG.info(
        "Training on %d rows, on %s: encoder %s, %d wide, %s%d epochs, learning rate %g.",
        *(len(examples), devices.device_in_use(), settings.encoder),
        *(settings.width, "up to " * stops, settings.epochs, settings.learning_rate),
    )
    if checkpoint is not None:
        # A run that XLA has stopped may be resumed without it.
        facts = dataclasses.asdict(settings.but(xla=None))
        facts["training rows"] = digest_of(examples)
        facts["validation rows"] = validation and digest_of(validation)
        replicas.check_workers_agree(strategy, [facts, checkpoint.epoch])
        checkpoint.claim(facts)
    checkpoint = checkpoint or Checkpoint()

    feed = feed.with_features(encoder, settings.seed)
    tuned = closed_form.start(entry, encoder, feed, settings)
    if tuned and isinstance(model, SoftmaxNetwork):
        model.start_at_class_means(feed)
    history = FullHistory(checkpoint.notes.setdefault("history", []))
    bar = [Progress(checkpoint.epoch)] if progress else []
    mixing = [InBfloat16(encoder, examples.spec)] if settings.bfloat16 else []
    callbacks = [history, *bar, *mixing, *callbacks, checkpoint]
    epochs = range(checkpoint.epoch, settings.epochs or 0)
    if held_out and stops:
        held_out = held_out.with_features(encoder)
        stopping = EarlyStopping(Judge(encoder, feed.pool, held_out.pool), checkpoint)
        callbacks, epochs = [stopping, *callbacks], epochs[:0] if stopping.has_stopped else epochs
    if isinstance(model, SoftmaxNetwork):
        _fit_softmax(model, feed, settings, epochs, callbacks)
    else:
        feed = feed if settings.selection == "online" else noisy_rows.sparing_suspects(feed)
        _fit(model, feed, held_out, settings, epochs, callbacks)
        if tuned:
            closed_form.stretch_corrections(model, tuned)
    seconds = time.perf_counter() - started
    kept = stopping.best_epoch if stops else epochs.stop
    return Trained(
        model, settings, history.history, seconds, examples, validation, feed.pool.rows, kept
    )


def find_entry(feed: ArrayFeed, settings: Settings, strategy: tf.distribute.Strategy) -> Entry:
    if _invents_classes(feed, settings) and not settings.fine_tune:
        settings = settings.or_else(encoder="drawing")
    with strategy.scope():
        return choices.find(feed.pool.examples, settings)


def _invents_classes(feed: ArrayFeed, settings: Settings) -> bool:
    is_drawing = invented_classes.is_drawing(feed.pool.examples.spec)
    return PRESETS[settings.preset].invents_classes and is_drawing


def _in_closed_form(
    entry: Entry, feed: ArrayFeed, validation: Examples | None, settings: Settings
) -> Trained:
    started = time.perf_counter()
    settings = settings.but(encoder=entry.name).or_else(
        width=entry.width(), augment=False, fine_tune=False, validation_split=0.0
    )
    feed, held_out = _with_validation(feed, validation, settings.but(accept=None, precision=None))
    if settings.class_weight:
        feed, held_out = noisy_rows.balanced(feed), held_out and noisy_rows.balanced(held_out)
    model, feed, folds = closed_form.train(entry, feed, held_out, settings)
    _meet_target(model, held_out, settings)
    pool, seconds = feed.pool, time.perf_counter() - started
    validation = held_out.pool.examples if held_out else None
    return Trained(
        model,
        settings,
        {},
        seconds,
        pool.examples,
        validation,
        pool.rows,
        0,
        pool.features,
        folds,
    )


def _with_validation(
    feed: ArrayFeed, given: Examples | None, settings: Settings
) -> tuple[ArrayFeed, ArrayFeed | None]:
    if given is not None:
        if (class_indices(as_labels(given.labels), feed.labels) >= 0).any():
            return feed, ArrayFeed.of(with_labels(given, None, feed.pool.examples.spec)[0])
        _LOG.warning("The validation rows are all of other classes, so they cannot calibrate.")
    share = settings.validation_split
    if share is None and (settings.method != VNET or settings.early_stopping):
        share = min(_VALIDATION_SHARE, _VALIDATION_ROWS / len(feed.pool))
    feed, held_out = feed.hold_out(share or 0, settings.seed)
    if held_out is not None:
        _LOG.info("Holding out %d training rows to calibrate on.", len(held_out.pool))
    elif settings.method != VNET and (settings.accept or settings.precision):
        raise BoundaryError("accept and precision need validation rows, and there are none.")
    return feed, held_out


def _fit(
    model: BoundaryModel,
    feed: ArrayFeed,
    held_out: ArrayFeed | None,
    settings: Settings,
    epochs: range,
    callbacks: Callbacks,
) -> None:
    with model.distribute_strategy.scope():
        adam, rate_setters = optimizer.adam(settings)
        xla = "auto" if settings.xla is None else settings.xla
        model.compile(adam, metrics=["accuracy"], cosine_decay=not rate_setters, jit_compile=xla)
    spread = range(epochs.stop, 0, -max(1, epochs.stop // _VALIDATIONS))
    trainer_of(model).fit(
        feed,
        held_out,
        epochs,
        batch_size=settings.batch_size,
        validation_freq=() if settings.early_stopping else spread,
        callbacks=[*rate_setters, *callbacks],
    )
    _meet_target(model, held_out, settings)


def _meet_target(model: BoundaryModel, held_out: ArrayFeed | None, settings: Settings) -> None:
    if held_out is not None and (settings.accept or settings.precision):
        try:
            examples = held_out.pool.examples
            model.calibrate(examples, accept=settings.accept, precision=settings.precision)
        except BoundaryError as error:
            # The training is worth keeping even if its target is missed.
            _LOG.warning("%s The threshold accepts 95%% of known inputs instead.", error)


def _fit_softmax(
    model: SoftmaxNetwork, feed: ArrayFeed, settings: Settings, epochs: range, callbacks: Callbacks
) -> None:
    _LOG.info("vnet stores no examples and has no threshold, so settings for those are unused.")
    batches = feed.batches(model.classes, settings.batch_rows, None, Sampling(settings.seed))
    with model.distribute_strategy.scope():
        adam, rate_setters = optimizer.adam(settings, batches.steps)
    model.fit_batches(batches, epochs, adam, [*rate_setters, *callbacks], settings.xla)
