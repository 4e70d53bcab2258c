"""An encoder that ends in a `Projection`, made of stock layers and fitted without gradients."""

import abc
import dataclasses
import itertools
import logging

import keras
import numpy as np
from keras import layers

from tfboundary.classifier.engine import check_finite
from tfboundary.data.duplicates import joined
from tfboundary.data.examples import chunks
from tfboundary.data.photos.kind import Pictures
from tfboundary.encoders.entry import Entry, Schedule
from tfboundary.errors import BoundaryError
from tfboundary.linear import projection, tuning
from tfboundary.linear.bursts import bursts
from tfboundary.neighbors.selection import sample_by_class
from tfboundary.training import stages
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.traced import Traced

_LOG = logging.getLogger("tfboundary")
_MOST_FEATURES, _FITTED_ROWS = 8_192, 12_000


class Headed(Entry):
    """Layers that give features, and the linear head on those."""

    @abc.abstractmethod
    def front(self) -> list[keras.Layer]:
        """The input, and the layers from it to the features."""

    @abc.abstractmethod
    def part_widths(self) -> list[int]:
        """The widths of the features' parts, each of which is scaled as one."""

    def build(self, width: int) -> keras.Model:
        count = self._feature_count()
        head = _head(count, *projection.columns(self.class_count, count, width))
        return keras.Sequential([*self.front(), head], name="pretrained")

    def width(self) -> int:
        return projection.default_width(self.class_count, sum(self.part_widths()))

    def schedule(self) -> Schedule:
        return Schedule(300, 5e-4, fewest_epochs=3, most_epochs=30)

    def grouped(self, feed: ArrayFeed) -> ArrayFeed:
        if feed.margin is not None or not Pictures.describes(feed.pool.examples.spec):
            return feed
        count = self._feature_count()
        _LOG.info("Computing %d features of each of %d pictures.", count, len(feed.pool))
        network = keras.Sequential([*self.front(), layers.Identity()])
        feed = feed.with_features(network)
        rows, classes = _sample(feed, 0)
        features, examples = self._scaled(network, feed, rows)[0][0], feed.pool.examples
        found = np.arange(len(examples))
        given = None if examples.groups is None else examples.groups[rows]
        groups, margin = bursts(features, classes, given)
        found[rows] = len(found) + groups
        examples = dataclasses.replace(examples, groups=joined(found, examples.groups))
        pool = dataclasses.replace(feed.pool, examples=examples)
        return dataclasses.replace(feed, pool=pool, margin=margin)

    def start(self, network: keras.Model, feed: ArrayFeed, trial: tuning.Trial) -> tuning.Tuned:
        """Fits the head of a network from `build`. The result's rows are the pool's."""
        head, (rows, classes) = network.layers[-1], _sample(feed, trial.seed)
        views, means, variances = self._scaled(network, feed, rows)
        columns = projection.columns(self.class_count, len(means), head.output.shape[1])
        tuned = tuning.tune(views, classes, feed.pool.take(rows).examples.groups, columns, trial)
        _set_weights(head, means, variances, tuned.projection)
        return dataclasses.replace(tuned, rows=rows[tuned.rows])

    def _feature_count(self) -> int:
        if (count := sum(self.part_widths())) > _MOST_FEATURES:
            raise BoundaryError(
                f"The encoder gives {count:,} features, and the limit is {_MOST_FEATURES:,}. End "
                "it with a global pooling rather than Flatten."
            )
        return count

    def _scaled(
        self, network: keras.Model, feed: ArrayFeed, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The last layer's input for some rows and for each varied copy, and how it was scaled."""
        between = network.layers[len(stages.stem(network)) : -1]
        run = Traced(
            lambda x: keras.ops.cast(stages.run(between, stages.features(network, x)), "float32")
        )
        varied = (stages.Features(chunk) for copy in feed.copies for chunk in chunks(copy[rows]))
        plain = feed.pool.take(rows).chunks()
        features = np.concatenate([run(x) for x in itertools.chain(plain, varied)])
        check_finite(features)
        means, variances = projection.scaling(features[: len(rows)], self.part_widths())
        views = ((features - means) / np.sqrt(variances)).reshape(-1, len(rows), len(means))
        return views, means, variances


def _sample(feed: ArrayFeed, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to fit on, and their class indices."""
    classes = np.unique(feed.pool.labels, return_inverse=True)[1]
    rows = sample_by_class(classes, _FITTED_ROWS, np.random.default_rng(seed))
    return rows, classes[rows]


def _head(features: int, scores: int, looks: int) -> keras.Model:
    """Only the class scores can go on training. An int8 export knows the head by its name."""
    start = keras.Input((features,))
    x = layers.Normalization(name="scaling")(start)
    parts = [layers.Dense(scores, use_bias=False, name="scores")(x)]
    if projection.on_a_sphere(scores):
        parts = [layers.Normalization(name="radius")(layers.UnitNormalization()(parts[0]))]
    if looks:
        look = layers.Dense(looks, use_bias=False, trainable=False, name="look")(x)
        column = layers.Reshape((features, 1))(layers.Multiply()([x, x]))
        total = layers.GlobalAveragePooling1D()(column)
        squares = layers.Concatenate()([total, layers.Multiply()([look, look])])
        excess = layers.Dense(1, trainable=False, name="strangeness")(squares)
        parts.append(layers.ReLU(projection.STRANGEST)(excess))
        parts.append(layers.Normalization(name="length")(layers.UnitNormalization()(look)))
    return keras.Model(start, layers.Concatenate()(parts), name="linear_head")


def _set_weights(
    head: keras.Model, means: np.ndarray, variances: np.ndarray, fitted: projection.Projection
) -> None:
    # In the layers each feature has unit variance, which suits float16 and a learning rate.
    scales, root, count = fitted.look_scales, len(means) ** 0.5, np.int64(0)
    columns = np.ones(fitted.discriminants.shape[1])
    slope = projection.STRANGEST / fitted.usual_leftover
    weights = {
        "scaling": [means, variances / len(means), count],
        "scores": [fitted.discriminants / root],
        "radius": [0 * columns, columns * fitted.radius**-2, count],
        "look": [fitted.axes / scales / root],
        "strangeness": [slope * np.r_[1, -(scales**2)][:, None], np.array([-projection.STRANGEST])],
        "length": [0 * scales, np.full_like(scales, fitted.look_length**-2), count],
    }
    for layer in (layer for layer in head.layers if layer.name in weights):
        layer.set_weights(weights[layer.name])
        if isinstance(layer, layers.Normalization):
            layer.finalize_state()
