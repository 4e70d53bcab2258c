"""Exchanges stored examples for rows that give better probabilities.

Counting errors says little where classes overlap, and nothing of a class so rare that it never
wins. The log loss also rewards ranking the rows well.
"""

import itertools

import numpy as np
from scipy import spatial, special

from tfboundary.neighbors.selection import covering_examples, sample_by_class

_JUDGES, _CANDIDATES = 4_000, 400
# The time grows with the product of the examples and the candidates.
_LARGEST_BUDGET = 200
# With fewer errors than this, and no weights, there is nothing to gain.
_OVERLAP = 0.02
# The weight of the distance from each row to its own class, as a share of the embedding's spread.
_COVERAGE = 0.05
# In the vote of all rows, one at the mean distance has exp(-_SHARPNESS) of a copy's weight.
_SHARPNESS = 8
# In temperatures. A vote from farther away would underflow.
_FARTHEST = 600.0


def refined(
    embeddings: np.ndarray,
    classes: np.ndarray,
    chosen: np.ndarray,
    offered: np.ndarray,
    weights: np.ndarray | None,
) -> np.ndarray:
    """As many of the `offered` rows as are `chosen`, with a lower log loss.

    Exchanges cannot move a rare class's example out of a crowd of another class's, since many
    would have to move at once. So they start from the better of `chosen` and a second choice, in
    which each class covers only the ground where it wins, and its outermost row.
    """
    if len(chosen) > _LARGEST_BUDGET:
        return chosen
    random, classes = np.random.default_rng(0), np.unique(classes, return_inverse=True)[1]
    count = classes.max() + 1
    members = [random.permutation(offered[classes[offered] == each]) for each in range(count)]
    centred = embeddings - embeddings.mean(axis=0)
    outermost = [
        rows[(centred[rows] @ centred[classes == each].mean(axis=0)).argmax()]
        for each, rows in enumerate(members)
    ]
    sampled = (rows[: _CANDIDATES // count] for rows in members)
    candidates = np.unique(np.concatenate([chosen, outermost, *sampled]))
    panel = _Panel(centred, classes, candidates, sample_by_class(classes, _JUDGES, random), weights)
    starts = [np.searchsorted(candidates, chosen)]
    if weights is None and panel.error(starts[0]) < _OVERLAP:
        return chosen
    fit = np.isin(np.arange(len(classes)), [*outermost, *candidates[panel.winning()]])
    if fit.sum() >= len(chosen):
        covering = covering_examples(centred, classes, len(chosen), fit)
        starts.append(np.searchsorted(candidates, covering))
    start, temperature = min(
        itertools.product(starts, np.geomspace(0.02, 3, 20)), key=lambda pair: panel.loss(*pair)
    )
    return np.sort(candidates[panel.exchanged(start, temperature)])


class _Panel:
    """Rows that judge a choice of examples, which is given as places among the candidates."""

    def __init__(
        self,
        centred: np.ndarray,
        classes: np.ndarray,
        candidates: np.ndarray,
        judges: np.ndarray,
        weights: np.ndarray | None,
    ) -> None:
        self.owners, self.truth, self.count = (
            classes[candidates],
            classes[judges],
            classes.max() + 1,
        )
        # Small classes are over-represented among the judges.
        self.shares = (np.bincount(classes) / np.bincount(self.truth))[self.truth]
        self.shares *= 1 if weights is None else weights[judges]
        spread = np.linalg.norm(centred, axis=1).mean() or 1
        self.distances = spatial.distance.cdist(centred[candidates], centred[judges]) / spread

    def winning(self) -> np.ndarray:
        """[candidates] whether a soft vote of the judges gives each its own class."""
        votes = special.softmax(-_SHARPNESS * self.distances / (self.distances.mean() or 1), axis=1)
        by_class = (votes * self.shares) @ np.eye(self.count)[self.truth]
        return by_class.argmax(axis=1) == self.owners

    def error(self, places: np.ndarray) -> float:
        return float(np.mean(self._nearest(places).argmin(axis=0) != self.truth))

    def loss(self, places: np.ndarray, temperature: float) -> float:
        logs = special.log_softmax(-self._nearest(places) / temperature, axis=0)
        return float(-logs[self.truth, np.arange(len(self.truth))] @ self.shares)

    def exchanged(self, places: np.ndarray, temperature: float) -> np.ndarray:
        """Gives each place in turn to the candidate that most lowers the log loss."""
        owners, scaled = self.owners, np.minimum(self.distances / temperature, _FARTHEST)
        votes, is_own = np.exp(-scaled), owners[:, None] == self.truth
        for _ in range(len(places)):
            leaving, places = places[0], places[1:]
            nearest = np.minimum(self._nearest(places) / temperature, _FARTHEST)
            held, own = np.exp(-nearest), nearest[self.truth, np.arange(len(self.truth))]
            totals = held.sum(axis=0) + np.maximum(votes - held[owners], 0)
            to_own = np.where(is_own, np.minimum(scaled, own), own)
            losses = (np.log(totals) + to_own * (1 + _COVERAGE * temperature)) @ self.shares
            losses[places] = np.inf
            if owners[leaving] not in owners[places]:
                losses[owners != owners[leaving]] = np.inf
            places = np.append(places, losses.argmin())
        return places

    def _nearest(self, places: np.ndarray) -> np.ndarray:
        """[classes, judges] the distance to each class's nearest example."""
        least = np.full((self.count, len(self.truth)), np.inf)
        for place, owner in zip(places, self.owners[places], strict=True):
            np.minimum(least[owner], self.distances[place], out=least[owner])
        return least
