"""Fills in the settings that a user left open, from the encoder that suits the data."""

import dataclasses
from typing import NamedTuple

import keras
import numpy as np

from tfboundary.data import Examples
from tfboundary.encoders import invented_classes, registry
from tfboundary.encoders.architecture import Architecture
from tfboundary.encoders.frozen import Frozen
from tfboundary.errors import BoundaryError
from tfboundary.recipes.presets import PRESETS
from tfboundary.recipes.settings import VNET, Settings
from tfboundary.training.feeding.arrays import Variation
from tfboundary.training.feeding.sampler import default_batch_size


class Choice(NamedTuple):
    """An untrained encoder, complete settings, and the architecture that they came from."""

    encoder: keras.Model
    settings: Settings
    architecture: Architecture


def find(examples: Examples, settings: Settings) -> Architecture:
    preset = PRESETS[settings.preset]
    own = preset.encoders.get(examples.spec.kind)
    if own and settings.encoder in (None, own, preset.settings.get("encoder")):
        settings = settings.but(encoder=own, drop_stages=None)
    # A setting that is one encoder's own asks for that encoder.
    owners = {
        name: other.name
        for other in registry.built_ins(examples).values()
        for name in other.takes
        if getattr(settings, name)
    }
    wanted = settings.encoder or next(iter(owners.values()), None)
    if not (wanted or settings.fine_tune) and _invents_classes(examples, settings):
        wanted = "drawing"
    stops = settings.stops_early and settings.validation_split != 0
    architecture = registry.find(
        wanted, examples, bool(settings.fine_tune), settings.drop_stages or 0, stops
    )
    for name in owners.keys() - architecture.takes:
        raise BoundaryError(f"{name} is for {owners[name]}, not {architecture.name}. Drop it.")
    return architecture


def needs_no_steps(architecture: Architecture, settings: Settings) -> bool:
    """Whether the features are fixed, and nothing asks for gradient steps on them."""
    asks_for_steps = settings.epochs or settings.learning_rate or settings.fine_tune
    is_plain = settings.method == "dbs" and settings.selection != "online"
    return isinstance(architecture, Frozen) and is_plain and not asks_for_steps


def choose(
    examples: Examples, settings: Settings, found: Architecture | None = None, can_stop: bool = True
) -> Choice:
    """`found` spares fetching a network again. A model that needs no steps gets no epochs."""
    architecture = dataclasses.replace(found or find(examples, settings), examples=examples)
    settings = settings.but(encoder=architecture.name).or_else(**architecture.defaults())
    width = None if isinstance(architecture, Frozen) else PRESETS[settings.preset].width
    settings = settings.or_else(width=width or architecture.width(), augment=False, fine_tune=False)
    if not needs_no_steps(architecture, settings):
        settings = _scheduled(
            architecture, settings.but(early_stopping=can_stop and settings.stops_early)
        )
    own = {name: getattr(settings, name) for name in architecture.takes}
    return Choice(architecture.build(settings.width or 0, **own), settings, architecture)


def variation(architecture: Architecture, settings: Settings) -> Variation | None:
    if _invents_classes(architecture.examples, settings):
        return invented_classes.invent_classes(architecture.examples.spec)
    if not settings.augment:
        return None
    return (
        architecture.variation() if settings.method == VNET else architecture.inventive_variation()
    )


def _invents_classes(examples: Examples, settings: Settings) -> bool:
    return PRESETS[settings.preset].invents_classes and invented_classes.is_drawing(examples.spec)


def _scheduled(architecture: Architecture, settings: Settings) -> Settings:
    schedule, examples = architecture.schedule(), architecture.examples
    if settings.per_example:
        # A batch then makes a hundred steps, each of them noisy.
        schedule = schedule._replace(
            steps=schedule.steps // 10, most_epochs=20, learning_rate=schedule.learning_rate / 10
        )
    batch_size = settings.batch_rows or min(
        default_batch_size(len(examples), architecture.class_count), schedule.largest_batch
    )
    epochs = round(schedule.steps * batch_size / len(examples))
    return settings.or_else(
        batch_size=None if settings.boundary_size else batch_size,
        epochs=np.clip(epochs, schedule.fewest_epochs, schedule.most_epochs),
        learning_rate=schedule.learning_rate,
        weight_decay=0.0,
    )
