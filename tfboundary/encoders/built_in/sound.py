"""For waveforms: a spectrogram, then convolutions along time with its bands as channels."""

import functools

import keras
import numpy as np
from keras import layers
from scipy import fft

from tfboundary.data.signals.sound import Sound, tinted_noise, tints
from tfboundary.encoders import parts
from tfboundary.encoders.architecture import Architecture, Schedule
from tfboundary.layers.spectrogram import LogMel
from tfboundary.training.feeding.arrays import Variation

_SPEED, _SHIFT, _MICROPHONE_DB = 0.15, 0.15, 4.0
_NOISE_BELOW_DB = (5, 50)
_ECHOING_SHARE, _ECHO_S = 0.3, (0.01, 0.08)
_NARROW_SHARE, _NARROW_HZ = 0.15, 4000
_REVERSED_SHARE, _RETUNED_SHARE, _RETUNING = 0.3, 0.35, 0.3
_USUAL_SAMPLES = 16_000


class Encoder(Architecture):
    def build(self, width: int) -> keras.Model:
        spec = parts.spec_of(self, Sound)
        stack = [keras.Input(spec.shape), LogMel(self._rate, trainable=False)]
        stack += parts.along_time((48, 3, 1), (64, 3, 2), (64, 5, 2), (width, 3, 1))
        # A linear layer on top would drop what only a new speaker or a new word needs.
        return keras.Sequential([*stack, layers.GlobalMaxPooling1D()], name=self.name)

    def width(self) -> int:
        return 96

    def schedule(self) -> Schedule:
        steps = 3_000 * min(1, _USUAL_SAMPLES / self.examples.spec.shape[0])
        return Schedule(round(steps), 3e-3, most_epochs=300, largest_batch=64)

    def defaults(self) -> dict[str, object]:
        return parts.SIGNAL_DEFAULTS

    def variation(self) -> Variation:
        return functools.partial(_as_heard_elsewhere, rate=self._rate, invents=False)

    def inventive_variation(self) -> Variation:
        return functools.partial(_as_heard_elsewhere, rate=self._rate, invents=True)

    @property
    def _rate(self) -> float:
        return Sound(self.examples.spec).rate


def _as_heard_elsewhere(
    waves: np.ndarray,
    labels: np.ndarray,
    random: np.random.Generator,
    rate: float,
    invents: bool,
) -> np.ndarray:
    """At another speed and moment, in another room, through another microphone, over noise."""
    count, length = waves.shape
    places = parts.warped_time(count, length, _SPEED, _SHIFT, random)
    if invents:
        places = (places - length / 2) * _speeds_by_class(labels, random)[:, None] + length / 2
    pairs = zip(places, waves, strict=True)
    moved = np.array([np.interp(at, np.arange(length), x, 0, 0) for at, x in pairs], np.float32)
    spectra = fft.rfft(moved) * tints(count, length, rate, _MICROPHONE_DB, random)

    echoing = np.flatnonzero(random.random(count) < _ECHOING_SHARE)
    decay = np.exp(-np.arange(length) / rate / random.uniform(*_ECHO_S, (len(echoing), 1)))
    echoes = random.standard_normal(decay.shape, np.float32) * decay.astype(np.float32)
    echoes *= random.random((len(echoing), 1)) / np.linalg.norm(echoes, axis=1, keepdims=True)
    spectra[echoing] *= 1 + fft.rfft(echoes)

    level = 10 ** (-random.uniform(*_NOISE_BELOW_DB, (count, 1)) / 20)
    level *= np.linalg.norm(spectra, axis=1, keepdims=True)
    spectra += level.astype(np.float32) * tinted_noise(count, length, rate, random)
    # A recording at a lower rate has nothing above half of it.
    spectra[random.random(count) < _NARROW_SHARE, round(_NARROW_HZ * length / rate) :] = 0
    return fft.irfft(spectra, length)


def _speeds_by_class(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Makes new words of some of a batch's classes: played backwards, or far faster or slower."""
    names, classes = np.unique(labels, return_inverse=True)
    reversing, retuning = random.random((2, len(names)))
    speeds = np.exp(random.uniform(-_RETUNING, _RETUNING, len(names)) * (retuning < _RETUNED_SHARE))
    return np.where(reversing < _REVERSED_SHARE, -speeds, speeds)[classes]
