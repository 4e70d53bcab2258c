"""Turns a list of CSV files, each a recording, into examples."""

import collections
import dataclasses
import functools
import io
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from tfboundary.data import kinds, limits, windows
from tfboundary.data.each_file import read_each, sampled
from tfboundary.data.examples import Examples
from tfboundary.data.reading import File, ReadOptions
from tfboundary.data.signals.recording import Recording, recording_in
from tfboundary.data.signals.series import Series
from tfboundary.data.spec import InputSpec
from tfboundary.data.tables.formats import open_table
from tfboundary.data.windows import OVERRUN, Window
from tfboundary.errors import DataError

_USUAL_S, _USUAL_ROWS, _FEWEST_ROWS, _MOST_ROWS = 2, 128, 32, 512
# Recordings that are no longer than this many usual windows are taken to be one gesture each.
_GESTURE_WINDOWS = 2
_SHORTEST_SHARE = 0.25


def read_recordings(files: Sequence[File], options: ReadOptions) -> Examples:
    spec = options.spec or _infer_spec(files, options.window)
    kinds.require(Series, spec, "recordings")
    cut = read_each(
        _named(files), lambda stream: _windows(_read(stream, spec), spec), options, "recordings"
    )
    return windows.examples_of(((file.name, file.label, each) for file, each in cut), spec)


def _named(files: Sequence[File]) -> list[File]:
    """The same files, with streams that have their names, which a table's messages need."""

    def opened(file: File) -> IO[bytes]:
        with file.open() as stream:
            content = io.BytesIO(stream.read())
        content.name = file.name
        return content

    return [dataclasses.replace(file, open=functools.partial(opened, file)) for file in files]


def _read(stream: IO[bytes], spec: InputSpec | None) -> Recording:
    file = File(stream.name, functools.partial(io.BytesIO, stream.read()))
    try:
        return recording_in(open_table([file], spec.channels if spec else ()), spec)
    except DataError as error:  # The caller puts the name in front.
        raise DataError(str(error).removeprefix(file.name).strip(":,. ")) from error


def _infer_spec(files: Sequence[File], window: float | None) -> InputSpec:
    def outline(stream: IO[bytes]) -> tuple[tuple[str, ...], int, float | None, int]:
        found = _read(stream, None)
        return found.channels, found.values.shape[1], found.rate, len(found.values)

    outlines = sampled(_named(files), outline, "recordings")
    channels, count = collections.Counter(each[:2] for each in outlines).most_common(1)[0][0]
    rates = sorted(rate for _, _, rate, _ in outlines if rate)
    rate = float(f"{rates[len(rates) // 2]:.3g}") if rates else None
    lengths = [rows * rate / own if rate and own else rows for _, _, own, rows in outlines]
    usual = np.clip(_USUAL_S * rate, _FEWEST_ROWS, _MOST_ROWS) if rate else _USUAL_ROWS
    if window is not None:
        length = min(window * (rate or 1), limits.MAX_WINDOW)
    elif np.median(lengths) <= _GESTURE_WINDOWS * usual:
        length = min(np.quantile(lengths, 0.9), _GESTURE_WINDOWS * usual)
    else:
        length = usual
    return InputSpec(
        "series", (max(2, round(length)), count), "float32", rate=rate, channels=channels
    )


def _windows(recording: Recording, spec: InputSpec) -> list[Window]:
    length, rate = spec.shape[0], spec.rate or recording.rate
    runs = list(_even_runs(recording, spec.rate))
    found = []
    for origin, values in runs:
        if len(values) < _SHORTEST_SHARE * length:
            continue
        starts = windows.starts(0, len(values), length)
        if length < len(values) <= OVERRUN * length:
            motion = np.abs(values - np.median(values, axis=0)).sum(axis=1)
            starts = [windows.liveliest(motion, length)]
        is_whole = len(runs) == len(starts) == 1
        for start in starts:
            part = values[start : start + length]
            place = "" if is_whole else windows.place(start, start + len(part), rate, origin)
            if room := length - len(part):
                part = np.pad(part, ((room // 2, room - room // 2), (0, 0)), "edge")
            found.append(Window(part, place))
    if not found:
        span = f"{length / spec.rate:.3g} s" if spec.rate else f"{length} rows"
        raise DataError(f"is shorter than a quarter of a window, which is {span}")
    return found


def _even_runs(recording: Recording, rate: float | None) -> Iterator[tuple[float, np.ndarray]]:
    """The start and values of each part between pauses, at this rate and with gaps filled."""
    values, times, own_rate = recording.values, recording.times, recording.rate
    clock = np.arange(len(values)) if times is None or rate is None else times * rate
    if rate and own_rate and rate > limits.MAX_UPSAMPLING * own_rate:
        raise DataError(
            f"has {own_rate:.3g} readings a second, and the model takes {rate:g}. If its times are "
            "not in seconds, name their unit in the header, as in time_ms"
        )
    known = [(clock[seen], column[seen]) for column in values.T for seen in [~np.isnan(column)]]
    for rows in np.split(np.arange(len(values)), recording.gaps):
        grid = np.arange(clock[rows[0]], clock[rows[-1]] + 0.1)
        even = np.stack([np.interp(grid, *each) for each in known], axis=1).astype(np.float32)
        yield 0.0 if times is None else times[rows[0]], even
