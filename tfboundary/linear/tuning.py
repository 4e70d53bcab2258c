"""Chooses a projection's settings on rows that it was not fitted to, and keeps their answers."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp
from sklearn.metrics import euclidean_distances

from tfboundary.data.split import stratified_folds
from tfboundary.linear import projection
from tfboundary.linear.projection import Projection
from tfboundary.neighbors.selection import select_examples

_LOG = logging.getLogger("tfboundary")
# The first is for rows that are too few to choose by.
_SHRINKAGES = (1.0, 0.03, 0.1, 0.3, 3.0, 10.0)
_LOOK_LENGTHS = projection.LONGEST_LOOK / np.array([1, 2, 4])
_USUAL_SHARE = 0.9
# Keeps rounding errors from looking strange where the axes leave nothing over.
_LEAST_LEFTOVER = 0.02


class Trial(NamedTuple):
    """How many folds to deal, by which seed, and how many examples each stores."""

    folds: int
    budget: int
    seed: int


@dataclasses.dataclass(frozen=True)
class Tuned:
    """A projection of all the rows, and how the rows were answered while they were held out.

    Attributes:
        rows: [m] those that could be answered: the others' classes were held out whole.
        folds: [m] the fold that held each of them out.
        distances: [m, classes] to the nearest example of each class, or infinity.
    """

    projection: Projection
    rows: np.ndarray
    folds: np.ndarray
    distances: np.ndarray


class _Fold(NamedTuple):
    kept: np.ndarray
    held: np.ndarray
    projection: Projection


def tune(
    views: np.ndarray,
    classes: np.ndarray,
    groups: np.ndarray | None,
    columns: tuple[int, int],
    trial: Trial,
) -> Tuned:
    """Fits a projection, with the shrinkage and the look that do best out of fold.

    Args:
        views: [1 + copies, n, d] the scaled features of the rows, then of varied copies of them.
        classes: [n] class indices from zero, all present.
        groups: [n] values shared by rows that no fold may part.
        columns: How many the class scores and the look take.
        trial: The folds.
    """

    def fitted(rows: np.ndarray, shrinkages: Sequence[float]) -> list[Projection]:
        x, y = np.concatenate(views[:, rows]), np.tile(classes[rows], len(views))
        axes = projection.principal_axes(x, columns[1])
        kernels = projection.discriminants(x, y, columns[0], shrinkages)
        radii = [float(np.linalg.norm(x @ kernel, axis=1).mean()) or 1.0 for kernel in kernels]
        return [Projection(k, *axes, radius) for k, radius in zip(kernels, radii, strict=True)]

    features, everyone = views[0], np.arange(len(classes))
    candidates: list[list[_Fold]] = [[] for _ in _SHRINKAGES]
    for kept, held in stratified_folds(classes, trial.folds, trial.seed, groups):
        if len(held := held[np.isin(classes[held], classes[kept])]):
            for folds, each in zip(candidates, fitted(kept, _SHRINKAGES), strict=True):
                folds.append(_Fold(kept, held, each))
    best = int(np.argmin([_log_loss(features, classes, folds) for folds in candidates]))
    (whole,), folds = fitted(everyone, [_SHRINKAGES[best]]), candidates[best]
    if not folds:
        return Tuned(whole, everyone[:0], everyone[:0], np.zeros((0, classes.max() + 1)))

    rows = np.concatenate([fold.held for fold in folds])
    numbers = np.repeat(np.arange(len(folds)), [len(fold.held) for fold in folds])
    leftovers = np.concatenate([fold.projection.leftovers(features[fold.held]) for fold in folds])
    usual = max(float(np.quantile(leftovers, _USUAL_SHARE)), _LEAST_LEFTOVER)

    def tried(length: float) -> Tuned:
        # Fewer rows give a shorter radius, and the folds' distances must be on the whole's scale.
        finish = functools.partial(
            dataclasses.replace, radius=whole.radius, usual_leftover=usual, look_length=length
        )
        parts = [
            _distances(finish(f.projection)(features), classes, f, trial.budget) for f in folds
        ]
        return Tuned(finish(whole), rows, numbers, np.concatenate(parts))

    # A long look serves explanations and new classes, so it gives way only to a clear gain.
    tuned = tried(_LOOK_LENGTHS[0])
    for shorter in map(tried, _LOOK_LENGTHS[1:]):
        old, new = (each.distances.argmin(axis=1) == classes[rows] for each in (tuned, shorter))
        if new.sum() - old.sum() <= 2 * np.sqrt((new != old).sum()):
            break
        tuned = shorter
    _LOG.debug("Shrinkage %g, look %.2f.", _SHRINKAGES[best], tuned.projection.look_length)
    return tuned


def _log_loss(features: np.ndarray, classes: np.ndarray, folds: list[_Fold]) -> float:
    """Of the nearest class centre, at its best temperature: steadier than the error rate."""
    sharpnesses = np.geomspace(1, 100, 15, dtype=np.float32) / projection.GAP**2
    losses = np.zeros(len(sharpnesses))
    for kept, held, fitted in folds:
        scores = fitted.scores(features)
        centres = projection.class_centres(scores[kept], classes[kept])[0]
        squares = euclidean_distances(scores[held], centres, squared=True)
        leads = squares[classes[held, None] == np.unique(classes[kept])][:, None] - squares
        losses += [logsumexp(each * leads, axis=1).sum() for each in sharpnesses]
    return float(losses.min())


def _distances(embeddings: np.ndarray, classes: np.ndarray, fold: _Fold, budget: int) -> np.ndarray:
    """From each held row to each class's nearest example, as selected from the kept rows."""
    stored = fold.kept[select_examples(embeddings[fold.kept], classes[fold.kept], budget)]
    nearest = np.full((classes.max() + 1, len(fold.held)), np.inf, np.float32)
    distances = euclidean_distances(embeddings[stored], embeddings[fold.held])
    np.minimum.at(nearest, classes[stored], distances)
    return nearest.T
