"""Fills in the settings that a user left open, from the data's kind and size."""

import dataclasses

import keras
import numpy as np

from tfboundary.data import Examples
from tfboundary.errors import BoundaryError
from tfboundary.training import encoders
from tfboundary.training.sampler import default_batch_size
from tfboundary.training.settings import Settings

_STEPS = {"mlp": 12_000, "cnn": 3_000}
_FEWEST_EPOCHS, _MOST_EPOCHS = 5, 200


def choose(examples: Examples, settings: Settings) -> tuple[keras.Model, Settings]:
    """Builds the encoder, and returns it with complete settings."""
    assert examples.labels is not None
    classes = len(np.unique(examples.labels))
    name = settings.encoder or _default_encoder(examples)
    width = settings.width or int(np.clip(2 * classes, 20, 128))
    if name not in _STEPS:
        raise BoundaryError(f"encoder is mlp or cnn, found {name!r}.")
    encoder = getattr(encoders, name)(examples, width)
    batch_size = settings.batch_size or default_batch_size(len(examples), classes)
    epochs = round(_STEPS[name] * batch_size / len(examples))
    return encoder, dataclasses.replace(
        settings,
        encoder=name,
        width=width,
        batch_size=settings.batch_size or (None if settings.boundary_size else batch_size),
        epochs=settings.epochs or int(np.clip(epochs, _FEWEST_EPOCHS, _MOST_EPOCHS)),
        learning_rate=settings.learning_rate or 1e-3,
    )


def _default_encoder(examples: Examples) -> str:
    spec = examples.spec
    return "cnn" if spec.kind == "image" and min(spec.shape[:2]) >= 16 else "mlp"
