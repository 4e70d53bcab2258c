"""The one recipe: features, split, fit and select, held-out answers, calibrate."""

import contextlib
import dataclasses
import logging
import random
import time
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary.classifier import calibration
from tfboundary.classifier.base import engine_of
from tfboundary.data import Examples
from tfboundary.data.duplicates import with_copies_grouped
from tfboundary.data.inputs import with_labels
from tfboundary.data.labels import as_labels, class_indices
from tfboundary.encoders import invented_classes
from tfboundary.errors import BoundaryError, DataError
from tfboundary.recipes import choices, descent, devices, noisy_rows
from tfboundary.recipes.checkpoint import Checkpoint
from tfboundary.recipes.folds import Fit, Folds, embedded, suited_to
from tfboundary.recipes.presets import PRESETS
from tfboundary.recipes.settings import VNET, Settings
from tfboundary.store.history import digest_of
from tfboundary.store.store import Store
from tfboundary.training import replicas
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.feeding.feed import Part
from tfboundary.training.model import BoundaryModel, trainer_of
from tfboundary.training.softmax import SoftmaxNetwork

_LOG = logging.getLogger("tfboundary")
_VALIDATION_SHARE, _VALIDATION_ROWS, _TEST_SHARE = 0.1, 2_000, 0.15
# Fewer rows than this are too few to hold any back, so they are cross-validated.
_FEW_ROWS = 100
_FOLDS_WITHOUT_STEPS, _FOLDS_WITH_STEPS = 5, 3


@dataclasses.dataclass(frozen=True)
class Trained:
    """A calibrated model with its complete settings, its rows, and how they fared.

    Attributes:
        test: Rows that were held out for a score, if one was needed and the folds give none.
        cross_validation: The figures of the folds, if there were any.
    """

    model: BoundaryModel | SoftmaxNetwork
    settings: Settings
    pool: Part
    validation: Examples | None
    test: Examples | None
    cross_validation: dict[str, Any] | None
    history: descent.History
    kept_epoch: int
    seconds: float

    @property
    def training(self) -> Examples:
        return self.pool.examples


def feed_of(examples: Examples, settings: Settings) -> ArrayFeed:
    """The examples at the size that the preset wants, with their row numbers as ids."""
    if PRESETS[settings.preset].invents_classes and settings.image_size is None:
        examples = invented_classes.shrunk(examples)
    return ArrayFeed.of(with_copies_grouped(examples), ids=np.arange(len(examples)))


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
    needs_score: bool = False,
) -> Trained:
    """Trains on `data`, and calibrates on `validation` or else on rows that it holds out."""
    started, strategy = time.perf_counter(), strategy or tf.distribute.get_strategy()
    if settings.method == VNET and replicas.spans_workers(strategy):
        raise BoundaryError("vnet trains on one machine. Use strategy=mirrored, or another method.")
    if is_old_run := bool(checkpoint and checkpoint.is_old):
        assert checkpoint is not None
        settings = settings.or_else(**{"early_stopping": False, **checkpoint.settings})

    # Features. A network that takes no steps is built and run once, for all the folds.
    keras.utils.set_random_seed(settings.seed)
    feed, fixed = feed_of(data, settings) if isinstance(data, Examples) else data, None
    with strategy.scope():
        architecture = choices.find(feed.pool.examples, settings)
    if len(feed.labels) == 1 and not choices.needs_no_steps(architecture, settings):
        raise DataError(
            f"Every training row has the label {feed.labels.item(0)!r}, and gradient steps need "
            "two classes. To learn one class, drop any epochs, learning_rate, fine_tune, method "
            "and selection, and any encoder that is not frozen."
        )
    feed, margin = architecture.grouped(feed)
    feed = noisy_rows.balanced(feed) if settings.class_weight else feed
    given = _validation_feed(validation, feed, settings)
    if choices.needs_no_steps(architecture, settings):
        with strategy.scope():
            fixed = choices.choose(feed.pool.examples, settings, architecture)
        _announce(feed.pool.examples, fixed.settings, True)
        feed = _prepared(feed, fixed)

    # Split.
    is_small = len(feed.pool) < _FEW_ROWS and not (given or is_old_run)
    usual = _FOLDS_WITH_STEPS * (is_small and settings.validation_split is None)
    fold_count, test = settings.folds or (_FOLDS_WITHOUT_STEPS if fixed else usual), None
    is_asked = (settings.accept or settings.precision) and settings.method != VNET
    if is_asked and settings.validation_split == 0 and not (given or fold_count):
        raise BoundaryError("accept and precision need validation rows, and there are none.")
    if needs_score and not fold_count:
        feed, test = feed.hold_out(_TEST_SHARE, settings.seed)

    def fit(feed: ArrayFeed, settings: Settings = settings, is_final: bool = False) -> Fit:
        """Fits the encoder, and selects the stored examples."""
        keras.utils.set_random_seed(settings.seed)
        wants_rows = not fixed and (settings.method != VNET or settings.stops_early)
        feed, held_out = (feed, given) if given else _split(feed, settings, wants_rows)
        with strategy.scope():
            # Steps change a pretrained network, so each fold loads its own.
            own = architecture if is_final else None
            choice = fixed or choices.choose(feed.pool.examples, settings, own, bool(held_out))
            model = _model(choice.encoder, feed, settings := choice.settings)
        if not fixed:
            _announce(feed.pool.examples, settings, is_final)
            if checkpoint and is_final:
                _claim(checkpoint, settings, feed, held_out, strategy)
            feed = _prepared(feed, choice)
        held_out = held_out and held_out.with_features(model.encoder)
        refits = bool(settings.fine_tune) and isinstance(model, BoundaryModel)
        choice.architecture.adapt(model.encoder, feed, is_last=not refits)
        history, kept_epoch = descent.History(), 0
        if not fixed:
            kept = (checkpoint if is_final else None) or Checkpoint()
            history, kept_epoch = descent.train(
                model, feed, held_out, settings, kept, callbacks if is_final else (), progress
            )
        if refits:
            choice.architecture.adapt(model.encoder, feed)
        if isinstance(model, BoundaryModel) and (fixed or refits):
            trainer_of(model).select(feed, held_out)
        return Fit(
            model, settings, feed.pool, held_out.pool if held_out else None, history, kept_epoch
        )

    # Held-out answers, and then the model itself.
    folds = Folds.run(feed, fold_count, settings, fit) if fold_count else None
    if needs_score and not (folds or test):
        raise DataError("There are too few rows to hold any out for a test. Pass --test_data.")
    final = fit(feed, folds.final_settings if folds and not fixed else settings, is_final=True)

    # Calibrate.
    store = None
    if isinstance(model := final.model, BoundaryModel):
        store = _calibrate(model, final, folds, feed.pool, 1.0 if given else margin)
        if not model.compiled:
            with strategy.scope():
                model.compile("adam", metrics=["accuracy"])
                model.optimizer.build(model.trainable_variables)
    return Trained(
        model=model,
        settings=final.settings,
        pool=final.pool,
        validation=final.validation.examples if final.validation else None,
        test=test.pool.examples if test else None,
        cross_validation=folds.figures(store) if folds else None,
        history=final.history,
        kept_epoch=final.kept_epoch,
        seconds=time.perf_counter() - started,
    )


def _validation_feed(
    given: Examples | None, feed: ArrayFeed, settings: Settings
) -> ArrayFeed | None:
    if given is None:
        return None
    if (class_indices(as_labels(given.labels), feed.labels) < 0).all():
        _LOG.warning("The validation rows are all of other classes, so they cannot calibrate.")
        return None
    held_out = ArrayFeed.of(with_labels(given, None, feed.pool.examples.spec)[0])
    return noisy_rows.balanced(held_out) if settings.class_weight else held_out


def _split(
    feed: ArrayFeed, settings: Settings, wants_rows: bool
) -> tuple[ArrayFeed, ArrayFeed | None]:
    """The rows to train on, and any to stop and calibrate by."""
    usual = min(_VALIDATION_SHARE, _VALIDATION_ROWS / len(feed.pool)) * wants_rows
    share = usual if settings.validation_split is None else settings.validation_split
    feed, held_out = feed.hold_out(share, settings.seed)
    if held_out is not None:
        _LOG.info("Holding out %d training rows to calibrate on.", len(held_out.pool))
    return feed, held_out


def _prepared(feed: ArrayFeed, choice: choices.Choice) -> ArrayFeed:
    """With its variation, the output of the frozen layers, and its doubtful labels marked."""
    encoder, settings, architecture = choice
    feed = dataclasses.replace(
        feed, variation=feed.variation or choices.variation(architecture, settings)
    )
    feed = feed.with_features(encoder, settings.seed)
    if settings.method == VNET or settings.selection == "online":
        return feed
    return noisy_rows.sparing_suspects(feed, encoder, settings)


def _calibrate(
    model: BoundaryModel, final: Fit, folds: Folds | None, pool: Part, margin: float
) -> Store:
    """By the validation rows if there are any, and otherwise by the folds."""
    settings = final.settings
    with (engine := engine_of(model)).using_store() as store:
        if final.validation:
            scores, weights = embedded(model, final.validation).scores(), final.validation.weights
        elif folds:
            _LOG.info("Calibrating on the answers that %d rows got out of fold.", len(folds.rows))
            store = suited_to(store, folds.trials)
            scores, weights = folds.pooled(store), pool.take(folds.rows).weights
        else:
            if settings.validation_split != 0:
                _LOG.warning("No row could be held out, so nothing is unknown until you calibrate.")
            return store
        # As the store's own target, a precision that is out of reach only brings a warning.
        store = calibration.calibrated(
            store.with_rule(precision=settings.precision),
            *(scores.votes, scores.truth, settings.accept),
            warn=bool(settings.accept or settings.precision or not final.validation),
            weights=weights,
            margin=margin,
        )
        engine.install(store)
    return store


def _model(
    encoder: keras.Model, feed: ArrayFeed, settings: Settings
) -> BoundaryModel | SoftmaxNetwork:
    if settings.method != VNET:
        return BoundaryModel(encoder, **settings.model_options())
    _LOG.info("vnet stores no examples and has no threshold, so settings for those are unused.")
    return SoftmaxNetwork(encoder, feed.labels, feed.pool.examples.spec)


def _announce(examples: Examples, settings: Settings, is_final: bool) -> None:
    length = "in closed form"
    if settings.epochs:
        bound = "up to " if settings.early_stopping else ""
        length = f"{bound}{settings.epochs} epochs, learning rate {settings.learning_rate:g}"
    _LOG.info(
        ("Training" if is_final else "Training a fold")
        + " on %d rows, on %s: encoder %s, %d wide, %s.",
        *(len(examples), devices.device_in_use(), settings.encoder, settings.width, length),
    )


def _claim(
    checkpoint: Checkpoint,
    settings: Settings,
    feed: ArrayFeed,
    held_out: ArrayFeed | None,
    strategy: tf.distribute.Strategy,
) -> None:
    # A run that XLA has stopped may be resumed without it.
    facts = dataclasses.asdict(settings.but(xla=None))
    facts["training rows"] = digest_of(feed.pool.examples)
    facts["validation rows"] = held_out and digest_of(held_out.pool.examples)
    replicas.check_workers_agree(strategy, [facts, checkpoint.epoch])
    checkpoint.claim(facts)
