"""The decision rule: from the keys of an index's voters to weights and class probabilities."""

import numpy as np

from tfboundary.neighbors.keys import NO_KEY, key_distances


def nearest_class_probabilities(
    keys: np.ndarray, metric: str, n_neighbors: int, temperature: float
) -> np.ndarray:
    """Returns softmax(-d / temperature) over the `n_neighbors` nearest classes.

    Args:
        keys: [queries, classes], each class's nearest candidate or `NO_KEY`.
        metric: The distance that the keys stand for.
        n_neighbors: How many classes vote.
        temperature: The softmax's scale.
    """
    winners = keys.argmin(axis=1)
    distances = key_distances(keys, metric)
    with np.errstate(over="ignore"):
        weights = np.exp((distances[np.arange(len(keys)), winners, None] - distances) / temperature)
    if n_neighbors < keys.shape[1]:
        weights *= keys <= np.sort(keys, axis=1)[:, n_neighbors - 1, None]
    return _settle_ties(weights / weights.sum(axis=1, keepdims=True), winners)


def inverse_distance_weights(keys: np.ndarray, metric: str) -> np.ndarray:
    """Returns weights in proportion to 1/d. Exact matches, if there are any, share all of it."""
    distances = key_distances(keys, metric)
    exact = distances == 0
    weights = 1 / np.where(exact, 1, distances)
    weights = np.where(exact.any(axis=1, keepdims=True), exact, weights)
    return weights / weights.sum(axis=1, keepdims=True)


def forest_probabilities(
    keys: np.ndarray, labels: np.ndarray, classes: int, metric: str, first_class_wins: bool
) -> np.ndarray:
    """Sums the weights of [queries, trees] voters by class.

    Equal sums go to the first class, as in a model, or else to the class with the nearest voter.
    """
    queries = np.arange(len(keys))
    cells = (queries[:, None] * classes + labels).ravel()
    weights = inverse_distance_weights(keys, metric).ravel()
    sums = np.bincount(cells, weights, len(keys) * classes).reshape(len(keys), classes)
    sums = sums / sums.sum(axis=1, keepdims=True)
    if first_class_wins:
        return sums
    leading = sums[queries[:, None], labels] == sums.max(axis=1, keepdims=True)
    return _settle_ties(sums, labels[queries, np.where(leading, keys, NO_KEY).argmin(axis=1)])


def _settle_ties(probabilities: np.ndarray, winners: np.ndarray) -> np.ndarray:
    """Raises a tied winner by the least amount that makes `argmax` pick it."""
    tied = np.flatnonzero(probabilities.argmax(axis=1) != winners)
    probabilities[tied, winners[tied]] = np.nextafter(probabilities[tied].max(axis=1), 1)
    return probabilities
