"""Training with no gradient step: one pass of a frozen network, and no row held back."""

import logging
from typing import NamedTuple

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
from tfboundary.recipes.settings import Settings
from tfboundary.store.labels import class_indices
from tfboundary.store.store import Store
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.feeding.feed import Part
from tfboundary.training.model import BoundaryModel, trainer_of
from tfboundary.training.softmax import SoftmaxNetwork

_LOG = logging.getLogger("tfboundary")
_FOLDS = 5


class OutOfFold(NamedTuple):
    """The figures for `metrics.json`, and what a later calibration needs."""

    figures: dict[str, object]
    answers: calibration.Answers


def start(
    entry: Entry, model: BoundaryModel | SoftmaxNetwork, feed: ArrayFeed, settings: Settings
) -> Tuned | None:
    """Fits the linear head, if the encoder has one."""
    if not isinstance(entry, Headed):
        return None
    budget = choose_budget(settings.max_examples, entry.class_count)
    tuned = entry.start(model.encoder, feed, Trial(settings.folds or _FOLDS, budget, settings.seed))
    if isinstance(model, SoftmaxNetwork):
        model.start_at_class_means(feed)
    return tuned


def finish(
    model: BoundaryModel,
    tuned: Tuned,
    feed: ArrayFeed,
    held_out: ArrayFeed | None,
    settings: Settings,
) -> OutOfFold | None:
    """Selects and calibrates, and returns how the rows fared while they were held out."""
    with model.distribute_strategy.scope():
        model.compile("adam", metrics=["accuracy"])
        model.optimizer.build(model.trainable_variables)
    trainer_of(model).select(feed, held_out)
    if not len(tuned.rows):
        return None
    engine, rows, margin = engine_of(model), feed.pool.take(tuned.rows), feed.margin or 1.0
    with engine.using_store() as store:
        if held_out is None:
            engine.install(store := _calibrated(store, tuned, rows, settings, margin))
        scores = Evaluation.of_votes(store, _votes(store, tuned), rows.labels)
    errors = [1 - float(scores.right[tuned.folds == n].mean()) for n in np.unique(tuned.folds)]
    nearest, known = scores.votes.nearest_distances, np.ones(len(rows), bool)
    answers = calibration.Answers(nearest, scores.right, known, margin)
    return OutOfFold(scores.to_json() | {"fold_errors": errors}, answers)


def stretch_corrections(model: BoundaryModel, tuned: Tuned) -> None:
    engine, columns = engine_of(model), tuned.projection.axes.shape[1]
    with engine.using_store() as store:
        engine.install(store.with_rule(look_columns=columns, stretch=STRETCH))


def _calibrated(store: Store, tuned: Tuned, rows: Part, settings: Settings, margin: float) -> Store:
    _LOG.info("Calibrating on the answers that %d rows got out of fold.", len(rows))
    votes, truth = _votes(store, tuned), class_indices(rows.labels, store.classes)
    # As the store's own target, a precision that is out of reach only brings a warning.
    store = store.with_rule(precision=settings.precision)
    return calibration.calibrated(
        store, votes, truth, settings.accept, weights=rows.weights, margin=margin
    )


def _votes(store: Store, tuned: Tuned) -> Votes:
    """The folds' own examples are gone, so the first stored one of a class stands for them."""
    classes = np.argsort(tuned.distances, axis=1, kind="stable")[:, : store.voters]
    distances = np.take_along_axis(tuned.distances, classes, axis=1)
    weights = softmax(-distances / store.rule.temperature, axis=1)
    firsts = np.unique(store.class_indices, return_index=True)[1]
    voters = np.where(np.isfinite(distances), firsts[classes], -1)
    return Votes(voters, distances, weights, classes[:, 0], weights[:, 0], np.full(len(voters), -1))
