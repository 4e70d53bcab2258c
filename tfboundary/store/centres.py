"""The centre rule, in NumPy: how far an input is from each stored example and its class.

docs/method.md gives the formula. Everything here follows from the trained classes' centres and the
stored examples, so neither the order of teaching nor what has been forgotten leaves a trace.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# Whitening trusts the rows' scatter as much as this many rows of even noise.
_PRIOR_ROWS = 300
_SHORTEST, _EVENING, _OVERSHOOT, _NOISY_ROWS = 0.3, 1.5, 4 / 3, 4
# A class of this many rows has its lead over the others halved.
UNSURE_ROWS = 8
# A class of n rows has at least TIGHTEST + LEEWAY / n times the spread of the trained rows.
TIGHTEST, LEEWAY = 0.75, 0.4
# A new class's own spread is averaged with that of all taught rows, as if this many more had that.
POOLED_ROWS = 8
# The metric shrinks new rows as much as the selected examples to this power, since whitening has
# taken the main directions out of those already.
SHRINKING = 4 / 3
# How much counts of an example's distance beyond its centre's: enough to rank classmates. In full,
# it would favour the class with the most examples.
BEYOND = 1 / 32
# Brings an embedding's look columns to the weight that they have in likeness.
LOOK_GAIN = 7
# How much farther than its class's likest example another is, for each unit of likeness it lacks.
UNLIKE = 0.02
# A squared distance below this share of the spread is a rounding error, and counts as zero.
_ROUNDING = 1e-4
# The spread of embeddings of length one, until held-out rows have told; and the least believed.
USUAL_SPREAD, LEAST_SPREAD = 0.2, 1e-3
# About what calibration comes to.
USUAL_TEMPERATURE = 0.013
# For a model of one class: the factor on its priors, and that on its own class's criterion.
_FIRMNESS, _FAVOUR = 1e4, 0.85


@dataclasses.dataclass(frozen=True, eq=False)
class Centres:
    """What a store keeps of the rows that it was trained on, whether or not it holds them.

    Attributes:
        means: [classes, width] each class's mean embedding.
        counts: [classes] its rows. Zero for a class that was only taught.
        spread: The mean squared distance of a held-out row from its class's true centre.
        length: Multiplies the means and the selected examples. A row that whitening was fitted to
            has less noise left than a new one, so at length one it overshoots its class.
        one_class: Whether it was trained on one class, from which all else is a departure.
    """

    means: np.ndarray
    counts: np.ndarray
    spread: float
    length: float = 1.0
    one_class: bool = False

    @classmethod
    def of(
        cls, embeddings: np.ndarray, classes: np.ndarray, count: int, spread: float
    ) -> "Centres":
        """The centres of `count` classes, from embeddings and their class indices."""
        counts = np.bincount(classes, minlength=count)
        means = class_sums(embeddings, classes, count) / np.maximum(counts, 1)[:, None]
        return cls(means.astype(np.float32), counts, spread)

    @property
    def shrinkage(self) -> float:
        return self.firmness * shrinkage(self.spread, self.means.shape[1])

    @property
    def rounding(self) -> np.float32:
        return np.float32(_ROUNDING * self.spread)

    @property
    def firmness(self) -> float:
        """Multiplies the priors. Whitening by how flaws differ would hide the next flaw."""
        return _FIRMNESS if self.one_class else 1.0

    @property
    def favour(self) -> float:
        """Multiplies a trained class's criterion. A few faint flaws would win many good rows."""
        return _FAVOUR if self.one_class else 1.0

    @property
    def lengths(self) -> np.ndarray:
        """[classes, 1] each one's `length`. Whitening takes no noise out of a class's only row."""
        return (self.length ** np.square(1 - 1 / self.counts.clip(1)))[:, None].astype(np.float32)

    @property
    def points(self) -> np.ndarray:
        """Where new rows of each trained class lie on average."""
        return self.means * self.lengths

    def evened(self, repeats: float) -> "Centres":
        """Each more nearly as far from the middle of them all as the others are.

        An input from another day shows its class more faintly, and would fall to a central one.
        That grows with `repeats`, the share of the rows that show a scene again. Where none does,
        a central class is a broad one, and keeps its ground.
        """
        # The centre of a few rows is far out by noise, for which Ward's factor allows already.
        shares = (1 - _NOISY_ROWS / self.counts.clip(_NOISY_ROWS))[:, None]
        if not (is_sure := shares[:, 0] > 0).any():
            return self
        middle = self.means[is_sure].mean(axis=0)
        lengths = np.linalg.norm(self.means - middle, axis=1, keepdims=True).clip(1e-6)
        factors = np.clip(np.median(lengths[is_sure]) / lengths, 1 / _EVENING, _EVENING)
        factors = factors ** (min(2 * repeats, _OVERSHOOT) * shares)
        means = (middle + factors * (self.means - middle)).astype(np.float32)
        return dataclasses.replace(self, means=means).only(self.counts > 0)

    def only(self, stays: np.ndarray) -> "Centres":
        """With a row for each of `stays`, and nothing left of a class for which that is false."""
        more = len(stays) - len(self.counts)
        means, counts = np.pad(self.means, ((0, more), (0, 0))), np.pad(self.counts, (0, more))
        return dataclasses.replace(
            self, means=np.where(stays[:, None], means, 0), counts=counts * stays
        )

    def shifted(self, shifts: np.ndarray, classes: np.ndarray) -> "Centres":
        """Each centre moved as far as its class's examples have, on average."""
        moves = Centres.of(shifts, classes, len(self.counts), self.spread).means
        return dataclasses.replace(self, means=self.means + moves).only(self.counts > 0)

    def fitted(self, trials: "Sequence[Trial]") -> "Centres":
        """With the length and the spread that suit some held-out rows."""
        rows = np.concatenate([each.embeddings for each in trials])
        means = np.concatenate([each.centres.means[each.classes] for each in trials])
        counts = np.concatenate([each.centres.counts[each.classes] for each in trials])
        length = float(np.clip(np.vdot(rows, means) / (np.vdot(means, means) or 1), _SHORTEST, 1))
        widenings = np.square(rows - length * means).sum(axis=1) * counts / (counts + 1)
        spread = max(float(widenings.mean()), LEAST_SPREAD)
        return dataclasses.replace(self, spread=spread, length=length)


class Trial(NamedTuple):
    """Held-out rows' embeddings and class indices, and centres that were found without them."""

    embeddings: np.ndarray
    classes: np.ndarray
    centres: Centres


class Measure(NamedTuple):
    """The tables from which a set's squared distances are computed, in any runtime.

    The metric is I - axes.T @ axes, which shortens the directions in which taught classes vary.

    Attributes:
        examples: [n, width] the stored embeddings.
        centres: [classes, width] the mean of each class's rows, trained and taught.
        classes: [n] each example's class.
        axes: [rank, width].
        shadows: [n + classes, rank] the examples and then the centres, along the axes.
        norms: [n + classes] their squared lengths in the metric.
        counts: [n] the rows of each example's class.
        factors: [n] what multiplies the squared distance to the centre of each example's class.
        spreads: [n] the spread of each example's class.
        looks: [n, look columns] times a query's last columns, these add to its likeness.
        rounding: What is taken off each squared distance, so that an exact match gives zero.
    """

    examples: np.ndarray
    centres: np.ndarray
    classes: np.ndarray
    axes: np.ndarray
    shadows: np.ndarray
    norms: np.ndarray
    counts: np.ndarray
    factors: np.ndarray
    spreads: np.ndarray
    looks: np.ndarray
    rounding: np.float32

    @classmethod
    def of(
        cls,
        examples: np.ndarray,
        classes: np.ndarray,
        is_taught: np.ndarray,
        trained: Centres,
        look_columns: int,
    ) -> "Measure":
        """`is_taught` marks the examples that `trained` does not count already."""
        taught, own, size = examples[is_taught], classes[is_taught], len(trained.counts)
        counts = trained.counts + np.bincount(own, minlength=size)
        centres, grown = trained.points, np.flatnonzero(counts > trained.counts)
        sums = class_sums(taught - centres[own], own, size)
        centres[grown] += sums[grown] / counts[grown, None]

        # The trained rows of a class that has grown now lie off its centre, by their mean's gap.
        moved = grown[trained.counts[grown] > 0]
        gaps = np.sqrt(trained.counts[moved, None]) * (trained.points - centres)[moved]
        residuals = np.concatenate([taught - centres[own], gaps], dtype=np.float64)
        variances, axes = spectrum(residuals)
        axes *= np.sqrt(variances / (variances + trained.shrinkage))[:, None]

        # What each taught row would add to its class's scatter if it had been left out.
        judged = counts[own] > 1
        residuals, rows = residuals[: len(own)][judged], counts[own][judged]
        inside = _shortened(residuals, residuals @ axes.T) * rows / (rows - 1)
        left_out = inside / (1 - inside / trained.shrinkage)
        # The selected examples show how much the metric has shrunk the trained rows' spread.
        gaps = (examples - centres[classes])[~is_taught].astype(np.float64)
        before, after = np.square(gaps).sum(), _shortened(gaps, gaps @ axes.T).sum()
        usual = trained.spread * ((after + trained.spread) / (before + trained.spread)) ** SHRINKING
        pooled = (left_out.sum() + trained.firmness * usual) / (len(left_out) + trained.firmness)
        totals = trained.counts * usual + np.bincount(own[judged], left_out, size)
        witnesses = trained.counts + np.bincount(own[judged], minlength=size)
        extra = POOLED_ROWS * (trained.counts == 0)
        spreads = (totals + extra * pooled) / (witnesses + extra)
        # Shots of one scene vouch for each other, so a taught class may only seem tight.
        spreads = np.maximum(spreads, usual * (TIGHTEST + LEEWAY / counts.clip(1)))

        points, axes = np.concatenate([examples, centres]), axes.astype(np.float32)
        shadows, favours = points @ axes.T, np.where(trained.counts > 0, trained.favour, 1)
        return cls(
            *(examples, centres, classes, axes, shadows, _shortened(points, shadows)),
            counts[classes].astype(np.float32),
            (favours * counts / (counts + 1))[classes].astype(np.float32),
            (spreads * favours**0.75)[classes].astype(np.float32),
            examples[:, examples.shape[1] - look_columns :] * (LOOK_GAIN**2 - 1),
            trained.rounding,
        )

    def squares(self, queries: np.ndarray) -> np.ndarray:
        """[queries, n] the squared distances by which the examples vote."""
        along = queries @ self.axes.T
        plain = queries @ self.examples.T
        products = np.c_[plain, queries @ self.centres.T] - along @ self.shadows.T
        gaps = _shortened(queries, along)[:, None] + self.norms - 2 * products
        to_examples, to_centres = np.split(
            np.maximum(gaps - self.rounding, 0), [len(self.classes)], 1
        )
        to_centres = to_centres[:, self.classes]
        to_examples = np.minimum(to_examples, to_centres + BEYOND * (to_examples - to_centres))
        widening = to_centres * self.factors
        distances = np.sqrt(np.sqrt(widening * np.sqrt(widening * to_examples)))

        nearest, first = distances.min(axis=1, keepdims=True), distances.argmin(axis=1)[:, None]
        trust = self.counts[first] / (self.counts[first] + UNSURE_ROWS)
        distances = nearest + (distances - nearest) * trust
        if not self.looks.shape[1]:
            return np.square(distances) / self.spreads[first]

        # Whitening hides how classmates differ, so the class's distance goes to its likest example.
        likeness = plain + queries[:, -self.looks.shape[1] :] @ self.looks.T
        is_mate = self.classes == self.classes[first]
        lags = likeness.max(axis=1, keepdims=True, initial=-np.inf, where=is_mate) - likeness
        behind = np.where(lags > 0, np.maximum(distances, nearest + UNLIKE * lags), nearest)
        return np.square(np.where(is_mate, behind, distances)) / self.spreads[first]


def by_likeness(embeddings: np.ndarray, look_columns: int) -> np.ndarray:
    """The embeddings with their look at full weight, which is where examples are selected."""
    rest, look = np.split(embeddings, [embeddings.shape[1] - look_columns], axis=1)
    return np.c_[rest, LOOK_GAIN * look]


def shrinkage(spread: float, width: int) -> float:
    """What is added to the scatter in each direction before it is inverted."""
    return _PRIOR_ROWS * spread / width


def spectrum(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The non-zero eigenvalues of rows.T @ rows, largest first, and their vectors as rows."""
    is_wide = len(rows) < rows.shape[1]
    values, vectors = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    kept = np.flatnonzero(values > max(1e-6 * values.max(initial=0), 1e-10))[::-1]
    values, vectors = values[kept], vectors[:, kept].T
    return values, vectors @ rows / np.sqrt(values)[:, None] if is_wide else vectors


def class_sums(rows: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    sums = np.zeros((count, rows.shape[1]))
    for each in np.flatnonzero(np.bincount(classes)):
        sums[each] = rows[classes == each].sum(axis=0, dtype=np.float64)
    return sums


def _shortened(rows: np.ndarray, shadows: np.ndarray) -> np.ndarray:
    return np.square(rows).sum(axis=1) - np.square(shadows).sum(axis=1)
