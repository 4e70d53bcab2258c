"""Turns a list of sound files into examples."""

import math
import re
from collections.abc import Sequence
from typing import IO

import numpy as np

from tfboundary.data import kinds, limits, windows
from tfboundary.data.each_file import read_each, sampled
from tfboundary.data.examples import Examples
from tfboundary.data.reading import File, ReadOptions
from tfboundary.data.signals import clips
from tfboundary.data.signals.sound import Sound
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError

try:
    import soundfile
    import soxr
except ImportError as error:
    raise DataError("Reading sound needs two libraries: pip install soundfile soxr") from error

_NARROW_HZ, _WIDE_HZ = 8_000, 16_000
_SHORTEST_S, _USUAL_S, _LONGEST_S, _STEP_S = 0.1, 1, 3, 0.25
_BLOCK_VALUES = 2**20
# libsndfile reads what there is of a file that was cut off, and says so only in its log.
_MISSING_BYTES = re.compile(r"(?:data|SSND) : (\d+) \(should be (\d+)\)")
_MISSING_PAGE = "lacks an end-of-stream bit"
# A recorder that writes to a pipe cannot go back to fill in the size, and claims at least this.
_UNKNOWN_BYTES = 0x7FFF0000


def read_sounds(files: Sequence[File], options: ReadOptions) -> Examples:
    spec = options.spec or _infer_spec(files, options.window)
    kinds.require(Sound, spec, "sounds")
    rate, length = Sound(spec).rate, spec.shape[0]
    waves = read_each(files, lambda stream: _decode(stream, rate)[0], options, "sounds")
    with_pauses = not options.require_labels
    cut = ((f.name, f.label, clips.cut(wave, rate, length, with_pauses)) for f, wave in waves)
    return windows.examples_of(cut, spec)


def _infer_spec(files: Sequence[File], seconds: float | None) -> InputSpec:
    rates, durations = zip(*sampled(files, _rate_and_duration, "sounds"), strict=True)
    if seconds is None and np.median(durations) > _LONGEST_S:
        seconds = _USUAL_S  # Unbroken sounds, of which any second will do.
    elif seconds is None:
        most = math.ceil(np.quantile(durations, 0.9) / _STEP_S) * _STEP_S
        seconds = min(max(most, _USUAL_S), _LONGEST_S)
    elif not _SHORTEST_S <= seconds <= limits.MAX_WINDOW / _WIDE_HZ:
        longest = limits.MAX_WINDOW // _WIDE_HZ
        raise DataError(f"A sound's window is from {_SHORTEST_S} to {longest} s, not {seconds}.")
    # Were only some files to have high notes, the model would tell files apart by that.
    return InputSpec("sound", (round(seconds * min(rates)),), "float32", rate=min(rates))


def _rate_and_duration(stream: IO[bytes]) -> tuple[float, float]:
    wave, rate = _decode(stream)
    return rate, max(end - first for first, end in clips.sounds(wave, rate)) / rate


def _decode(stream: IO[bytes], rate: float | None = None) -> tuple[np.ndarray, float]:
    """One channel at this rate, or else at the rate that a model of such files would have."""
    if not stream.read(1):
        raise DataError("is empty")
    stream.seek(0)
    try:
        with soundfile.SoundFile(stream) as sound:
            rate = rate or (_WIDE_HZ if sound.samplerate >= _WIDE_HZ else _NARROW_HZ)
            return _samples(sound, rate), rate
    except soundfile.LibsndfileError as error:
        raise DataError("is truncated, damaged, or not WAV, FLAC, OGG or MP3 sound") from error


def _samples(sound: soundfile.SoundFile, rate: float) -> np.ndarray:
    sizes = _MISSING_BYTES.search(sound.extra_info)
    if _MISSING_PAGE in sound.extra_info or (
        sizes and 1.01 * int(sizes[2]) < int(sizes[1]) < _UNKNOWN_BYTES
    ):
        raise DataError("is truncated")
    if sound.frames > limits.MAX_SOUND_SECONDS * sound.samplerate:
        raise DataError(f"is longer than the limit of {limits.MAX_SOUND_SECONDS // 60} minutes")
    if not limits.MIN_SOUND_RATE <= sound.samplerate <= limits.MAX_SOUND_RATE:
        raise DataError(
            f"has a rate of {sound.samplerate:,} Hz, outside the limits of "
            f"{limits.MIN_SOUND_RATE:,} to {limits.MAX_SOUND_RATE:,}"
        )
    resampler, parts, frames = soxr.ResampleStream(sound.samplerate, rate, 1), [], 0
    while len(block := sound.read(_BLOCK_VALUES // sound.channels, "float32", always_2d=True)):
        parts.append(resampler.resample_chunk(block.mean(axis=1)))
        frames += len(block)
    # An MP3 file's length may be only an estimate.
    if frames < 0.9 * sound.frames:
        raise DataError("is truncated")
    wave = np.concatenate([*parts, resampler.resample_chunk(np.zeros(0, np.float32), last=True)])
    if not len(wave):
        raise DataError("is empty: it has no samples")
    if not np.isfinite(wave).all():
        raise DataError("has samples that are NaN or infinite")
    return wave
