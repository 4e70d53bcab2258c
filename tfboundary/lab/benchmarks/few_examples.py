"""The boundary loss beside NCA and ProxyAnchor, when only a few examples are stored.

Every loss gets the same encoder, first weights, batches, schedule and selection, and two settings.
"""

from collections.abc import Callable, Iterator

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from scipy import spatial

from tfboundary.errors import BoundaryError
from tfboundary.lab.benchmarks.inputs import Inputs, Row, labels_of
from tfboundary.layers import DifferentiableBoundarySet
from tfboundary.layers.distances import Tensor, masked_logsumexp
from tfboundary.neighbors.selection import select_examples
from tfboundary.recipes import choices
from tfboundary.training.feeding.sampler import Sampler
from tfboundary.training.losses.nca import nca_losses
from tfboundary.training.losses.smoothing import smoothing_losses

_EXAMPLES_A_CLASS = 1, 2, 5
_JUDGES = 4_000
# The setting is the weight of smoothing, or ProxyAnchor's alpha, whose published value is 32.
_LOSSES = (
    *((name, smoothing) for name in ("Boundary set", "NCA") for smoothing in (0.0, 0.1)),
    *(("ProxyAnchor", alpha) for alpha in (32.0, 8.0)),
)
_MARGIN = 0.1
# Adam turns a short proxy quickly. ProxyAnchor's authors raise the proxies' rate to that end.
_PROXY_SIZE = 0.01

# From a batch's class indices and embeddings.
Loss = Callable[[Tensor, Tensor], Tensor]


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


def against_metric_losses(inputs: Inputs) -> Iterator[Row]:
    """Test error by the nearest example: the mean and the standard deviation over the seeds."""
    names, classes = np.unique(labels_of(inputs.train), return_inverse=True)
    for name, setting in _LOSSES:
        errors = np.zeros((len(_EXAMPLES_A_CLASS), inputs.seeds))
        for seed in range(inputs.seeds):
            encoder = _trained(inputs, classes.astype("int32"), name, setting, seed)
            ours, queries = (
                encoder.predict(rows.inputs[:], 1_000, verbose=0)
                for rows in (inputs.train, inputs.test)
            )
            for place, each in enumerate(_EXAMPLES_A_CLASS):
                stored = select_examples(ours, classes, each * len(names), _JUDGES)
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


def _trained(
    inputs: Inputs, classes: np.ndarray, name: str, setting: float, seed: int
) -> keras.Model:
    keras.utils.set_random_seed(seed)
    encoder, settings, _ = choices.choose(inputs.train, inputs.settings)
    if not (settings.epochs and settings.batch_size):
        raise BoundaryError("This suite needs an encoder that takes steps, such as mlp or table.")
    loss: Loss = _vote_loss(name == "NCA", setting, settings.batch_size)
    if name == "ProxyAnchor":
        encoder = keras.Sequential([encoder, keras.layers.UnitNormalization()])
        loss = ProxyAnchor(classes.max() + 1, encoder.outputs[0].shape[1], setting)
    sampler = Sampler(classes, settings.batch_size, seed)
    rate = keras.optimizers.schedules.CosineDecay(
        settings.learning_rate, settings.epochs * len(sampler)
    )
    optimizer = keras.optimizers.Adam(rate, weight_decay=settings.weight_decay or None)
    variables = [*encoder.trainable_variables, *getattr(loss, "trainable_variables", ())]
    optimizer.build(variables)

    @tf.function(jit_compile=True)
    def step(x: Tensor, y: Tensor) -> None:
        with tf.GradientTape() as tape:
            value = loss(y, encoder(x, training=True))
        optimizer.apply(tape.gradient(value, variables), variables)

    x = inputs.train.inputs[:].astype("float32")
    for epoch in range(settings.epochs):
        for rows in sampler.batches(epoch):
            step(x[rows], classes[rows])
    return encoder


def _vote_loss(is_nca: bool, smoothing: float, batch_size: int) -> Loss:
    layer = DifferentiableBoundarySet(batch_size // 2, query_all=True)

    def loss(classes: Tensor, embeddings: Tensor) -> Tensor:
        vote = layer.vote(embeddings, classes)
        losses = nca_losses(vote) if is_nca else vote.losses
        return vote.mean(losses + smoothing * smoothing_losses(vote))

    return loss
