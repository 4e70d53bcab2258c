"""A trained network as an encoder, frozen or with its last stage training."""

import dataclasses
import logging

import keras
from keras import layers

from tfboundary.data import Examples
from tfboundary.encoders.architecture import Architecture, Schedule
from tfboundary.encoders.frozen import Frozen
from tfboundary.encoders.pretrained import Network
from tfboundary.encoders.pretrained_graph import feature_models, part_widths
from tfboundary.training import stages

_LOG = logging.getLogger("tfboundary")


def architecture_for(
    name: str, examples: Examples, network: Network, fine_tune: bool, drop_stages: int
) -> Architecture:
    trains = fine_tune or not network.is_trained
    models = feature_models(network, examples.spec, trains, drop_stages)
    if network.is_trained:
        return Pretrained(name, examples, models, fine_tune)
    _LOG.info("Every bias in %s is zero, so it counts as untrained and all of it trains.", name)
    return Untrained(name, examples, models)


@dataclasses.dataclass
class Untrained(Architecture):
    """A user's network, with a linear layer only if another width is asked for."""

    models: list[keras.Model]

    def build(self, width: int) -> keras.Model:
        start = keras.Input(self.examples.spec.shape, dtype=self.models[0].input.dtype)
        extra = [] if width == self.width() else [layers.Dense(width)]
        return keras.Sequential([start, *self.models, *extra])

    def width(self) -> int:
        return self.models[-1].output.shape[1]

    def schedule(self) -> Schedule:
        is_dense = all(map(stages.trains_only_dense_layers, self.models))
        return Schedule(12_000 if is_dense else 3_000, 1e-3)


@dataclasses.dataclass
class Pretrained(Frozen):
    models: list[keras.Model]
    fine_tune: bool

    def front(self) -> list[keras.Layer]:
        start = keras.Input(self.examples.spec.shape, dtype=self.models[0].input.dtype)
        return [start, *self.models]

    def part_widths(self) -> list[int]:
        return part_widths(self.models[-1])

    def schedule(self) -> Schedule:
        if self.fine_tune:
            # At the full rate, a few hundred pictures are learned by heart.
            rate = 7e-4 * min(len(self.examples) / 2_000, 1)
            return Schedule(300, rate, fewest_epochs=2, most_epochs=10, largest_batch=64)
        return super().schedule()
