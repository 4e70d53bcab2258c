"""Layers that several built-in encoders are made of."""

import keras
import numpy as np
from keras import layers

from tfboundary.data import Examples, InputSpec
from tfboundary.data.kind import Kind
from tfboundary.data.kinds import TableRows, kind_of
from tfboundary.encoders.architecture import Architecture
from tfboundary.errors import BoundaryError
from tfboundary.layers.outliers import Outliers
from tfboundary.layers.table_features import TableFeatures

FIRST_FILTERS, _MOST_FILTERS = 32, 128
# Speeds up the encoders that use it, but makes new classes harder to flag and to enroll.
DENSER_LOSS = {"nca": 0.75, "relevance": 0.25}
# Validation rows are of the same people, so they stop improving long before a stranger's would.
SIGNAL_DEFAULTS: dict[str, object] = {
    "augment": True,
    "early_stopping": False,
    "weight_decay": 0.05,
    "nca": 0.75,
    "relevance": 0.0,
}
_SCALING_VALUES = 1 << 24
_SMALLEST_MAP = 4


def spec_of(architecture: Architecture, kind: type[Kind]) -> InputSpec:
    """The examples' spec, for an encoder that takes only this kind."""
    if not kind.describes(spec := architecture.examples.spec):
        found = kind_of(spec).noun
        raise BoundaryError(
            f"The {architecture.name} encoder takes {kind.noun}, not {found}. Use mlp."
        )
    return spec


def pyramid(side: int, convolutions: int) -> list[keras.Layer]:
    """Halves a map until it is a few cells wide, with that many convolutions at each size."""
    stack: list[keras.Layer] = []
    filters = FIRST_FILTERS
    while not stack or side > _SMALLEST_MAP:
        for number in range(1, convolutions + 1):
            stack += block(filters, pool=number == convolutions and side >= 2)
        side, filters = side // 2, min(2 * filters, _MOST_FILTERS)
    return stack


def block(filters: int, pool: bool = True) -> list[keras.Layer]:
    # Pooling first leaves a quarter of the work to normalise.
    return [
        layers.Conv2D(filters, 3, padding="same", use_bias=False),
        *([layers.MaxPooling2D()] if pool else []),
        layers.BatchNormalization(momentum=0.9),
        layers.ReLU(),
    ]


def along_time(*shapes: tuple[int, int, int]) -> list[keras.Layer]:
    """A convolution over [time, channels] for each (filters, length, stride)."""
    stack: list[keras.Layer] = []
    for shape in shapes:
        stack.append(layers.Conv1D(*shape, padding="same", use_bias=False))
        stack += [layers.BatchNormalization(momentum=0.9), layers.ReLU()]
    return stack


def warped_time(
    count: int, length: int, speed: float, shift: float, random: np.random.Generator
) -> np.ndarray:
    """[count, length] places to read at: faster or slower, earlier or later, by those shares."""
    middle = length * (0.5 + random.uniform(-shift, shift, (count, 1)))
    return middle + (np.arange(length) - length / 2) * np.exp(
        random.uniform(-speed, speed, (count, 1))
    )


def scaled_input(examples: Examples) -> list[keras.Layer]:
    """The input, and a layer that brings it to about unit size as judged from a sample."""
    spec, sample = examples.spec, sample_of(examples)
    start = keras.Input(spec.shape)
    if len(spec.shape) > 1 or spec.dtype == "uint8":
        return [start, layers.Rescaling(1 / (float(np.abs(sample.inputs[:]).max()) or 1))]
    return [start, TableFeatures.learned_from(sample)]


def assembled(architecture: Architecture, stack: list[keras.Layer]) -> keras.Model:
    """An input and layers as one encoder. A table's embedding gets its `Outliers` beside it."""
    if not TableRows.describes(architecture.examples.spec):
        return keras.Sequential(stack, name=architecture.name)
    start, *rest = stack
    features = rows = keras.Input(start.shape[1:])
    while not rest[0].trainable:
        features = rest.pop(0)(features)
    outliers = Outliers.learned_from(sample_of(architecture.examples))(rows)
    # Both pass through the frozen stem, whose output training computes only once.
    stem = keras.Model(rows, layers.Concatenate(dtype="float32")([features, outliers]))
    stem.trainable, count = False, features.shape[1]
    both, passed = (keras.Input(stem.output.shape[1:]) for _ in range(2))
    embedding = keras.Sequential(rest)(both[:, :count])
    # Export finds it by its name, and leaves it in float.
    beside = keras.Model(passed, passed[:, count:], name="passed_outliers")(both)
    head = keras.Model(both, layers.Concatenate(dtype="float32")([embedding, beside]))
    return keras.Sequential([start, stem, head], name=architecture.name)


def sample_of(examples: Examples) -> Examples:
    count = max(1, _SCALING_VALUES // int(np.prod(examples.spec.shape)))
    rows = np.sort(np.random.default_rng(0).permutation(len(examples))[:count])
    return Examples(examples.inputs[rows], None, examples.spec)
