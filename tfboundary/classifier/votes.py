"""The decision rule in NumPy, and what it yields in every runtime."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfboundary.store.store import Store

# In a forest, a voter at distance zero wins outright: its 1/d is capped, not infinite.
SMALLEST_DISTANCE = 1e-30


class Votes(NamedTuple):
    """The voters of n queries.

    In a set or a tree they are the nearest candidate of each of the nearest classes, nearest
    first. In a forest they are one a tree, in the trees' order, and may repeat.

    Attributes:
        voters: [n, k] places in the store, or -1 where a query has fewer than k.
        distances: [n, k] distances, infinite where there is no voter.
        weights: [n, k] shares of the vote, summing to one.
        winners: [n] the index of the class chosen.
        confidences: [n] its probability.
        stops: [n] the node at which the descent of a tree ended; -1 for a set or a forest.
    """

    voters: np.ndarray
    distances: np.ndarray
    weights: np.ndarray
    winners: np.ndarray
    confidences: np.ndarray
    stops: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["Votes"]) -> "Votes":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def nearest_distances(self) -> np.ndarray:
        return self.distances.min(axis=1)

    def alarms(self, store: Store) -> np.ndarray:
        """For a model of one class: whether a query is unknown, or of a class that was taught."""
        return store.rule.is_beyond(self.nearest_distances) | (self.winners != store.good_class)

    def mistakes(self, store: Store, truth: np.ndarray) -> np.ndarray:
        """Wrong labels, or for a model of one class, false alarms and missed flaws."""
        good = store.good_class
        return self.winners != truth if good is None else self.alarms(store) == (truth == good)


def distances_to_all(store: Store, queries: np.ndarray) -> np.ndarray:
    """[queries, examples] the distances by which the stored examples vote."""
    if store.measure:
        return np.sqrt(store.measure.squares(queries))
    # In float64 and near the origin, a product is as exact as float32 differences.
    origin = store.embeddings[0].astype(np.float64)
    ours, theirs = queries - origin, store.embeddings - origin
    sizes = np.square(ours).sum(axis=1, keepdims=True) + np.square(theirs).sum(axis=1)
    squares = sizes - 2 * ours @ theirs.T
    return np.sqrt(np.where(squares < 1e-14 * sizes, 0, squares)).astype(np.float32)


def vote(store: Store, queries: np.ndarray, distances: np.ndarray | None = None) -> Votes:
    """The votes on embeddings. `distances` spares `distances_to_all`, if the caller has them."""
    distances = distances_to_all(store, queries) if distances is None else distances
    rows, stops, links = np.arange(len(queries))[:, None], np.full(len(queries), -1), store.links
    candidates = np.broadcast_to(np.arange(len(store)), distances.shape)
    if links is not None:
        nodes = np.transpose([links.descend(store.embeddings, queries, r) for r in links.roots])
        if store.rule.index == "tree":
            stops, nodes = nodes[:, 0], links.families(links.neighborhoods[nodes[:, 0]])
        candidates = links.examples[nodes]
        distances = distances[rows, candidates]
    classes = store.class_indices[candidates]
    if store.rule.index == "forest":
        voters, weights = candidates, 1 / np.maximum(distances, SMALLEST_DISTANCE)
    else:
        columns, distances = _nearest_by_class(distances, classes, store.voters)
        voters, classes = candidates[rows, columns], classes[rows, columns]
        voters = np.where(np.isinf(distances), -1, voters)
        weights = np.exp((distances[:, :1] - distances) / store.rule.temperature)
    weights /= weights.sum(axis=1, keepdims=True)
    probabilities = np.zeros((len(queries), len(store.classes)), np.float32)
    np.add.at(probabilities, (rows, classes), weights)
    winners = probabilities.argmax(axis=1) if store.rule.index == "forest" else classes[:, 0]
    return Votes(voters, distances, weights, winners, probabilities[rows[:, 0], winners], stops)


def _nearest_by_class(
    distances: np.ndarray, classes: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The column and distance of the first nearest candidate of each of the nearest classes."""
    rows, columns, nearest = np.arange(len(distances)), [], []
    for _ in range(count):
        columns.append(column := distances.argmin(axis=1))
        nearest.append(distances[rows, column])
        distances = np.where(classes == classes[rows, column, None], np.inf, distances)
    return np.transpose(columns), np.transpose(nearest)
