"""Finds the sounds in a waveform, and brings each to a model's length. docs/signals.md says how."""

import itertools
from collections.abc import Iterator

import numpy as np

from tfboundary.data import windows
from tfboundary.data.windows import OVERRUN, Window

_FRAME_S, _PAUSE_S = 0.02, 0.3
# Ratios of power: sound is within 30 dB of the loudest frame, and 6 dB above the background.
_BELOW_PEAK, _ABOVE_BACKGROUND = 1e-3, 4
_BACKGROUND_SHARE = 0.1
# A lone sound in a file that is up to this many clips long is a take, not a long recording.
_TAKE_CLIPS = 6
_TAP_S, _EDGE_S = 0.1, 0.5


def sounds(wave: np.ndarray, rate: float) -> list[tuple[int, int]]:
    """The start and end of each stretch of sound between pauses. A steady sound is one stretch."""
    frame = min(len(wave), round(_FRAME_S * rate))
    power = wave[: len(wave) // frame * frame].reshape(-1, frame).var(axis=1)
    background = _ABOVE_BACKGROUND * np.quantile(power, _BACKGROUND_SHARE)
    # What barely rises above its background is a steady sound that flutters.
    if power.max() <= _ABOVE_BACKGROUND * background:
        return [(0, len(wave))]
    loud = np.flatnonzero(power > max(_BELOW_PEAK * power.max(), background))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) * _FRAME_S > _PAUSE_S) + 1)
    return [(int(run[0]) * frame, int(run[-1] + 1) * frame) for run in runs]


def cut(wave: np.ndarray, rate: float, length: int, with_pauses: bool) -> Iterator[Window]:
    """A clip for each sound, and several for a long one. Pauses get clips too, if asked."""
    found = sounds(wave, rate)
    is_whole = len(wave) <= OVERRUN * length
    if not is_whole and found[-1][1] - found[0][0] > length:
        found = _without_taps(found, len(wave), rate)
    if is_whole or found[-1][1] - found[0][0] <= length:
        found = [(found[0][0], found[-1][1])]
    is_one_take = len(found) == 1 and len(wave) <= _TAKE_CLIPS * length
    with_pauses = with_pauses and not is_one_take
    # No clip reaches past the middle of a pause, so none holds a part of the next word.
    fences = [0, *((a[1] + b[0]) // 2 for a, b in itertools.pairwise(found)), len(wave)]
    covered = 0

    def window(start: int, low: int, high: int, mark: str = "") -> Window:
        first, last = max(start, low), min(start + length, high)
        values = np.zeros(length, np.float32)
        values[first - start : last - start] = wave[first:last] - wave[first:last].mean()
        return Window(values, "" if is_whole else windows.place(first, last, rate) + mark)

    def pause(low: int, high: int) -> Iterator[Window]:
        if with_pauses and high - low >= length // 4:
            for start in windows.starts(low, high, length):
                yield window(start, low, high, windows.PAUSE)

    for (first, end), (low, high) in zip(found, itertools.pairwise(fences), strict=True):
        starts = _starts(wave, first, end, length)
        yield from pause(covered, max(starts[0], low))
        yield from (window(start, low, high) for start in starts)
        covered = min(starts[-1] + length, high)
    yield from pause(covered, len(wave))


def _without_taps(found: list[tuple[int, int]], samples: int, rate: float) -> list[tuple[int, int]]:
    """A phone hears the finger that starts and stops it: a far briefer sound at either end."""
    briefest = min(_TAP_S * rate, max(end - first for first, end in found) / 2)
    return [
        (first, end)
        for first, end in found
        if end - first > briefest or min(first, samples - end) > _EDGE_S * rate
    ]


def _starts(wave: np.ndarray, first: int, end: int, length: int) -> list[int]:
    if end - first > OVERRUN * length:
        return windows.starts(first, end, length)
    if end - first > length:
        return [first + windows.most_active(wave[first:end] ** 2, length)]
    return [(first + end - length) // 2]
