"""Training with no gradient step: one pass of a frozen network, and no row held back."""

import dataclasses
import logging
from typing import NamedTuple

import keras
import numpy as np
from scipy.special import softmax

from tfboundary.classifier import calibration
from tfboundary.classifier.base import engine_of
from tfboundary.classifier.evaluation import Evaluation
from tfboundary.classifier.votes import Votes
from tfboundary.encoders.entry import Entry
from tfboundary.encoders.linear_head import Headed
from tfboundary.linear.projection import STRETCH
from tfboundary.linear.tuning import Trial, Tuned
from tfboundary.neighbors.selection import choose_budget
from tfboundary.recipes import devices, noisy_rows
from tfboundary.recipes.settings import Settings
from tfboundary.store.labels import class_indices
from tfboundary.store.store import Store
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.feeding.feed import Part
from tfboundary.training.model import BoundaryModel, trainer_of

_LOG = logging.getLogger("tfboundary")
_FOLDS = 5


class OutOfFold(NamedTuple):
    """The figures for `metrics.json`, and what a later calibration needs."""

    figures: dict[str, object]
    answers: calibration.Answers


def suits(entry: Entry, settings: Settings) -> bool:
    """Whether the head alone will do, and its folds answer as the model will."""
    asks_for_steps = settings.epochs or settings.learning_rate or settings.fine_tune
    is_plain_set = settings.method == "dbs" and settings.index in (None, "set")
    is_fit = isinstance(entry, Headed) and entry.class_count > 1 and is_plain_set
    return is_fit and settings.selection != "online" and not asks_for_steps


def train(
    entry: Entry, feed: ArrayFeed, held_out: ArrayFeed | None, settings: Settings
) -> tuple[BoundaryModel, ArrayFeed, OutOfFold | None]:
    """The model, the feed with its features, and how the rows fared while held out."""
    encoder = entry.build(settings.width or entry.width())
    model = BoundaryModel(encoder, **settings.model_options())
    model.compile("adam", metrics=["accuracy"])
    model.optimizer.build(encoder.trainable_variables)
    _LOG.info(
        "Training on %d rows, on %s: encoder %s, %d wide, in closed form.",
        *(len(feed.pool), devices.device_in_use(), entry.name, settings.width),
    )
    feed = dataclasses.replace(feed, variation=entry.variation() if settings.augment else None)
    feed = feed.with_features(encoder, settings.seed)
    tuned = start(entry, encoder, feed, settings)
    assert tuned is not None
    trainer_of(model).select(noisy_rows.sparing_suspects(feed), held_out)
    stretch_corrections(model, tuned)
    if not len(tuned.rows):
        return model, feed, None
    engine, rows = engine_of(model), feed.pool.take(tuned.rows)
    with engine.using_store() as store:
        if held_out is None:
            engine.install(store := _calibrated(store, tuned, rows, settings))
        scores = Evaluation.of_votes(store, _votes(store, tuned), rows.labels)
    errors = [1 - float(scores.right[tuned.folds == n].mean()) for n in np.unique(tuned.folds)]
    nearest, known = scores.votes.nearest_distances, np.ones(len(rows), bool)
    answers = calibration.Answers(nearest, scores.right, known, tuned.margin)
    return model, feed, OutOfFold(scores.to_json() | {"fold_errors": errors}, answers)


def start(entry: Entry, encoder: keras.Model, feed: ArrayFeed, settings: Settings) -> Tuned | None:
    """Fits the linear head, if the encoder has one."""
    if not isinstance(entry, Headed):
        return None
    budget = choose_budget(settings.max_examples, entry.class_count)
    return entry.start(encoder, feed, Trial(settings.folds or _FOLDS, budget, settings.seed))


def stretch_corrections(model: BoundaryModel, tuned: Tuned) -> None:
    engine, columns = engine_of(model), tuned.projection.axes.shape[1]
    with engine.using_store() as store:
        engine.install(store.with_rule(look_columns=columns, stretch=STRETCH))


def _calibrated(store: Store, tuned: Tuned, rows: Part, settings: Settings) -> Store:
    _LOG.info("Calibrating on the answers that %d rows got out of fold.", len(rows))
    votes, truth = _votes(store, tuned), class_indices(rows.labels, store.classes)
    # As the store's own target, a precision that is out of reach only brings a warning.
    store = store.with_rule(precision=settings.precision)
    return calibration.calibrated(
        store, votes, truth, settings.accept, weights=rows.weights, margin=tuned.margin
    )


def _votes(store: Store, tuned: Tuned) -> Votes:
    """The folds' own examples are gone, so the first stored one of a class stands for them."""
    classes = np.argsort(tuned.distances, axis=1, kind="stable")[:, : store.voters]
    distances = np.take_along_axis(tuned.distances, classes, axis=1)
    weights = softmax(-distances / store.rule.temperature, axis=1)
    firsts = np.unique(store.class_indices, return_index=True)[1]
    voters = np.where(np.isfinite(distances), firsts[classes], -1)
    return Votes(voters, distances, weights, classes[:, 0], weights[:, 0], np.full(len(voters), -1))
