"""The built-in encoders. Each takes raw inputs, and scales them itself."""

import keras
import numpy as np
from keras import layers

from tfboundary.data import Examples, InputSpec
from tfboundary.errors import BoundaryError
from tfboundary.layers.centred import CentredInk
from tfboundary.layers.dropout import HashedDropout
from tfboundary.layers.table_features import TableFeatures
from tfboundary.training.feeding.augmentation import is_photo

_SCALING_VALUES = 1 << 24
_SMALLEST_MAP, _PHOTO_SIDE = 4, 56
_FIRST_FILTERS, _MOST_FILTERS = 32, 128


def mlp(
    examples: Examples, width: int, center: bool = False, dropout: float = 0.0
) -> keras.Sequential:
    """The paper's encoder: two ReLU layers of 400, then a linear one.

    Centring only moves the first layer's bias, but Adam then converges sooner.
    """
    sample = _sample(examples)
    start, scaling = _scaled_input(sample)
    stack = [start, scaling, layers.Flatten()]
    if center and isinstance(scaling, layers.Rescaling):
        mean = sample.inputs[:].mean(axis=0, dtype=float).ravel() * scaling.scale
        stack.append(layers.Normalization(mean=mean.round(4), variance=np.ones_like(mean)))
    if dropout:
        stack.append(HashedDropout(dropout))
    hidden = [layers.Dense(400, activation="relu") for _ in range(2)]
    return keras.Sequential([*stack, *hidden, layers.Dense(width)], name="mlp")


def table(examples: Examples, width: int) -> keras.Sequential:
    """Deeper and smoother than `mlp`, which suits a few columns that interact."""
    hidden = [layers.Dense(256, activation="silu") for _ in range(3)]
    stack = [*_scaled_input(_sample(examples)), layers.Flatten(), *hidden, layers.Dense(width)]
    return keras.Sequential(stack, name="table")


def cnn(examples: Examples, width: int) -> keras.Sequential:
    """Blocks of convolution, pooling and batch normalisation, down to a map a few cells wide."""
    spec = _picture_spec(examples, "cnn")
    stack = _scaled_input(_sample(examples))
    if len(spec.shape) == 2:
        stack.append(layers.Reshape((*spec.shape, 1)))
    side, filters = min(spec.shape[:2]), _FIRST_FILTERS
    if is_photo(spec):
        # Fine detail would take a CPU hours, and a few thousand photos cannot teach it anyway.
        cell = round(side / _PHOTO_SIDE)
        stack += [layers.AveragePooling2D(cell), layers.Conv2D(filters, 2, strides=2)]
        stack += [layers.BatchNormalization(momentum=0.9), layers.ReLU()]
        side //= 2 * cell
    elif side >= 96:
        # Large pictures are cut into patches first, or a CPU would spend its time on detail.
        stack += [layers.Conv2D(filters, 4, strides=4), layers.BatchNormalization(momentum=0.9)]
        side //= 4
    stack += _pyramid(side, convolutions=1)
    # A photo's subject may be anywhere in it, whereas a stroke's place tells letters apart.
    stack.append(layers.GlobalAveragePooling2D() if is_photo(spec) else layers.Flatten())
    return keras.Sequential([*stack, layers.Dense(width)], name="cnn")


def deep_cnn(examples: Examples, width: int) -> keras.Sequential:
    """Two convolutions at each size. It starts at full size, so it is for small pictures."""
    spec = _picture_spec(examples, "deep_cnn")
    stack = [*_scaled_input(_sample(examples)), layers.Reshape((*spec.shape[:2], -1))]
    stack += _pyramid(min(spec.shape[:2]), convolutions=2)
    return keras.Sequential([*stack, layers.Flatten(), layers.Dense(width)], name="deep_cnn")


def drawing(examples: Examples, width: int) -> keras.Sequential:
    """For strokes on a plain background: centres and scales them, then four convolutions."""
    spec = _picture_spec(examples, "drawing")
    start, scaling = _scaled_input(_sample(examples))
    paper = float(np.median(examples.inputs[:64])) * scaling.scale
    stack = [start, scaling, layers.Reshape((*spec.shape[:2], -1)), CentredInk(32, paper)]
    stack += [*_block(32), *_block(64), *_block(64), *_block(64, pool=False)]
    return keras.Sequential([*stack, layers.Flatten(), layers.Dense(width)], name="drawing")


def _picture_spec(examples: Examples, encoder: str) -> InputSpec:
    if (kind := examples.spec.kind) != "image":
        raise BoundaryError(f"The {encoder} encoder takes pictures, not this {kind}. Use mlp.")
    return examples.spec


def _pyramid(side: int, convolutions: int) -> list[keras.Layer]:
    """Halves a map until it is a few cells wide, with that many convolutions at each size."""
    stack: list[keras.Layer] = []
    filters = _FIRST_FILTERS
    while not stack or side > _SMALLEST_MAP:
        for number in range(1, convolutions + 1):
            stack += _block(filters, pool=number == convolutions and side >= 2)
        side, filters = side // 2, min(2 * filters, _MOST_FILTERS)
    return stack


def _block(filters: int, pool: bool = True) -> list[keras.Layer]:
    # Pooling first leaves a quarter of the work to normalise.
    return [
        layers.Conv2D(filters, 3, padding="same", use_bias=False),
        *([layers.MaxPooling2D()] if pool else []),
        layers.BatchNormalization(momentum=0.9),
        layers.ReLU(),
    ]


def _scaled_input(sample: Examples) -> list[keras.Layer]:
    """The input, and a layer that brings it to about unit size as judged from a sample."""
    spec = sample.spec
    start = keras.Input(spec.shape)
    if len(spec.shape) > 1 or spec.dtype == "uint8":
        return [start, layers.Rescaling(1 / (float(np.abs(sample.inputs[:]).max()) or 1))]
    return [start, TableFeatures.learned_from(sample)]


def _sample(examples: Examples) -> Examples:
    count = max(1, _SCALING_VALUES // int(np.prod(examples.spec.shape)))
    rows = np.sort(np.random.default_rng(0).permutation(len(examples))[:count])
    return Examples(examples.inputs[rows], None, examples.spec)
