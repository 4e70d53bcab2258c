"""From labelled examples to a trained and calibrated model."""

import contextlib
import dataclasses
import logging
import random
import time
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf

from tfboundary.classifier.digest import digest_of
from tfboundary.data import Examples
from tfboundary.data.duplicates import with_copies_grouped
from tfboundary.data.inputs import with_labels
from tfboundary.encoders import invented_classes
from tfboundary.encoders.entry import Entry
from tfboundary.errors import BoundaryError
from tfboundary.recipes import choices, closed_form, descent, devices, noisy_rows
from tfboundary.recipes.checkpoint import Checkpoint
from tfboundary.recipes.held_out import widen
from tfboundary.recipes.presets import PRESETS
from tfboundary.recipes.settings import VNET, Settings
from tfboundary.store.labels import as_labels, class_indices
from tfboundary.training import replicas
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.feeding.feed import Part
from tfboundary.training.model import BoundaryModel
from tfboundary.training.softmax import SoftmaxNetwork

_LOG = logging.getLogger("tfboundary")
_VALIDATION_SHARE, _VALIDATION_ROWS = 0.1, 2_000


@dataclasses.dataclass(frozen=True)
class Trained:
    """A model with its complete settings, the rows that it was trained on, and how that went.

    A model in closed form also has how those rows fared `out_of_fold`.
    """

    model: BoundaryModel | SoftmaxNetwork
    settings: Settings
    pool: Part
    validation: Examples | None
    history: descent.History
    kept_epoch: int
    seconds: float
    out_of_fold: closed_form.OutOfFold | None

    @property
    def training(self) -> Examples:
        return self.pool.examples


def feed_of(examples: Examples, settings: Settings, group: bool = True) -> ArrayFeed:
    """The examples at the size that the preset wants, with their row numbers as ids."""
    if PRESETS[settings.preset].invents_classes and settings.image_size is None:
        examples = invented_classes.shrunk(examples)
    examples = with_copies_grouped(examples) if group else examples
    return ArrayFeed.of(examples, ids=np.arange(len(examples)))


@contextlib.contextmanager
def _leaving_random_states() -> Iterator[None]:
    """Keras seeds Python's and NumPy's own generators, which belong to the caller."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


@_leaving_random_states()
def train(
    data: Examples | ArrayFeed,
    settings: Settings,
    validation: Examples | None = None,
    *,
    progress: bool = False,
    checkpoint: Checkpoint | None = None,
    callbacks: descent.Callbacks = (),
    strategy: tf.distribute.Strategy | None = None,
    entry: Entry | None = None,
) -> Trained:
    """Trains on `data`, holding some out to stop and calibrate by unless `validation` is given.

    `entry` is what `choices.find` gives for these settings, if the caller has it already.
    """
    started, strategy = time.perf_counter(), strategy or tf.distribute.get_strategy()
    if settings.method == VNET and replicas.spans_workers(strategy):
        raise BoundaryError("vnet trains on one machine. Use strategy=mirrored, or another method.")
    keras.utils.set_random_seed(settings.seed)
    feed = feed_of(data, settings) if isinstance(data, Examples) else data
    with strategy.scope():
        entry = entry or choices.find(feed.pool.examples, settings)
    feed = entry.grouped(feed)
    margin = feed.margin if validation is None else None
    with strategy.scope():
        feed, held_out = _split(feed, validation, settings, choices.needs_no_steps(entry, settings))
        examples = feed.pool.examples
        encoder, settings, entry = choices.choose(examples, settings, entry, bool(held_out))
        model = _model(encoder, feed, settings)
    validation = held_out.pool.examples if held_out else None
    _announce(examples, settings)
    if checkpoint is not None and settings.epochs:
        _claim(checkpoint, settings, examples, validation, strategy)

    feed = dataclasses.replace(feed, variation=feed.variation or choices.variation(entry, settings))
    feed = feed.with_features(encoder, settings.seed)
    held_out = held_out and held_out.with_features(encoder)
    tuned = closed_form.start(entry, model, feed, settings)
    if settings.method != VNET and settings.selection != "online":
        feed = noisy_rows.sparing_suspects(feed, settings.max_examples)
    history, kept_epoch, crossed = descent.History(), 0, None
    if tuned and not settings.epochs:
        crossed = closed_form.finish(model, tuned, feed, held_out, settings)
    else:
        history, kept_epoch = descent.train(
            model, feed, held_out, settings, checkpoint or Checkpoint(), callbacks, progress
        )
    if isinstance(model, BoundaryModel):
        if tuned:
            closed_form.stretch_corrections(model, tuned)
        _meet_target(model, held_out, settings)
        if held_out is not None and margin:
            widen(model, margin)
    seconds = time.perf_counter() - started
    return Trained(model, settings, feed.pool, validation, history, kept_epoch, seconds, crossed)


def _split(
    feed: ArrayFeed, given: Examples | None, settings: Settings, has_own_folds: bool
) -> tuple[ArrayFeed, ArrayFeed | None]:
    """The rows to train on and any to validate on, with their weights."""
    if given is not None and (class_indices(as_labels(given.labels), feed.labels) < 0).all():
        _LOG.warning("The validation rows are all of other classes, so they cannot calibrate.")
        given = None
    held_out: ArrayFeed | None
    if given is not None:
        held_out = ArrayFeed.of(with_labels(given, None, feed.pool.examples.spec)[0])
    else:
        needs_rows = settings.stops_early if settings.method == VNET else not has_own_folds
        usual = min(_VALIDATION_SHARE, _VALIDATION_ROWS / len(feed.pool)) * needs_rows
        share = usual if settings.validation_split is None else settings.validation_split
        feed, held_out = feed.hold_out(share, settings.seed)
        if held_out is not None:
            _LOG.info("Holding out %d training rows to calibrate on.", len(held_out.pool))
        elif (settings.accept or settings.precision) and settings.method != VNET and needs_rows:
            raise BoundaryError("accept and precision need validation rows, and there are none.")
    if settings.class_weight:
        return noisy_rows.balanced(feed), held_out and noisy_rows.balanced(held_out)
    return feed, held_out


def _model(
    encoder: keras.Model, feed: ArrayFeed, settings: Settings
) -> BoundaryModel | SoftmaxNetwork:
    if settings.method != VNET:
        return BoundaryModel(encoder, **settings.model_options())
    _LOG.info("vnet stores no examples and has no threshold, so settings for those are unused.")
    return SoftmaxNetwork(encoder, feed.labels, feed.pool.examples.spec)


def _announce(examples: Examples, settings: Settings) -> None:
    length = "in closed form"
    if settings.epochs:
        bound = "up to " if settings.early_stopping else ""
        length = f"{bound}{settings.epochs} epochs, learning rate {settings.learning_rate:g}"
    _LOG.info(
        "Training on %d rows, on %s: encoder %s, %d wide, %s.",
        *(len(examples), devices.device_in_use(), settings.encoder, settings.width, length),
    )


def _claim(
    checkpoint: Checkpoint,
    settings: Settings,
    examples: Examples,
    validation: Examples | None,
    strategy: tf.distribute.Strategy,
) -> None:
    # A run that XLA has stopped may be resumed without it.
    facts = dataclasses.asdict(settings.but(xla=None))
    facts["training rows"] = digest_of(examples)
    facts["validation rows"] = validation and digest_of(validation)
    replicas.check_workers_agree(strategy, [facts, checkpoint.epoch])
    checkpoint.claim(facts)


def _meet_target(model: BoundaryModel, held_out: ArrayFeed | None, settings: Settings) -> None:
    if held_out is not None and (settings.accept or settings.precision):
        try:
            examples = held_out.pool.examples
            model.calibrate(examples, accept=settings.accept, precision=settings.precision)
        except BoundaryError as error:
            # The training is worth keeping even if its target is missed.
            _LOG.warning("%s The threshold accepts 95%% of known inputs instead.", error)
