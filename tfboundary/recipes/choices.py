"""Fills in the settings that a user left open, from the encoder that suits the data."""

import dataclasses
from typing import NamedTuple

import keras
import numpy as np

from tfboundary.data import Examples
from tfboundary.encoders import registry
from tfboundary.encoders.built_in import binned
from tfboundary.encoders.entry import Entry
from tfboundary.encoders.linear_head import Headed
from tfboundary.errors import BoundaryError
from tfboundary.recipes.settings import Settings
from tfboundary.training.feeding.sampler import default_batch_size


class Choice(NamedTuple):
    """An untrained encoder, complete settings, and the registry's entry that they came from."""

    encoder: keras.Model
    settings: Settings
    entry: Entry


def find(examples: Examples, settings: Settings) -> Entry:
    # A setting that is one encoder's own asks for that encoder.
    owners = {
        name: other.name
        for other in registry.built_in_entries(examples).values()
        for name in other.takes
        if getattr(settings, name)
    }
    wanted = settings.encoder or next(iter(owners.values()), None)
    entry = registry.find(wanted, examples, bool(settings.fine_tune), settings.drop_stages or 0)
    for name in owners.keys() - entry.takes:
        raise BoundaryError(f"{name} is for {owners[name]}, not {entry.name}. Drop it.")
    may_be_binned = not (wanted or isinstance(entry, Headed)) and settings.early_stopping
    return binned.Encoder("binned", examples) if may_be_binned and binned.suits(examples) else entry


def choose(examples: Examples, settings: Settings, found: Entry | None = None) -> Choice:
    """`found` spares fetching a network again. For rows of columns, the choice is made anew."""
    if found is None or len(examples.spec.shape) == 1:
        found = find(examples, settings)
    entry = dataclasses.replace(found, examples=examples)
    settings = settings.but(encoder=entry.name).or_else(**entry.defaults())
    schedule = entry.schedule()
    if settings.per_example:
        # A batch then makes a hundred steps, each of them noisy.
        schedule = schedule._replace(
            steps=schedule.steps // 10, most_epochs=20, learning_rate=schedule.learning_rate / 10
        )
    batch_size = settings.batch_rows or min(
        default_batch_size(len(examples), entry.class_count), schedule.largest_batch
    )
    epochs = round(schedule.steps * batch_size / len(examples))
    width = settings.width or entry.width()
    settings = settings.or_else(
        width=width,
        augment=False,
        fine_tune=False,
        batch_size=None if settings.boundary_size else batch_size,
        epochs=np.clip(epochs, schedule.fewest_epochs, schedule.most_epochs),
        learning_rate=schedule.learning_rate,
        weight_decay=0.0,
    )
    own = {name: getattr(settings, name) for name in entry.takes}
    return Choice(entry.build(width, **own), settings, entry)
