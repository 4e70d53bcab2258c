"""The boundary loss beside NCA and ProxyAnchor, when only a few examples are stored.

Every loss gets the same encoder, first weights, batches, schedule and selection, and two settings.
"""

import functools
from collections.abc import Callable, Iterator

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops
from scipy import spatial

from tfboundary.encoders import parts
from tfboundary.errors import BoundaryError
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of
from tfboundary.layers.distances import Tensor, masked_logsumexp
from tfboundary.neighbors.selection import select_examples
from tfboundary.recipes import choices
from tfboundary.training.feeding.arrays import ArrayFeed
from tfboundary.training.feeding.sampler import Sampler
from tfboundary.training.objective import Objective
from tfboundary.training.options import Options
from tfboundary.training.terms import Setup

_EXAMPLES_A_CLASS = 1, 2, 5
_OPTIONS: dict[str, dict] = {
    "Boundary set": {},
    "Boundary set and prototypes": {"prototypes": 3.0},
    "NCA": {"nca": 1.0},
}
# The setting is the weight of smoothing, or ProxyAnchor's alpha, whose published value is 32.
_LOSSES = (
    *((name, smoothing) for name in _OPTIONS for smoothing in (0.0, 0.1)),
    *(("ProxyAnchor", alpha) for alpha in (32.0, 8.0)),
)
_MARGIN = 0.1
# Adam turns a short proxy quickly. ProxyAnchor's authors raise the proxies' rate to that end.
_PROXY_SIZE = 0.01


class ProxyAnchor(keras.layers.Layer):
    """The loss of Kim, Kim, Cho and Kwak (CVPR 2020), with a learned proxy for each class."""

    def __init__(self, classes: int, width: int, alpha: float) -> None:
        super().__init__()
        self.alpha = alpha
        self.proxies = self.add_weight(
            (classes, width), keras.initializers.RandomNormal(stddev=_PROXY_SIZE)
        )

    def call(self, classes: Tensor, embeddings: Tensor) -> Tensor:
        cosines = ops.normalize(self.proxies) @ ops.transpose(ops.normalize(embeddings))
        is_own = ops.equal(ops.arange(self.proxies.shape[0], dtype="int32")[:, None], classes)
        pulls = ops.softplus(masked_logsumexp(self.alpha * (_MARGIN - cosines), is_own))
        pushes = ops.softplus(masked_logsumexp(self.alpha * (_MARGIN + cosines), ~is_own))
        present = ops.sum(ops.cast(ops.any(is_own, axis=1), "float32"))
        return ops.sum(pulls) / present + ops.mean(pushes)


def against_metric_losses(inputs: Inputs, hidden: int | None = None) -> Iterator[Row]:
    """Test error by the nearest example: the mean and the standard deviation over the seeds.

    With `hidden`, the encoder has one hidden layer of so many units.
    """
    names, classes = np.unique(labels_of(inputs.train), return_inverse=True)
    for name, setting in _LOSSES:
        errors = np.zeros((len(_EXAMPLES_A_CLASS), inputs.seeds))
        embedded = functools.cache(functools.partial(_embedded, inputs, hidden, name, setting))
        for (place, seed), _ in np.ndenumerate(errors):
            budget = _EXAMPLES_A_CLASS[place] * len(names)
            # Only the prototypes' loss depends on the budget.
            ours, queries = embedded(seed, budget if "prototypes" in name else None)
            stored = select_examples(ours, classes, budget)
            nearest = stored[spatial.distance.cdist(queries, ours[stored]).argmin(axis=1)]
            errors[place, seed] = 100 * np.mean(names[classes[nearest]] != inputs.test.labels)
        yield {
            "Loss": name,
            "Smoothing, or alpha": setting,
            **{
                f"Error %, {n} a class": e.mean()
                for n, e in zip(_EXAMPLES_A_CLASS, errors, strict=True)
            },
            "Deviation": errors.std(axis=1, ddof=min(1, inputs.seeds - 1)).mean(),
        }


def _embedded(
    inputs: Inputs, hidden: int | None, name: str, setting: float, seed: int, budget: int | None
) -> list[np.ndarray]:
    """The training and the test rows, after training by that loss."""
    keras.utils.set_random_seed(seed)
    encoder, settings, _ = choices.choose(inputs.train, inputs.settings)
    if not (settings.epochs and settings.batch_size):
        raise BoundaryError("This suite needs an encoder that takes steps, such as mlp or table.")
    if hidden:
        rest = layers.Flatten(), layers.Dense(hidden, "silu"), layers.Dense(settings.width)
        encoder = keras.Sequential([*parts.scaled_input(inputs.train), *rest])
    pool = ArrayFeed.of(inputs.train).pool
    names, classes = np.unique(pool.labels, return_inverse=True)
    sampler = Sampler(classes, settings.batch_size, seed)
    rate = keras.optimizers.schedules.CosineDecay(
        settings.learning_rate, settings.epochs * len(sampler)
    )
    optimizer = keras.optimizers.Adam(rate, weight_decay=settings.weight_decay or None)
    variables = list(encoder.trainable_variables)
    loss: Callable[[Tensor, Tensor], Tensor]
    if name == "ProxyAnchor":
        anchor = ProxyAnchor(len(names), encoder.outputs[0].shape[1], setting)
        encoder = keras.Sequential([encoder, layers.UnitNormalization()])
        variables.append(anchor.proxies)
        loss = lambda x, y: anchor(y, encoder(x, training=True))  # noqa: E731
    else:
        own = {"smoothing": setting, "relevance": 0.0, "decoys": False, **_OPTIONS[name]}
        options = Options(max_examples=budget, **own)
        objective = Objective(Setup(options, encoder, optimizer, settings.batch_size, pool, names))
        loss = lambda x, y: objective(x, y, None)[0]  # noqa: E731
    optimizer.build(variables)

    @tf.function(jit_compile=True)
    def step(x: Tensor, y: Tensor) -> None:
        with tf.GradientTape() as tape:
            value = loss(x, y)
        optimizer.apply(tape.gradient(value, variables), variables)

    x, y = inputs.train.inputs[:].astype("float32"), classes.astype("int32")
    for epoch in range(settings.epochs):
        for rows in sampler.batches(epoch):
            step(x[rows], y[rows])
    return [np.asarray(encoder(rows)) for rows in (x, inputs.test.inputs[:].astype("float32"))]
