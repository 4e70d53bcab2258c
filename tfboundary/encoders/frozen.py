"""An encoder of fixed features, whose whitening is fitted without gradients."""

import abc
import dataclasses
import itertools
import logging
from typing import NamedTuple

import keras
import numpy as np
from keras import layers
from sklearn.utils.extmath import randomized_svd

from tfboundary.auditing.bursts import bursts
from tfboundary.classifier.engine import check_finite
from tfboundary.data.duplicates import joined
from tfboundary.data.examples import chunks
from tfboundary.data.photos.kind import Pictures
from tfboundary.encoders.architecture import Architecture, Schedule
from tfboundary.errors import BoundaryError
from tfboundary.layers.whitening import Whitening
from tfboundary.neighbors.selection import sample_by_class
from tfboundary.store.centres import LEAST_SPREAD, Centres, shrinkage, spectrum
from tfboundary.training import stages
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.traced import Traced

_LOG = logging.getLogger("tfboundary")
_MOST_FEATURES, _FITTED_ROWS = 8_192, 12_000
# Each direction takes a byte a feature in a quantised file. Twice as many gained nothing.
_RANK = 256
# Of the features' mean. With all of it gone, a strange input would point like any other.
_CENTRING = 0.7


class Frozen(Architecture):
    """Layers that give features, and a whitening of those."""

    @abc.abstractmethod
    def front(self) -> list[keras.Layer]:
        """The input, and the layers from it to the features."""

    @abc.abstractmethod
    def part_widths(self) -> list[int]:
        """The widths of the features' parts, each of which is scaled as one."""

    def build(self, width: int) -> keras.Model:
        """Narrower than the features, it keeps only what parts the trained classes best."""
        head = layers.Dense(width, name="linear_head")
        if width >= self.width():
            head = Whitening(min(_RANK, self.width()))
        return keras.Sequential([*self.front(), head], name="pretrained")

    def width(self) -> int:
        if (count := sum(self.part_widths())) > _MOST_FEATURES:
            raise BoundaryError(
                f"The encoder gives {count:,} features, and the limit is {_MOST_FEATURES:,}. End "
                "it with a global pooling rather than Flatten."
            )
        return count

    def defaults(self) -> dict[str, object]:
        # Classes lie about this far apart on a sphere of radius one.
        loss = {"sigma": 0.05, "nca": 0.75, "relevance": 0.0, "decoys": False}
        # The schedule is short, and a validation row or two a class would end it by chance.
        return loss | {"early_stopping": False}

    def schedule(self) -> Schedule:
        return Schedule(300, 5e-4, fewest_epochs=3, most_epochs=30)

    def grouped(self, feed: ArrayFeed) -> tuple[ArrayFeed, float]:
        if not Pictures.describes(feed.pool.examples.spec):
            return feed, 1.0
        _LOG.info("Computing %d features of each of %d pictures.", self.width(), len(feed.pool))
        network = keras.Sequential([*self.front(), layers.Identity()])
        feed = feed.with_features(network)
        rows, classes = _sample(feed)
        features, examples = _features(network, feed, rows), feed.pool.examples
        features *= part_scales(features, self.part_widths())
        given = None if examples.groups is None else examples.groups[rows]
        groups, margin = bursts(features, classes, given)
        found = np.arange(len(examples))
        found[rows] = len(found) + groups
        examples = dataclasses.replace(examples, groups=joined(found, examples.groups))
        pool = dataclasses.replace(feed.pool, examples=examples)
        return dataclasses.replace(feed, pool=pool), margin

    def adapt(self, encoder: keras.Model, feed: ArrayFeed, is_last: bool = True) -> None:
        rows, classes = _sample(feed)
        features, views = _features(encoder, feed, rows), 1 + len(feed.copies)
        weights = np.ones(len(rows), "f4") if feed.pool.weights is None else feed.pool.weights[rows]
        classes, weights = np.tile(classes, views), np.tile(weights / weights.mean(), views) / views
        head, fitted = encoder.layers[-1], Whitener.scaling(features, self.part_widths())
        # Whitening parts the rows that it was fitted to, which would leave steps nothing to learn.
        if is_last:
            fitted = fitted.with_axes(features, classes, weights)
        if isinstance(head, Whitening):
            fitted.assign(head, features)
        else:
            head.set_weights(fitted.discriminants(features, classes, head.units))


class Whitener(NamedTuple):
    """The weights of a `Whitening`."""

    scale: np.ndarray
    offset: np.ndarray
    axes: np.ndarray
    cuts: np.ndarray

    @classmethod
    def scaling(cls, features: np.ndarray, widths: list[int]) -> "Whitener":
        """One that only scales and centres."""
        scale = part_scales(features, widths)
        offset = np.float32(_CENTRING) * scale * features.mean(axis=0)
        return cls(scale, offset, np.zeros((0, len(scale)), "f4"), np.zeros(0, "f4"))

    def with_axes(
        self, features: np.ndarray, classes: np.ndarray, weights: np.ndarray
    ) -> "Whitener":
        """Inverts the root of the scatter within classes, shrunk as it is for taught examples."""
        rows, width = _directions(features * self.scale - self.offset), features.shape[1]
        centres = Centres.of(rows, classes, classes.max() + 1, 0)
        rows -= centres.means[classes]
        rows *= np.sqrt(weights)[:, None]
        total, free = np.einsum("nd,nd", rows, rows, dtype=float), 1 - 1 / centres.counts[classes]
        variances, axes = _main_axes(rows, _RANK)
        ridge = shrinkage(max(total / max(weights @ free, 1), LEAST_SPREAD), width)
        # The other directions are taken to share evenly what scatter is left.
        rest = max(total - variances.sum(), 0) / max(width - len(axes), 1)
        cuts = np.maximum(1 - np.sqrt((ridge + rest) / (ridge + variances)), 0)
        return self._replace(axes=axes.astype(np.float32), cuts=cuts.astype(np.float32))

    def assign(self, layer: Whitening, features: np.ndarray) -> None:
        """`features` are those of usual inputs."""
        spare = layer.rank - len(self.axes)
        layer.gain.assign(np.ones_like(self.scale))
        layer.scale.assign(self.scale)
        layer.offset.assign(self.offset)
        layer.axes.assign(np.pad(self.axes, ((0, spare), (0, 0))))
        layer.cuts.assign(np.pad(self.cuts, (0, spare)))
        longest = np.linalg.norm(features * self.scale - self.offset, axis=1).max()
        layer.usual_length.assign(1.5 * (longest or 1))

    def discriminants(self, features: np.ndarray, classes: np.ndarray, count: int) -> list:
        """A dense layer's weights: the directions that part the classes, then the rows."""
        rows = self._whitened((features - features.mean(axis=0)) * self.scale)
        centres = Centres.of(rows, classes, classes.max() + 1, 0).means[classes]
        axes = _main_axes(centres + 0.1 * (rows - centres), count)[1]
        # A length of about one, as a whitening gives.
        axes /= np.sqrt(np.square(rows @ axes.T).sum(axis=1).mean()) or 1
        kernel = np.pad(self._whitened(axes) * self.scale, ((0, count - len(axes)), (0, 0))).T
        return [kernel, -features.mean(axis=0) @ kernel]

    def _whitened(self, rows: np.ndarray) -> np.ndarray:
        return rows - (rows @ self.axes.T * self.cuts) @ self.axes


def part_scales(features: np.ndarray, widths: list[int]) -> np.ndarray:
    """What brings the features to a total variance of one.

    Each part is scaled as a whole: a feature's own variance would blow up a channel's noise.
    """
    parts = [each.mean() for each in np.split(features.var(axis=0), np.cumsum(widths)[:-1])]
    variances = np.repeat(parts, widths)
    return (np.where(variances > 1e-12, variances, 1) * len(variances)).astype(np.float32) ** -0.5


def _sample(feed: ArrayFeed) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit on, and their class indices."""
    classes = np.unique(feed.pool.labels, return_inverse=True)[1]
    rows = sample_by_class(classes, _FITTED_ROWS, np.random.default_rng(0))
    return rows, classes[rows]


def _features(encoder: keras.Model, feed: ArrayFeed, rows: np.ndarray) -> np.ndarray:
    """The last layer's input for some rows, and then for each varied copy of them."""
    run = Traced(lambda x: stages.unwhitened(encoder, x))
    varied = (stages.Features(chunk) for copy in feed.copies for chunk in chunks(copy[rows]))
    features = np.concatenate(
        [run(x) for x in itertools.chain(feed.pool.take(rows).chunks(), varied)]
    )
    check_finite(features)
    return features


def _directions(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)


def _main_axes(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The start of `spectrum`, in a time that grows in step with the rows."""
    if min(rows.shape) <= 4 * count:
        variances, axes = spectrum(rows.astype(np.float64))
        return variances[:count], axes[:count].astype(np.float32)
    _, sizes, axes = randomized_svd(rows, count, n_iter=2, random_state=0)
    return np.square(sizes), axes
