"""The built-in encoders. Each takes raw inputs, and scales them itself."""

import keras
import numpy as np
from keras import layers

from tfboundary.data import Examples
from tfboundary.errors import BoundaryError
from tfboundary.layers.centred import CentredInk
from tfboundary.layers.table_features import TableFeatures
from tfboundary.training.augmentation import is_photo

_SCALING_VALUES = 1 << 24
_SMALLEST_MAP, _PHOTO_SIDE = 4, 56


def mlp(examples: Examples, width: int) -> keras.Sequential:
    """The paper's encoder: two ReLU layers of 400, then a linear one."""
    hidden = [layers.Dense(400, activation="relu") for _ in range(2)]
    stack = [*_scaled_input(examples), layers.Flatten(), *hidden, layers.Dense(width)]
    return keras.Sequential(stack, name="mlp")


def table(examples: Examples, width: int) -> keras.Sequential:
    """Deeper and smoother than `mlp`, which suits a few columns that interact."""
    hidden = [layers.Dense(256, activation="silu") for _ in range(3)]
    stack = [*_scaled_input(examples), layers.Flatten(), *hidden, layers.Dense(width)]
    return keras.Sequential(stack, name="table")


def cnn(examples: Examples, width: int) -> keras.Sequential:
    """Blocks of convolution, pooling and batch normalisation, down to a map a few cells wide."""
    spec = examples.spec
    if spec.kind != "image":
        raise BoundaryError(f"The cnn encoder takes pictures, not this {spec.kind}. Use mlp.")
    stack = _scaled_input(examples)
    if len(spec.shape) == 2:
        stack.append(layers.Reshape((*spec.shape, 1)))
    side, filters = min(spec.shape[:2]), 32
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
    while True:
        stack += _block(filters, pool=side >= 2)
        side, filters = side // 2, min(2 * filters, 128)
        if side <= _SMALLEST_MAP:
            break
    # A photo's subject may be anywhere in it, whereas a stroke's place tells letters apart.
    stack.append(layers.GlobalAveragePooling2D() if is_photo(spec) else layers.Flatten())
    return keras.Sequential([*stack, layers.Dense(width)], name="cnn")


def drawing(examples: Examples, width: int) -> keras.Sequential:
    """For strokes on a plain background: centres and scales them, then four convolutions."""
    spec = examples.spec
    if spec.kind != "image":
        raise BoundaryError(f"The drawing encoder takes pictures, not this {spec.kind}. Use mlp.")
    start, scaling = _scaled_input(examples)
    paper = float(np.median(examples.inputs[:64])) * scaling.scale
    stack = [start, scaling, layers.Reshape((*spec.shape[:2], -1)), CentredInk(32, paper)]
    stack += [*_block(32), *_block(64), *_block(64), *_block(64, pool=False)]
    return keras.Sequential([*stack, layers.Flatten(), layers.Dense(width)], name="drawing")


def _block(filters: int, pool: bool = True) -> list[keras.Layer]:
    # Pooling first leaves a quarter of the work to normalise.
    return [
        layers.Conv2D(filters, 3, padding="same", use_bias=False),
        *([layers.MaxPooling2D()] if pool else []),
        layers.BatchNormalization(momentum=0.9),
        layers.ReLU(),
    ]


def _scaled_input(examples: Examples) -> list[keras.Layer]:
    """The input, and a layer that brings it to about unit size as judged from a sample."""
    spec = examples.spec
    count = min(len(examples), max(1, _SCALING_VALUES // int(np.prod(spec.shape))))
    sample = examples.inputs[np.sort(np.random.default_rng(0).permutation(len(examples))[:count])]
    start = keras.Input(spec.shape)
    if len(spec.shape) > 1 or spec.dtype == "uint8":
        return [start, layers.Rescaling(1 / (float(np.abs(sample).max()) or 1))]
    categories = [len(column.vocabulary or ()) for column in spec.columns] or [0] * spec.shape[0]
    return [start, TableFeatures.learned_from(sample.astype(np.float32), categories)]
