"""Exchanges stored examples for rows that give better probabilities.

Counting errors says little where classes overlap, and nothing of a class so rare that it never
wins. The log loss also rewards ranking the rows well.
"""

import numpy as np
from scipy import spatial, special

from tfboundary.neighbors.selection import sample_by_class

_JUDGES, _CANDIDATES = 4_000, 400
# The time grows with the product of the examples and the candidates.
_LARGEST_BUDGET = 200
# With fewer errors than this, and no weights, there is nothing to gain.
_OVERLAP = 0.02
# The weight of the distance from each row to its own class, as a share of the embedding's spread.
_COVERAGE = 0.05


def refined(
    embeddings: np.ndarray,
    classes: np.ndarray,
    chosen: np.ndarray,
    offered: np.ndarray,
    weights: np.ndarray | None,
) -> np.ndarray:
    """Gives each place in `chosen` in turn to the `offered` row that most lowers the log loss."""
    if len(chosen) > _LARGEST_BUDGET:
        return chosen
    random, classes = np.random.default_rng(0), np.unique(classes, return_inverse=True)[1]
    judges, count = sample_by_class(classes, _JUDGES, random), classes.max() + 1
    truth, rows = classes[judges], np.arange(len(judges))
    shares = np.ones(len(judges)) if weights is None else weights[judges].astype(float)
    # Small classes are over-represented among the judges.
    shares *= (np.bincount(classes) / np.bincount(truth))[truth]
    members = (random.permutation(offered[classes[offered] == each]) for each in range(count))
    candidates = np.union1d(chosen, np.concatenate([m[: _CANDIDATES // count] for m in members]))
    owners, places = classes[candidates], np.searchsorted(candidates, chosen).tolist()
    distances = spatial.distance.cdist(embeddings[candidates], embeddings[judges])
    spread = np.linalg.norm(embeddings - embeddings.mean(axis=0), axis=1).mean() or 1

    def by_class(values: np.ndarray, none: float) -> np.ndarray:
        """[classes, judges] the least of the values of each class's examples."""
        least = np.full((count, len(judges)), none)
        for place in places:
            np.minimum(least[owners[place]], values[place], out=least[owners[place]])
        return least

    nearest = by_class(distances, np.inf)
    if weights is None and np.mean(nearest.argmin(axis=0) != truth) < _OVERLAP:
        return chosen
    temperature = max(
        spread * np.geomspace(0.02, 3, 20),
        key=lambda t: special.log_softmax(-nearest / t, axis=0)[truth, rows] @ shares,
    )
    scaled = np.minimum(distances / temperature, 600)
    votes, is_own = np.exp(-scaled), owners[:, None] == truth
    for _ in range(len(places)):
        leaving = places.pop(0)
        nearest = by_class(scaled, 600.0)
        held, own = np.exp(-nearest), nearest[truth, rows]
        totals = held.sum(axis=0) + np.maximum(votes - held[owners], 0)
        to_own = np.where(is_own, np.minimum(scaled, own), own)
        losses = (np.log(totals) + to_own * (1 + _COVERAGE * temperature / spread)) @ shares
        losses[places] = np.inf
        if owners[leaving] not in owners[places]:
            losses[owners != owners[leaving]] = np.inf
        places.append(int(losses.argmin()))
    return np.sort(candidates[places])
