"""The embedding of a feature vector: its class scores, its strangeness and its look."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.utils.extmath import randomized_svd

# The distance between neighbouring classes. At this size the training losses work well too.
GAP = 4.0
LONGEST_LOOK, STRANGEST = 0.65 * GAP, 1.5 * GAP
# Multiplies a correction's look, so that it wins only the queries that look much like it.
STRETCH = 1.5
# Axes with more than this share of the variance are damped, so that none dominates the look.
_DAMPING = 0.01
_LOOK_COLUMNS, _MOST_CLASS_COLUMNS, _NARROWEST = 128, 255, 4
# A new input's scores are shorter than a fitted row's, which favours the classes near the middle.
# From this many columns on, their direction alone tells classes apart better.
_FEWEST_ON_A_SPHERE = 8


@dataclasses.dataclass(frozen=True)
class Projection:
    """From centred features with a total variance of one, to three parts side by side.

    The *class scores* are linear discriminants. They give the accuracy, and are blind to all that
    does not separate the trained classes. The *look* is the direction among the principal axes: it
    picks the example that resembles the query, and tells classes apart that are enrolled later.
    The *strangeness* grows with what those axes leave over, and is zero for a usual input.

    Attributes:
        discriminants: [features, class columns].
        axes: [features, look columns], orthonormal, or zero beyond the data's rank.
        variances: [look columns] along the axes.
        radius: The length that class scores are given, if they are `on_a_sphere`.
        usual_leftover: Strangeness starts here, and is greatest at twice this.
        look_length: How much the look counts.
    """

    discriminants: np.ndarray
    axes: np.ndarray
    variances: np.ndarray
    radius: float
    usual_leftover: float = np.inf
    look_length: float = LONGEST_LOOK

    @property
    def look_scales(self) -> np.ndarray:
        return np.sqrt(self.variances + _DAMPING)

    def leftovers(self, features: np.ndarray) -> np.ndarray:
        return np.square(features).sum(axis=1) - np.square(features @ self.axes).sum(axis=1)

    def scores(self, features: np.ndarray) -> np.ndarray:
        scores = features @ self.discriminants
        return self.radius * _directions(scores) if on_a_sphere(scores.shape[1]) else scores

    def __call__(self, features: np.ndarray) -> np.ndarray:
        if not self.axes.size:
            return self.scores(features)
        strangeness = np.clip(self.leftovers(features) / self.usual_leftover - 1, 0, 1)
        look = self.look_length * _directions(features @ self.axes / self.look_scales)
        return np.c_[self.scores(features), STRANGEST * strangeness, look]


def on_a_sphere(class_columns: int) -> bool:
    return class_columns >= _FEWEST_ON_A_SPHERE


def scaling(features: np.ndarray, widths: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The means and variances that give features a total variance of one.

    Each part is scaled as a whole: a feature's own variance would blow up a channel's noise.
    """
    parts = [each.mean() for each in np.split(features.var(axis=0), np.cumsum(widths)[:-1])]
    variances = np.repeat(parts, widths)
    return features.mean(axis=0), np.where(variances > 1e-12, variances, 1) * len(variances)


def default_width(classes: int, features: int) -> int:
    scores = min(classes - 1, features, _MOST_CLASS_COLUMNS)
    return scores + 1 + int(np.clip(features // 3, scores // 3 + _NARROWEST, _LOOK_COLUMNS))


def columns(classes: int, features: int, width: int) -> tuple[int, int]:
    """How many columns the class scores and the look take. A look brings one of strangeness."""
    if width < _NARROWEST:
        return width, 0
    scores = min(max(classes - 1, 1), features, 3 * width // 4 - 1)
    return scores, width - scores - 1


def discriminants(
    features: np.ndarray, classes: np.ndarray, count: int, shrinkages: Sequence[float]
) -> list[np.ndarray]:
    """Shrinkage LDA's [features, count] directions for each shrinkage, from one decomposition.

    A shrinkage is added to the variance within classes, in units of a feature's mean variance.
    """
    centres, places = class_centres(features, classes)
    variances, axes = _spectrum(features - centres[places])
    centres -= centres.mean(axis=0)
    results = []
    for shrinkage in shrinkages:
        # Across the axes there is no variance, so whitening only shortens along them.
        cut = 1 - (1 + variances * features.shape[1] / shrinkage) ** -0.5
        whitened = centres - (centres @ axes * cut) @ axes.T
        between = _main_axes(whitened, count)
        kernel = between - axes * cut @ (axes.T @ between)
        results.append(kernel * (GAP / _narrow_gap(centres @ kernel)))
    return results


def principal_axes(features: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` directions of most variance, and that variance."""
    axes = _main_axes(features, count)
    return axes, np.square(features @ axes).mean(axis=0)


def class_centres(features: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each class that is present, and each row's place among those."""
    present, places = np.unique(classes, return_inverse=True)
    return np.stack([features[classes == each].mean(axis=0) for each in present]), places


def _directions(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)


def _spectrum(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The covariance's non-zero eigenvalues and their vectors, by the smaller of two products."""
    is_wide = len(rows) < rows.shape[1]
    values, vectors = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    kept = values > max(1e-6 * values[-1], 1e-12)
    values, vectors = values[kept], vectors[:, kept]
    return values / len(rows), rows.T @ vectors / np.sqrt(values) if is_wide else vectors


def _main_axes(rows: np.ndarray, count: int) -> np.ndarray:
    _, sizes, axes = randomized_svd(rows, min(count or 1, *rows.shape), n_iter=3, random_state=0)
    axes = axes[sizes > 1e-4 * sizes[0]][:count]
    return np.pad(axes.T, ((0, 0), (0, count - len(axes))))


def _narrow_gap(centres: np.ndarray) -> float:
    """The distance from a class to the next, for classes that are hard to tell apart."""
    gaps = cdist(centres, centres)
    nearest = gaps.min(axis=1, initial=np.inf, where=gaps > 1e-3 * gaps.max())
    return float(np.quantile(nearest, 0.1)) if np.isfinite(nearest).all() else 1.0
