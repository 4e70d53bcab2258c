"""The linear head on a pretrained network, and its start from a discriminant analysis."""

import logging
import math

import keras
import numpy as np
import scipy.linalg
import tensorflow as tf
from keras import layers
from sklearn.utils.extmath import randomized_svd

from tfboundary.classifier.engine import check_finite
from tfboundary.data import Examples, InputSpec
from tfboundary.data.disk import DiskRows
from tfboundary.data.examples import Rows, chunks
from tfboundary.encoders.pretrained_graph import part_widths
from tfboundary.errors import BoundaryError
from tfboundary.neighbors.selection import sample_by_class
from tfboundary.training import stages
from tfboundary.training.feeding.augmentation import AnyCopy, Augmented
from tfboundary.training.feeding.parts import Prepared
from tfboundary.training.traced import Traced

NAME = "pretrained"
_LOG = logging.getLogger("tfboundary")
# The sphere that embeddings lie on. A small one keeps the loss teaching after a row is right.
_RADIUS = 4.0
# Added to the variance within classes, where the features' mean variance is one.
_SHRINKAGE = 0.03
# Columns beyond the discriminants get this share of their variance, to serve later classes.
_SPARE_VARIANCE = 0.1
_MOST_FEATURES, _FITTED_ROWS = 8_192, 20_000
_AUGMENTED_ROWS, _MOST_COPIES = 4_000, 8


def with_head(models: list[keras.Model], spec: InputSpec, width: int) -> keras.Sequential:
    """The feature models, a fixed scaling, and a linear map onto a sphere."""
    if (count := models[-1].output.shape[1]) > _MOST_FEATURES:
        raise BoundaryError(
            f"The encoder gives {count:,} features, and the limit is {_MOST_FEATURES:,}. End it "
            "with a global pooling rather than Flatten."
        )
    # Frozen, this is a fixed shift and scale that is saved and exported like any weight.
    scaling = layers.BatchNormalization(epsilon=1e-30, center=False, scale=False, trainable=False)
    head = [layers.Dense(width), layers.UnitNormalization(), layers.Rescaling(_RADIUS)]
    start = keras.Input(spec.shape, dtype=models[0].input.dtype)
    return keras.Sequential([start, *models, scaling, *head], name=NAME)


def start(encoder: keras.Sequential, examples: Examples, augment: bool, seed: int) -> Prepared:
    """Runs the frozen part once over the rows, fits the head, and returns what training needs."""
    assert examples.labels is not None
    *models, scaling, dense, _, _ = encoder.layers
    sources = [examples.inputs]
    if augment:
        count = int(np.clip(_AUGMENTED_ROWS // len(examples), 1, _MOST_COPIES))
        sources += [Augmented(examples, seed)] * count
    _LOG.info(
        "Computing the features of %d rows%s.",
        len(examples),
        f" and of {len(sources) - 1} varied copies of each" if augment else "",
    )
    run = Traced(lambda inputs: _run(models, inputs))
    stems: list[Rows] = []
    features = np.empty((len(sources), len(examples), models[-1].output.shape[1]), np.float32)
    for source, its_features in zip(sources, features, strict=True):
        stem, done = DiskRows(models[0].output.shape[1:], "float32"), 0
        for chunk in chunks(source):
            first, last = map(np.asarray, run(chunk))
            check_finite(last)
            its_features[done : done + len(chunk)] = last
            done += len(chunk)
            if len(models) > 1:
                stem.append(first)
        stems.append(stem)

    means, variances = _scaling(features[0], part_widths(models[-1]))
    scaling.set_weights([means, variances])
    features -= means
    features /= np.sqrt(variances)
    classes = np.tile(np.unique(examples.labels, return_inverse=True)[1], len(sources))
    rows = sample_by_class(classes, _FITTED_ROWS, np.random.default_rng(seed))
    flat = features.reshape(len(classes), -1)
    dense.set_weights(discriminants(flat[rows], classes[rows], dense.units))

    if not stages.stem_length(encoder):
        return Prepared.of(examples, None, sources[1] if augment else None)
    stems = stems if len(models) > 1 else list(features)
    return Prepared.of(examples, stems[0], AnyCopy(stems, seed) if augment else None)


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


def _run(models: list[keras.Model], inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    first = models[0](tf.cast(inputs, models[0].input.dtype), training=False)
    last = models[1](first, training=False) if len(models) > 1 else first
    return tf.cast(first, tf.float32), tf.cast(last, tf.float32)


def _scaling(features: np.ndarray, widths: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and its stage's variance. Its own would blow up a channel's noise."""
    stage_variances = [p.mean() for p in np.split(features.var(axis=0), np.cumsum(widths)[:-1])]
    variances = np.repeat(stage_variances, widths)
    return features.mean(axis=0), np.where(variances > 1e-20, variances, 1).astype(np.float32)
