"""A model with no class at all: a pretrained network, ready to be taught."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfboundary.classifier.base import engine_of
from tfboundary.data import Examples, InputSpec
from tfboundary.encoders.frozen import Frozen, Whitener
from tfboundary.errors import BoundaryError
from tfboundary.recipes import choices
from tfboundary.recipes.settings import Settings
from tfboundary.store.centres import USUAL_TEMPERATURE, Centres
from tfboundary.store.store import Rule, Store
from tfboundary.training import stages
from tfboundary.training.model import BoundaryModel
from tfboundary.training.traced import Traced

_PROBES, _SIDE, _RATE = 16, 224, 16_000


class _Start(NamedTuple):
    """What stands in for training rows, for one kind of input.

    Attributes:
        spec: What an input looks like.
        probes: Made-up inputs, which give the features their scale.
        spread: Stands in for the trained rows', of which a share is the least that a class gets.
        threshold: What calibration comes to on usual classes.
    """

    spec: InputSpec
    probes: Callable[[np.random.Generator], np.ndarray]
    spread: float
    threshold: float


def _discs(random: np.random.Generator) -> np.ndarray:
    """Coloured discs of all sizes, one over another, have much the statistics of photos."""
    pictures, (down, across) = (
        np.zeros((_PROBES, _SIDE, _SIDE, 3), np.uint8),
        np.ogrid[:_SIDE, :_SIDE],
    )
    for picture in pictures:
        palette, count = (
            random.integers(0, 256, (random.integers(2, 12), 3)),
            2 ** random.integers(2, 9),
        )
        for radius in np.sort(_SIDE * 0.02 ** random.random(count))[::-1]:
            y, x = random.random(2) * _SIDE
            picture[(down - y) ** 2 + (across - x) ** 2 < radius**2] = random.choice(palette)
    return pictures


def _hums(random: np.random.Generator) -> np.ndarray:
    pitches = random.uniform(100, 2_000, (_PROBES, 1))
    return np.sin(2 * np.pi * pitches * np.arange(_RATE) / _RATE, dtype=np.float32) / 4


def _words(random: np.random.Generator) -> np.ndarray:
    return np.array(["Good morning", "Where is the station?", "It rained all week."], object)


_STARTS = {
    "image": _Start(InputSpec.of((_SIDE, _SIDE, 3), "uint8"), _discs, 0.027, 1.25),
    "sound": _Start(InputSpec("sound", (_RATE,), "float32", rate=_RATE), _hums, 0.13, 1.5),
    "text": _Start(InputSpec("text", (), "object"), _words, 0.45, 1.25),
}


def untaught(kind: str, preset: str) -> BoundaryModel:
    """It answers once it has been enrolled in, and can be exported with a capacity before that."""
    start = _STARTS[kind]
    probes = start.probes(np.random.default_rng(0))
    examples = Examples(probes, np.arange(len(probes)), start.spec)
    encoder, settings, architecture = choices.choose(examples, Settings.of(preset=preset))
    if not (isinstance(architecture, Frozen) and (layer := stages.whitening(encoder))):
        raise BoundaryError(f"The preset {preset} has no pretrained network for {kind}. Drop it.")
    features = np.asarray(Traced(lambda x: stages.unwhitened(encoder, x))(probes))
    scaling = Whitener.scaling(features, architecture.part_widths())
    # The probes' mean says nothing of what will be taught.
    scaling._replace(offset=0 * scaling.offset).assign(layer, features)

    model = BoundaryModel(encoder, **settings.model_options())
    width = layer.width + layer.look_columns
    centres = Centres(np.zeros((0, width), np.float32), np.zeros(0, np.int64), start.spread)
    rule = Rule(
        temperature=USUAL_TEMPERATURE, threshold=start.threshold, look_columns=layer.look_columns
    )
    fingerprint = stages.fingerprints(encoder)[1]
    store = Store(start.spec, np.zeros(0, np.int64), (), fingerprint, rule, centres=centres)
    engine_of(model).install(store)
    return model
