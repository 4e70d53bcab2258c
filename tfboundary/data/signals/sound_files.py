"""Turns a list of sound files into examples."""

import math
from collections.abc import Sequence
from typing import IO

import numpy as np

from tfboundary.data import limits, windows
from tfboundary.data.each_file import read_each, sampled
from tfboundary.data.examples import Examples
from tfboundary.data.reading import File, ReadOptions
from tfboundary.data.signals import clips
from tfboundary.data.signals.decoding import WIDE_HZ, decode
from tfboundary.data.signals.sound import Sound
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError

_SHORTEST_S, _USUAL_S, _LONGEST_S, _STEP_S = 0.1, 1, 3, 0.25


def read(files: Sequence[File], options: ReadOptions) -> Examples:
    spec = options.spec or _infer_spec(files, options.window)
    rate, length = Sound(spec).rate, spec.shape[0]
    waves = read_each(files, lambda stream: decode(stream, rate)[0], options, "sounds")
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
    elif not _SHORTEST_S <= seconds <= limits.MAX_WINDOW / WIDE_HZ:
        longest = limits.MAX_WINDOW // WIDE_HZ
        raise DataError(f"A sound's window is from {_SHORTEST_S} to {longest} s, not {seconds}.")
    # Were only some files to have high notes, the model would tell files apart by that.
    return InputSpec("sound", (round(seconds * min(rates)),), "float32", rate=min(rates))


def _rate_and_duration(stream: IO[bytes]) -> tuple[float, float]:
    wave, rate = decode(stream)
    return rate, max(end - first for first, end in clips.sounds(wave, rate)) / rate
