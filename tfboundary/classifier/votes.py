"""What the decision rule yields, in the same form from Keras and from a `.tflite` file."""

import dataclasses
from collections.abc import Sequence

import numpy as np

# In a forest, a voter at distance zero wins outright: its 1/d is capped, not infinite.
SMALLEST_DISTANCE = 1e-30


@dataclasses.dataclass(frozen=True)
class Votes:
    """The voters of n queries.

    In a set or a tree they are the nearest candidate of each of the nearest classes, nearest
    first. In a forest they are one a tree, in the trees' order, and may repeat.

    Attributes:
        voters: [n, k] places in the store, or -1 where a query has fewer than k.
        distances: [n, k] Euclidean distances, infinite where there is no voter.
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
        names = [field.name for field in dataclasses.fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @property
    def nearest_distances(self) -> np.ndarray:
        return self.distances.min(axis=1)
