"""A pretrained network as an encoder: a linear head that starts from a discriminant analysis."""

import dataclasses
import functools
import itertools
import logging
import math

import keras
import numpy as np
import scipy.linalg
from keras import layers
from sklearn.utils.extmath import randomized_svd

from tfboundary.classifier.engine import check_finite
from tfboundary.data import Examples
from tfboundary.data.examples import chunks
from tfboundary.encoders.entry import Entry, Schedule
from tfboundary.encoders.pretrained import Network
from tfboundary.encoders.pretrained_graph import feature_models, part_widths
from tfboundary.errors import BoundaryError
from tfboundary.neighbors.selection import sample_by_class
from tfboundary.training import stages
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.traced import Traced

_LOG = logging.getLogger("tfboundary")
# The sphere that embeddings lie on. A small one keeps the loss teaching after a row is right.
_RADIUS = 4.0
# Added to the variance within classes, where the features' mean variance is one.
_SHRINKAGE = 0.03
# Columns beyond the discriminants get this share of their variance, to serve later classes.
_SPARE_VARIANCE = 0.1
_MOST_FEATURES, _FITTED_ROWS = 8_192, 20_000


def entry_for(name: str, examples: Examples, network: Network, fine_tune: bool) -> Entry:
    models = feature_models(network, examples.spec, fine_tune or not network.is_trained)
    if network.is_trained:
        return Pretrained(name, examples, models, fine_tune)
    _LOG.info("Every bias in %s is zero, so it counts as untrained and all of it trains.", name)
    return Untrained(name, examples, models)


@dataclasses.dataclass
class Untrained(Entry):
    """A user's network, with a linear layer only if another width is asked for."""

    models: list[keras.Model]

    def build(self, width: int) -> keras.Model:
        start = keras.Input(self.examples.spec.shape, dtype=self.models[0].input.dtype)
        extra = [] if width == self.width() else [layers.Dense(width)]
        return keras.Sequential([start, *self.models, *extra])

    def width(self) -> int:
        return self.models[-1].output.shape[1]

    def schedule(self) -> Schedule:
        is_dense = all(map(stages.trains_only_dense_layers, self.models))
        return Schedule(12_000 if is_dense else 3_000, 1e-3)


@dataclasses.dataclass
class Pretrained(Entry):
    """The feature models, a fixed scaling, and a linear map onto a sphere."""

    models: list[keras.Model]
    fine_tune: bool

    def build(self, width: int) -> keras.Model:
        if (count := self.models[-1].output.shape[1]) > _MOST_FEATURES:
            raise BoundaryError(
                f"The encoder gives {count:,} features, and the limit is {_MOST_FEATURES:,}. End "
                "it with a global pooling rather than Flatten."
            )
        head = [layers.Dense(width), layers.UnitNormalization(), layers.Rescaling(_RADIUS)]
        start = keras.Input(self.examples.spec.shape, dtype=self.models[0].input.dtype)
        stack = [start, *self.models, layers.Normalization(), *head]
        return keras.Sequential(stack, name="pretrained")

    def width(self) -> int:
        return int(np.clip(self.class_count - 1, 64, 256))

    def schedule(self) -> Schedule:
        if self.fine_tune:
            return Schedule(150, 5e-4, fewest_epochs=2, most_epochs=10, largest_batch=64)
        return Schedule(300, 5e-4, fewest_epochs=3, most_epochs=30)

    def start(self, network: keras.Model, feed: ArrayFeed, seed: int) -> bool:
        *_, scaling, dense, _, _ = network.layers
        pool, done = feed.pool, len(stages.stem(network))
        finish = functools.partial(stages.run, self.models[done:])
        run = Traced(lambda x: keras.ops.cast(finish(stages.features(network, x)), "float32"))
        copies = (stages.Features(chunk) for copy in feed.copies for chunk in chunks(copy))
        parts = itertools.chain(pool.chunks(), copies)
        check_finite(features := np.concatenate([run(part) for part in parts]))
        means, variances = _scaling(features[: len(pool)], part_widths(self.models[-1]))
        scaling.set_weights([means, variances, np.int64(len(pool))])
        scaling.finalize_state()
        classes = np.resize(np.unique(pool.labels, return_inverse=True)[1], len(features))
        rows = sample_by_class(classes, _FITTED_ROWS, np.random.default_rng(seed))
        scaled = np.asarray(scaling(features[rows]))
        dense.set_weights(discriminants(scaled, classes[rows], dense.units))
        return True


def discriminants(
    features: np.ndarray, classes: np.ndarray, width: int, shrinkage: float = _SHRINKAGE
) -> list[np.ndarray]:
    """A dense layer's kernel and bias: shrinkage LDA's directions, then principal components."""
    centers = np.stack([features[classes == each].mean(axis=0) for each in np.unique(classes)])
    residuals = features - centers[np.unique(classes, return_inverse=True)[1]]
    within = (residuals.T @ residuals).astype(np.float64) / len(features)
    lower = scipy.linalg.cholesky(within + shrinkage * np.eye(len(within)), lower=True)
    middle = centers.mean(axis=0)
    whitened = scipy.linalg.solve_triangular(lower, (centers - middle).T, lower=True)
    axes = np.linalg.svd(whitened, full_matrices=False)[0][:, : min(width, len(centers) - 1)]
    kernel = scipy.linalg.solve_triangular(lower.T, axes).astype(np.float32)
    if spare := min(width - kernel.shape[1], *residuals.shape):
        components = randomized_svd(residuals, spare, random_state=0)[2].T
        wanted, found = ((features @ part).var(axis=0).sum() for part in (kernel, components))
        # With no class told apart, or nothing left over, there is no ratio to keep.
        ratio = _SPARE_VARIANCE * wanted / found if min(wanted, found) > 1e-6 else 1
        kernel = np.hstack([kernel, components * math.sqrt(ratio)])
    # The sphere hides the kernel's size, but the size sets what a learning rate means.
    kernel /= math.sqrt(np.square(kernel).sum() / width) or 1
    kernel = np.pad(kernel, ((0, 0), (0, width - kernel.shape[1])))
    return [kernel, -middle @ kernel]


def _scaling(features: np.ndarray, widths: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and its stage's variance. Its own would blow up a channel's noise."""
    stage_variances = [p.mean() for p in np.split(features.var(axis=0), np.cumsum(widths)[:-1])]
    variances = np.repeat(stage_variances, widths)
    return features.mean(axis=0), np.where(variances > 1e-12, variances, 1).astype(np.float32)
