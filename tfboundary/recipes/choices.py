"""Fills in the settings that a user left open, from the data's kind and size."""

import dataclasses
import logging
from typing import NamedTuple

import keras
import numpy as np

from tfboundary.data import Examples, InputSpec
from tfboundary.encoders import built_in, pretrained, pretrained_graph, pretrained_head
from tfboundary.errors import BoundaryError
from tfboundary.recipes import few_shot
from tfboundary.recipes.settings import Settings
from tfboundary.store.labels import as_labels
from tfboundary.training import stages
from tfboundary.training.feeding.augmentation import SHAPES, Augmented, is_photo
from tfboundary.training.feeding.parts import Prepared
from tfboundary.training.feeding.sampler import default_batch_size

_LOG = logging.getLogger("tfboundary")


class _Schedule(NamedTuple):
    """About `steps` steps, within the bounds on the epochs."""

    steps: int
    fewest_epochs: int
    most_epochs: int
    learning_rate: float
    largest_batch: int = 200
    weight_decay: float = 0.0


BUILT_IN = {
    "mlp": _Schedule(12_000, 5, 200, 1e-3),
    "cnn": _Schedule(3_000, 5, 200, 1e-3),
    "deep_cnn": _Schedule(12_000, 5, 200, 3e-3, largest_batch=128, weight_decay=0.1),
    "drawing": _Schedule(2_500, 5, 200, 2e-3, largest_batch=128),
    "table": _Schedule(8_000, 5, 200, 5e-3),
}
_MLP_ON_PICTURES = _Schedule(29_000, 5, 200, 2e-3, weight_decay=0.1)
_DENSER_LOSS = {"nca": 0.75, "relevance": 0.25}
_CNN_ON_PHOTOS = _Schedule(1_500, 5, 100, 3e-3, largest_batch=64)
_HEAD = _Schedule(300, 3, 30, 5e-4)
_FINE_TUNING = _Schedule(150, 2, 10, 5e-4, largest_batch=64)
# With fewer, the deeper network overfits.
_ROWS_A_COLUMN = 100


def choose(examples: Examples, settings: Settings) -> tuple[keras.Model, Settings]:
    """Builds the encoder, and returns it with complete settings."""
    assert examples.labels is not None
    spec, classes = examples.spec, len(np.unique(examples.labels))
    if settings.augment and spec.kind != "image":
        raise BoundaryError(f"augment varies pictures, not this {spec.kind}. Drop it.")
    name, network = _find_encoder(examples, settings)
    if name != "mlp" and (settings.center or settings.dropout):
        raise BoundaryError(f"center and dropout are for the mlp encoder, not {name}. Drop them.")
    if network is None:
        width = settings.width or int(np.clip(2 * classes, 20, 128))
        encoder, schedule, settings = _built_in(name, examples, width, settings)
    elif network.is_trained:
        width = settings.width or int(np.clip(classes - 1, 64, 256))
        models = pretrained_graph.feature_models(network, spec, bool(settings.fine_tune))
        encoder = pretrained_head.with_head(models, spec, width)
        schedule = _FINE_TUNING if settings.fine_tune else _HEAD
    else:
        _LOG.info("Every bias in %s is zero, so it counts as untrained and all of it trains.", name)
        encoder = _whole(network, spec, settings.width)
        width = encoder.outputs[0].shape[1]
        schedule = BUILT_IN["mlp" if stages.trains_only_dense_layers(encoder) else "cnn"]

    if settings.per_example:
        # A batch then makes a hundred steps, each of them noisy.
        schedule = schedule._replace(
            steps=schedule.steps // 10, most_epochs=20, learning_rate=schedule.learning_rate / 10
        )
    batch_size = settings.batch_rows or min(
        default_batch_size(len(examples), classes), schedule.largest_batch
    )
    epochs = round(schedule.steps * batch_size / len(examples))
    return encoder, dataclasses.replace(settings, encoder=name, width=width).or_else(
        augment=False,
        fine_tune=False,
        batch_size=None if settings.boundary_size else batch_size,
        epochs=int(np.clip(epochs, schedule.fewest_epochs, schedule.most_epochs)),
        learning_rate=schedule.learning_rate,
        weight_decay=schedule.weight_decay,
    )


def _built_in(
    name: str, examples: Examples, width: int, settings: Settings
) -> tuple[keras.Model, _Schedule, Settings]:
    spec = examples.spec
    if name == "deep_cnn":
        settings = settings.or_else(**_DENSER_LOSS)
    if name != "mlp":
        schedule = _CNN_ON_PHOTOS if name == "cnn" and is_photo(spec) else BUILT_IN[name]
        return getattr(built_in, name)(examples, width), schedule, settings
    schedule = BUILT_IN[name]
    # A picture survives the loss of some pixels, whereas a table may hang on one column.
    if spec.kind == "image" and settings.preset != "paper":
        schedule, settings = _MLP_ON_PICTURES, settings.or_else(dropout=0.3, **_DENSER_LOSS)
    settings = settings.or_else(center=True, dropout=0.0)
    encoder = built_in.mlp(examples, width, bool(settings.center), settings.dropout or 0.0)
    return encoder, schedule, settings


def prepare(encoder: keras.Model, examples: Examples, settings: Settings) -> Examples:
    """What to fit the chosen encoder on. A pretrained one has its head fitted to the rows first."""
    if isinstance(examples, Prepared):
        return examples
    if encoder.name == pretrained_head.NAME:
        return pretrained_head.start(encoder, examples, bool(settings.augment), settings.seed)
    if _turns(examples.spec, settings):
        batch_size = min(settings.batch_rows, len(examples))
        varied = Augmented(examples, settings.seed, SHAPES)
        invented = few_shot.InventedClasses(
            varied, as_labels(examples.labels), batch_size, settings.seed
        )
        return Prepared.of(examples, None, invented)
    if settings.augment:
        return Prepared.of(examples, None, Augmented(examples, settings.seed))
    return examples


def _turns(spec: InputSpec, settings: Settings) -> bool:
    return settings.preset == "few_shot" and few_shot.is_drawing(spec)


def _find_encoder(examples: Examples, settings: Settings) -> tuple[str, pretrained.Network | None]:
    """The encoder's name, and its network unless it is built in."""
    name, spec = settings.encoder, examples.spec
    if not name and spec.kind == "image" and (settings.fine_tune or is_photo(spec)):
        try:
            return pretrained.DEFAULT, pretrained.find(pretrained.DEFAULT, spec)
        except BoundaryError as error:
            if settings.fine_tune:
                raise
            _LOG.warning("%s\nCarrying on with a small CNN, which does far worse on photos.", error)
    name = name or ("drawing" if _turns(spec, settings) else _default_built_in(examples))
    if name not in BUILT_IN:
        return name, pretrained.find(name, spec)
    if settings.fine_tune:
        raise BoundaryError(
            f"fine_tune is for a pretrained encoder, and all of {name} trains anyway. Drop it, or "
            "name a pretrained encoder."
        )
    return name, None


def _default_built_in(examples: Examples) -> str:
    spec = examples.spec
    if spec.kind == "image" and min(spec.shape[:2]) >= 16:
        return "cnn"
    is_long = len(spec.shape) == 1 and len(examples) >= _ROWS_A_COLUMN * spec.shape[0]
    return "table" if is_long else "mlp"


def _whole(network: pretrained.Network, spec: InputSpec, width: int | None) -> keras.Model:
    """An untrained network as the encoder, with a linear layer only if another width is asked."""
    models = pretrained_graph.feature_models(network, spec, trains=True)
    extra = [] if width in (None, models[-1].output.shape[1]) else [keras.layers.Dense(width)]
    start = keras.Input(spec.shape, dtype=models[0].input.dtype)
    return keras.Sequential([start, *models, *extra])
