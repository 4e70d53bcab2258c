"""How doubtful each label is, in the view of a model that was fitted without its row.

The model is kernel ridge regression on one-hot labels. One matrix inverse gives every row's
leave-one-out answer exactly, so there are no folds to train. Many rows are first cut into cells of
neighbours, which keeps the time and the memory linear.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg, special
from threadpoolctl import threadpool_limits

# A row is listed as a suspect from this score up.
SUSPECT = 0.1
# The share of labels that is taken to be wrong before the inputs are looked at.
_NOISE = 0.05
_CELL_ROWS = 1_200
# The kernel's scale, where the mean squared distance in a cell is one.
_SHARPNESS = 1.5
# For classes that hardly overlap, and for those that do.
_RIDGES = (0.1, 3.0)
_TEMPERATURES = np.geomspace(0.04, 4, 12).tolist()
# A class with fewer rows, copies apart, has too few left to speak for the one that is judged.
_FEWEST_ROWS = 3


class Doubts(NamedTuple):
    """The verdict on each of n rows.

    Attributes:
        scores: [n] the probability that the label is wrong.
        lookalikes: [n] the nearest row of the likeliest other class.
    """

    scores: np.ndarray
    lookalikes: np.ndarray

    def maximum(self, other: "Doubts") -> "Doubts":
        lookalikes = np.where(self.scores >= other.scores, self.lookalikes, other.lookalikes)
        return Doubts(np.maximum(self.scores, other.scores), lookalikes)


# NumPy and SciPy each bring a BLAS, whose idle threads would spin in each other's way.
@threadpool_limits.wrap(1, "blas")
def doubts_of(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Doubts:
    """Judges [n] labels by [n, width] features. Rows of a group cannot vouch for each other."""
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    groups = np.unique(groups, return_inverse=True)[1]
    random = np.random.default_rng(0)
    verdict = _judged(features, classes, groups, random)
    if len(labels) > _CELL_ROWS:
        # A cut may part a row from its classmates, so a second way of cutting has an equal say.
        second = _judged(features, classes, groups, random)
        scores = np.sqrt(verdict.scores * second.scores)
        verdict = Doubts(scores, verdict.maximum(second).lookalikes)
    distinct = np.bincount(np.unique(groups * len(counts) + classes) % len(counts))
    return Doubts(verdict.scores * (distinct[classes] >= _FEWEST_ROWS), verdict.lookalikes)


def _judged(
    features: np.ndarray, classes: np.ndarray, groups: np.ndarray, random: np.random.Generator
) -> Doubts:
    counts, everyone = np.bincount(classes), np.arange(len(classes))
    scores, lookalikes = np.zeros(len(classes)), everyone.copy()
    for rows in _cells(features, everyone, random):
        present, own = np.unique(classes[rows], return_inverse=True)
        if len(present) < 2:
            continue
        squares, places = _squared_distances(features[rows]), np.arange(len(rows))
        kernel = 1 + np.exp(-_SHARPNESS * squares)
        shares = np.bincount(own) / len(own)
        fits = (_left_out(kernel, ridge, own, groups[rows]) - shares for ridge in _RIDGES)
        # Features that say nothing about the labels end with the classes' shares, and no doubts.
        probabilities = max(
            (special.softmax(fit / t + np.log(shares), 1) for fit in fits for t in _TEMPERATURES),
            key=lambda each: np.log(each[places, own] + _NOISE / len(present)).sum(),
        )
        # A row of a rare class is not to be doubted just for being rare.
        even = probabilities / counts[present]
        belief = np.maximum(probabilities, even / even.sum(axis=1, keepdims=True))[places, own]
        wrong = _NOISE * (1 - belief) / (len(counts) - 1)
        scores[rows] = wrong / (wrong + (1 - _NOISE) * belief)
        probabilities[places, own] = -1
        is_rival = own == probabilities.argmax(axis=1)[:, None]
        lookalikes[rows] = rows[np.where(is_rival, squares, np.inf).argmin(axis=1)]
    return Doubts(scores, lookalikes)


def _cells(
    features: np.ndarray, rows: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Halves the rows again and again, across a random direction in which they spread widely."""
    if len(rows) <= _CELL_ROWS:
        yield rows
        return
    sample = features[random.choice(rows, 200)]
    sample = sample - sample.mean(axis=0)
    direction = sample.T @ (sample @ sample[0])
    for half in np.array_split(rows[np.argsort(features[rows] @ direction, kind="stable")], 2):
        yield from _cells(features, half, random)


def _squared_distances(points: np.ndarray) -> np.ndarray:
    points = (points - points.mean(axis=0, dtype=np.float64)).astype(np.float32)
    products = points @ points.T
    lengths = products.diagonal()
    return (lengths[:, None] + lengths - 2 * products).clip(0) / (2 * lengths.mean() or 1)


def _left_out(kernel: np.ndarray, ridge: float, own: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """[n, classes] what the regression gives for each row when it is fitted without its group."""
    targets = np.eye(own.max() + 1, dtype=np.float32)[own]
    lower = linalg.cholesky(kernel + ridge * np.eye(len(kernel), dtype=np.float32), lower=True)
    root = linalg.lapack.strtri(lower, lower=True)[0]  # The inverse is root.T @ root.
    weights = root.T @ (root @ targets)
    residuals = weights / np.einsum("ij,ij->j", root, root)[:, None]
    names, sizes = np.unique(groups, return_counts=True)
    for rows in (np.flatnonzero(groups == name) for name in names[sizes > 1]):
        residuals[rows] = np.linalg.solve(root[:, rows].T @ root[:, rows], weights[rows])
    return targets - residuals
