"""Finishes a run from a version 1 checkpoint, whose release chose and split in other ways."""

import dataclasses

import keras
import numpy as np
from keras import layers

from tfboundary.data import Examples
from tfboundary.encoders import pretrained, registry
from tfboundary.encoders.entry import Entry
from tfboundary.encoders.pretrained_graph import feature_models
from tfboundary.encoders.pretrained_head import Untrained
from tfboundary.recipes import recipe
from tfboundary.recipes.checkpoint import Checkpoint
from tfboundary.recipes.settings import Settings
from tfboundary.training.feeding.arrays import ArrayFeed


def resumed(
    examples: Examples, settings: Settings, checkpoint: Checkpoint
) -> tuple[ArrayFeed, Settings, Entry]:
    """That run's own feed, settings and encoder. It kept no rows together, and never stopped."""
    settings = settings.or_else(early_stopping=False, **checkpoint.settings)
    feed = recipe.feed_of(dataclasses.replace(examples, groups=None), settings, group=False)
    feed = dataclasses.replace(feed, margin=1.0)
    name, examples, fine_tune = str(settings.encoder), feed.pool.examples, bool(settings.fine_tune)
    if name not in registry.built_in_entries(examples):
        network = pretrained.find(name, examples.spec, is_plain=True)
        if network.is_trained:
            models = feature_models(network, examples.spec, fine_tune)
            return feed, settings, _OnASphere(name, examples, models, checkpoint.values)
    return feed, settings, registry.find(name, examples, fine_tune)


@dataclasses.dataclass
class _OnASphere(Untrained):
    """The head that version 1 put on a pretrained network."""

    values: list[np.ndarray]

    def build(self, width: int) -> keras.Model:
        start = keras.Input(self.examples.spec.shape, dtype=self.models[0].input.dtype)
        scaling = layers.BatchNormalization(
            epsilon=1e-30, center=False, scale=False, trainable=False
        )
        head = [scaling, layers.Dense(width), layers.UnitNormalization(), layers.Rescaling(4.0)]
        encoder = keras.Sequential([start, *self.models, *head], name="pretrained")
        # The scaling is frozen, so it is needed before the features are computed.
        for variable, value in zip(encoder.variables, self.values, strict=False):
            if variable.shape == value.shape:
                variable.assign(value)
        return encoder
