"""Turns recordings, each in a table or in one for each sensor, into examples."""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tfboundary.data import limits, windows
from tfboundary.data.each_file import read_each, sampled
from tfboundary.data.examples import Examples
from tfboundary.data.reading import File, ReadOptions, UnlabelledError
from tfboundary.data.signals import recording
from tfboundary.data.signals.recording import Recording
from tfboundary.data.spec import InputSpec
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.tables.formats import open_table
from tfboundary.data.tables.label_column import LABEL_NAMES, find_label, labels_in
from tfboundary.data.windows import OVERRUN, Window
from tfboundary.data.words import name_key
from tfboundary.errors import DataError

_USUAL_S, _USUAL_ROWS, _FEWEST_ROWS, _MOST_ROWS = 2, 128, 32, 512
# Recordings that are no longer than this many usual windows are taken to be one gesture each.
_GESTURE_WINDOWS = 2
_SHORTEST_SHARE = 0.25
_LABEL_NAMES = {*LABEL_NAMES, "activity", "gesture", "action"}
_Found = tuple[list[Recording], str | None]
"""With the column that labels their rows, if one does."""


class Take(dict[str, File | TextTable]):
    """One recording's tables, by sensor. It stands in for a file's opener, and opens as itself."""

    def __call__(self) -> Any:
        return contextlib.nullcontext(self)


def read(files: Sequence[File], options: ReadOptions) -> Examples:
    takes = [
        file if isinstance(file.open, Take) else File(file.name, Take({"": file}), file.label)
        for file in files
    ]
    parse = functools.partial(_read, has_label=all(file.label is not None for file in files))
    spec = options.spec or _infer_spec(
        takes, functools.partial(parse, options=options), options.window
    )
    own = options._replace(spec=spec)
    cut = read_each(takes, lambda take: _cut(parse(take, own)[0], spec), options, "recordings")
    named = ((f.name, label or f.label, each) for f, parts in cut for label, each in parts)
    return windows.examples_of(named, spec)


def _read(take: Any, options: ReadOptions, has_label: bool) -> _Found:
    wanted, sensors = options.spec.channels if options.spec else (), {}
    if len(take) == 1:
        (source,) = take.values()
        return _read_table(source, wanted, options, has_label)
    for sensor, file in take.items():
        own = [name.removeprefix(f"{sensor} ") for name in wanted if name.startswith(f"{sensor} ")]
        try:
            if own or not wanted:
                (sensors[sensor],) = recording.recordings_in(
                    open_table([file], own), own, None, None
                )
        except DataError:
            if own:  # Otherwise it may be notes, or a sensor that was off.
                raise
    most = max((len(each.values) for each in sensors.values()), default=0)
    fewest = 0 if wanted else most / limits.MAX_UPSAMPLING
    sensors = {name: each for name, each in sensors.items() if len(each.values) >= fewest}
    if not sensors:
        names = ", ".join(take)
        raise DataError(f"has no readings to use among its sensors, {names}. Pass one file")
    whole = recording.joined(sensors)
    if absent := [name for name in wanted if name not in whole.channels]:
        raise DataError(f"lacks the model's channels {', '.join(absent)}")
    order = list(map(whole.channels.index, wanted or whole.channels))
    return [dataclasses.replace(whole, values=whole.values[:, order])], None


def _read_table(
    source: File | TextTable, channels: Sequence[str], options: ReadOptions, has_label: bool
) -> _Found:
    table = source if isinstance(source, TextTable) else open_table([source], channels)
    label = _label_column(table, options, is_needed=options.require_labels and not has_label)
    # Stretches that nobody labelled are usual in a long log.
    skipping = options._replace(skip_unreadable=True)
    if label is None or (labels := labels_in(table, label, skipping)) is None:
        return recording.recordings_in(table, channels, None, None), None
    return recording.recordings_in(table, channels, label, labels), table.names[label]


def _label_column(table: TextTable, options: ReadOptions, is_needed: bool) -> int | None:
    """The one asked for or trained on, or one so named that changes, or any if it is needed."""
    asked = options.label_column or (options.spec and options.spec.label_column)
    if asked and (column := table.find(asked)) is not None:
        return column
    named = [c for c, header in enumerate(table.headers) if name_key(header) in _LABEL_NAMES]
    if not is_needed:
        return next((c for c in named if not options.spec and len(table.cells(c).values) > 1), None)
    if named and not options.label_column:
        return named[0]
    if options.spec and not asked:
        raise UnlabelledError("has no label. Put it in a class's folder, or set label_column")
    return find_label(table, options, recording.clocks_in(table, (), is_log=True))


def _infer_spec(
    takes: Sequence[File], read: Callable[[Any], _Found], window: float | None
) -> InputSpec:
    def outline(take: Any) -> list[tuple[tuple[str, ...], int, str | None, float | None, int]]:
        found, label = read(take)
        return [(r.channels, r.values.shape[1], label, r.rate, len(r.values)) for r in found]

    if not (outlines := [each for take in sampled(takes, outline, "recordings") for each in take]):
        raise DataError(f"{takes[0].name} has no two rows in a row with one label, as a log has.")
    channels, count, label = collections.Counter(each[:3] for each in outlines).most_common(1)[0][0]
    rates = sorted(rate for *_, rate, _ in outlines if rate)
    rate = float(f"{rates[len(rates) // 2]:.3g}") if rates else None
    lengths = [rows * rate / own if rate and own else rows for *_, own, rows in outlines]
    usual = np.clip(_USUAL_S * rate, _FEWEST_ROWS, _MOST_ROWS) if rate else _USUAL_ROWS
    if window is not None:
        length = min(window * (rate or 1), limits.MAX_WINDOW)
    elif np.median(lengths) <= _GESTURE_WINDOWS * usual:
        length = min(np.quantile(lengths, 0.9), _GESTURE_WINDOWS * usual)
    else:
        length = usual
    shape, form = (max(2, round(length)), count), label and "x"
    return InputSpec("series", shape, "float32", (), label, form, rate, channels)


def _cut(found: list[Recording], spec: InputSpec) -> list[tuple[str | None, list[Window]]]:
    parts = [(each.label, list(_windows(each, spec, len(found) == 1))) for each in found]
    if not any(each for _, each in parts):
        span = f"{spec.shape[0] / spec.rate:.3g} s" if spec.rate else f"{spec.shape[0]} rows"
        raise DataError(f"is shorter than a quarter of a window, which is {span}")
    return parts


def _windows(whole: Recording, spec: InputSpec, is_alone: bool) -> Iterator[Window]:
    (length, count), rate = spec.shape, spec.rate or whole.rate
    if whole.values.shape[1] != count:
        raise DataError(
            f"has {whole.values.shape[1]} columns of readings, and the model takes {count}"
        )
    runs = list(_even_runs(whole, spec.rate))
    for origin, values in (run for run in runs if len(run[1]) >= _SHORTEST_SHARE * length):
        starts = windows.starts(0, len(values), length)
        if length < len(values) <= OVERRUN * length:
            motion = np.abs(values - np.median(values, axis=0)).sum(axis=1)
            starts = [windows.most_active(motion, length)]
        is_whole = is_alone and len(runs) == len(starts) == 1
        for start in starts:
            part = values[start : start + length]
            first = start + whole.first_row * (whole.times is None)
            place = "" if is_whole else windows.place(first, first + len(part), rate, origin)
            if room := length - len(part):
                part = np.pad(part, ((room // 2, room - room // 2), (0, 0)), "edge")
            yield Window(part, place)


def _even_runs(whole: Recording, rate: float | None) -> Iterator[tuple[float, np.ndarray]]:
    """The start and values of each part between pauses, at this rate and with gaps filled."""
    values, times, own_rate = whole.values, whole.times, whole.rate
    clock = np.arange(len(values)) if times is None or rate is None else times * rate
    if rate and own_rate and rate > limits.MAX_UPSAMPLING * own_rate:
        if whole.label:  # A few stray rows of a long log.
            return
        raise DataError(
            f"has {own_rate:.3g} readings a second, and the model takes {rate:g}. If its times are "
            "not in seconds, name their unit in the header, as in time_ms"
        )
    runs = np.split(np.arange(len(values)), whole.gaps)
    grids = [np.arange(clock[rows[0]], clock[rows[-1]] + 0.1) for rows in runs]
    even = [recording.interpolated(np.concatenate(grids), clock, column) for column in values.T]
    parts = np.split(np.stack(even, axis=1).astype(np.float32), np.cumsum([*map(len, grids)])[:-1])
    for rows, part in zip(runs, parts, strict=True):
        yield 0.0 if times is None else times[rows[0]], part
