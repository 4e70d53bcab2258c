"""Shares out an answer's scores over a photo.

The features are means over positions, and the whitening is linear but for a division by its length.
So each position has an embedding of its own, whose mean is the photo's, and an inner product with
the photo's embedding is a sum over positions.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfboundary.store.store import Store

NO_MAP = (
    "This model has no map of where. That needs a frozen network for pictures whose features are "
    "all means over positions, as the default's are."
)
# A position's share is blurred by this much of its cell, and at least this much of the side.
_BLUR, _LEAST_BLUR = 0.6, 0.02


@dataclasses.dataclass(frozen=True, eq=False)
class Where:
    """Each pixel's share in two scores, as arrays of the height and width of the model's input.

    Attributes:
        like: Sums to the inner product of the input's embedding and the first neighbour's.
        unlike: Sums to the square of that neighbour's distance, by which an input is unknown.
    """

    like: np.ndarray = dataclasses.field(repr=False)
    unlike: np.ndarray = dataclasses.field(repr=False)


class Pooling(NamedTuple):
    """An encoder's maps before they are averaged, and the weights of its `Whitening`.

    Attributes:
        maps_of: From one input to [height, width, channels] maps, in the order of the features.
    """

    maps_of: Callable[[np.ndarray], list[np.ndarray]]
    scale: np.ndarray
    offset: np.ndarray
    axes: np.ndarray
    cuts: np.ndarray

    def where(
        self, store: Store, query: np.ndarray, embedding: np.ndarray, shown: int, distance: float
    ) -> Where:
        """`shown` is a place in the store, and `distance` the one by which it votes."""
        maps, example = self.maps_of(query), store.examples[shown].embedding
        features = np.concatenate([each.mean(axis=(0, 1)) for each in maps])

        def shared_out(score: float, direction: np.ndarray) -> np.ndarray:
            weights = self._pulled_back(direction, features, embedding)
            shares = np.full(query.shape[:2], score / (query.shape[0] * query.shape[1]))
            edges = np.cumsum([each.shape[2] for each in maps])[:-1]
            for each, own in zip(maps, np.split(weights, edges), strict=True):
                cells = each @ own
                down, across = map(blur, shares.shape, cells.shape)
                shares += down @ (cells - cells.mean()) @ across.T / cells.size
            return shares

        away = distance**2 * _direction_away(store, embedding, shown)
        # What all the examples have in common would light the background, so it is spread evenly.
        distinct = example - store.embeddings.mean(axis=0)
        return Where(
            shared_out(float(embedding @ example), distinct), shared_out(distance**2, away)
        )

    def _pulled_back(
        self, direction: np.ndarray, features: np.ndarray, embedding: np.ndarray
    ) -> np.ndarray:
        """What each feature adds to an inner product with `direction`, with lengths held fixed."""
        width, x = len(features), features * self.scale - self.offset
        along, looks = self.axes @ x * self.cuts, len(embedding) - width
        main = direction[:width] * _gain(x - along @ self.axes, embedding[:width])
        taken = self.axes @ main
        taken[:looks] -= direction[width:] * _gain(along[:looks], embedding[width:])
        return (main - (taken * self.cuts) @ self.axes) * self.scale


def _gain(before: np.ndarray, after: np.ndarray) -> float:
    return float(before @ after / (before @ before or 1))


def _direction_away(store: Store, embedding: np.ndarray, shown: int) -> np.ndarray:
    """Half the gradient of the log of the squared gap to the centre, or else to the example."""
    if (measure := store.measure) is None:
        gap = measured = embedding - store.embeddings[shown]
    else:
        gap = embedding - measure.centres[measure.classes[shown]]
        measured = gap - gap @ measure.axes.T @ measure.axes
    return measured / max(gap @ measured, 1e-12)


def blur(pixels: int, cells: int) -> np.ndarray:
    """[pixels, cells] a bell about each cell that sums to one. It is folded back at the edges."""
    places, centres = ((np.arange(count) + 0.5) / count for count in (pixels, cells))
    gaps = places[:, None] - np.array([-centres, centres, 2 - centres])[:, None]
    bells = np.exp(-0.5 * np.square(gaps / max(_BLUR / cells, _LEAST_BLUR, 0.5 / pixels))).sum(0)
    return bells / bells.sum(axis=0)
