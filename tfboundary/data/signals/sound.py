"""Sound: one channel of float32 samples at `spec.rate`."""

import io
from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data.kind import Kind
from tfboundary.data.signals import bands, clips
from tfboundary.data.windows import Window

if TYPE_CHECKING:
    from PIL.Image import Image

_MU = 255
_NOISE_TINT_DB = 9.0
_SHORTEST_S = 0.02


class Sound(Kind):
    name, noun = "sound", "sounds"
    has_one_scale = True

    @property
    def rate(self) -> float:
        assert self.spec.rate is not None
        return self.spec.rate

    def resized(self, array: np.ndarray) -> np.ndarray:
        """Waveforms of another length, at the model's rate, give the loudest clip of each."""
        if array.ndim not in (1, 2) or array.shape[-1] < _SHORTEST_S * self.rate:
            return super().resized(array)
        if not np.isfinite(array).all():
            return np.full((1, *self.spec.shape), np.nan)  # The caller names the fault.
        cut = (self._clips(each, with_pauses=False) for each in np.atleast_2d(array))
        return np.array([max((clip.values for clip in each), key=np.var) for each in cut])

    def windows(self, array: np.ndarray) -> list[Window]:
        is_long = array.ndim == 1 and len(array) > self.spec.shape[0] and np.isfinite(array).all()
        return self._clips(array, with_pauses=True) if is_long else []

    def _clips(self, samples: np.ndarray, with_pauses: bool) -> list[Window]:
        floats = samples.astype(np.float32)
        return list(clips.cut(floats, self.rate, self.spec.shape[0], with_pauses))

    def decoys(self, sample: np.ndarray, count: int, random: "np.random.Generator") -> np.ndarray:
        """Noise of any tint, which may stop early as a pause's clip does, and silence."""
        length = self.spec.shape[0]
        noise = np.fft.irfft(tinted_noise(count, length, self.rate, random), length)
        ends = length * random.uniform(0.25, 2, (count, 1))
        ends[::8] = 0
        return (noise * length**0.5 * (np.arange(length) < ends)).astype(np.float32)

    def draw(self, values: np.ndarray, bounds: np.ndarray, side: int) -> "Image":
        from tfboundary.data import drawing

        return drawing.heat_map(bands.levels(values, self.rate).T[::-1], side)

    def thumbnail(self, values: np.ndarray) -> np.ndarray:
        """One row of mu-law bytes, as a telephone carries them, without the silent ends."""
        squeezed = np.log1p(_MU * np.abs(_loud(values))) / np.log1p(_MU) * np.sign(values)
        codes = np.trim_zeros(np.rint(127 * squeezed))
        return (np.resize(codes, (1, max(1, len(codes)))) + 128).astype(np.uint8)

    def from_thumbnail(self, thumbnail: np.ndarray) -> np.ndarray:
        squeezed = (thumbnail.ravel()[: self.spec.shape[0]] - 128.0) / 127
        values = np.expm1(np.abs(squeezed) * np.log1p(_MU)) / _MU * np.sign(squeezed)
        room = self.spec.shape[0] - len(values)
        return np.pad(values, (room // 2, room - room // 2)).astype(np.float32)

    def audio(self, values: np.ndarray) -> bytes:
        import wave

        content = io.BytesIO()
        with wave.open(content, "wb") as file:
            file.setparams((1, 2, round(self.rate), 0, "NONE", ""))
            file.writeframes((np.trim_zeros(_loud(values)) * 2**14).astype(np.int16).tobytes())
        return content.getvalue()


def tints(
    count: int, length: int, rate: float, decibels: float, random: "np.random.Generator"
) -> np.ndarray:
    """[count, frequencies] gains for the spectra of `length` samples, smooth on the mel scale."""
    mels, ripples = np.log1p(np.fft.rfftfreq(length, 1 / rate) / 700), np.arange(1, 7)[:, None]
    shapes = (np.cos(np.pi * ripples * mels / mels[-1]) / np.sqrt(ripples)).astype(np.float32)
    return np.exp(random.standard_normal((count, 6), np.float32) * (decibels / 8.686) @ shapes)


def tinted_noise(count: int, length: int, rate: float, random: "np.random.Generator") -> np.ndarray:
    """The spectra of noises from rumble to hiss, each with a norm of one."""
    white = (random.random((count, 2 * (length // 2 + 1)), np.float32) - 0.5).view(np.complex64)
    spectra = white * tints(count, length, rate, _NOISE_TINT_DB, random)
    return spectra / np.linalg.norm(spectra, axis=1, keepdims=True)


def _loud(values: np.ndarray) -> np.ndarray:
    return values / (np.abs(values).max() or 1)
