"""Finds the time and the channels in a table of readings."""

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from tfboundary.data.tables import dates, numerals
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.tables.features import ID_HEADER
from tfboundary.data.tables.label_column import LABEL_NAMES
from tfboundary.data.tables.number_formats import read_for_training
from tfboundary.data.words import name_key
from tfboundary.errors import DataError

_UNITS = {
    1.0: ("s", "sec", "secs", "second", "seconds"),
    1e-3: ("ms", "millis", "milliseconds"),
    1e-6: ("us", "µs", "micros", "microseconds"),
    1e-9: ("ns", "nanos", "nanoseconds"),
}
_UNIT_OF = {word: unit for unit, words in _UNITS.items() for word in words}
_TIME_WORDS = {"time", "timestamp", "datetime", "date", "epoch", "elapsed"}
_WHO = re.compile(r"(user|subject|participant|person|session|trial)(id|no)?")
_GAP_STEPS, _LONGEST_BURST_S = 25, 2


@dataclasses.dataclass(frozen=True)
class Recording:
    """[time, channels] values with NaN where one is missing.

    `times` are seconds from `start`, which is that of the file, and `first_row` is in the file.
    """

    values: np.ndarray
    channels: tuple[str, ...]
    times: np.ndarray | None
    start: float = 0.0
    label: str | None = None
    first_row: int = 0

    @property
    def rate(self) -> float | None:
        if self.times is None:
            return None
        steps = np.delete(np.diff(self.times), self.gaps - 1)
        return float(1 / steps.mean())

    @property
    def gaps(self) -> np.ndarray:
        """The rows before which the recorder paused."""
        if self.times is None:
            return np.zeros(0, int)
        steps = np.diff(self.times)
        return np.flatnonzero(steps > _GAP_STEPS * np.median(steps[steps > 0])) + 1


def recordings_in(
    table: TextTable, channels: Sequence[str], label: int | None, labels: np.ndarray | None
) -> list[Recording]:
    """One recording or, if its rows have `labels`, one for each stretch of a label and a person."""
    if len(table) < 2:
        raise DataError(f"{table.name} has only one row, which is no recording.")
    places = table.find_all(channels) if any(table.headers) else []
    clocks = clocks_in(table, {label, *places}, is_log=label is not None)
    rest = [c for c in range(len(table.names)) if c != label and c not in [*clocks, *places]]
    # Without names, what stands before a log's times says who was measured.
    first = clocks[0] if clocks and not any(table.headers) else 0
    people = [c for c in rest if c < first or _WHO.fullmatch(name_key(table.headers[c]))]
    if not (places := places or [c for c in rest if c not in people and _is_reading(table, c)]):
        raise DataError(f"{table.name} has no column of readings.")
    values = np.stack([column for _, column, _ in read_for_training(table, places)], axis=1)
    if (is_blank := np.isnan(values).all(axis=0)).any():
        blank = table.names[places[is_blank.argmax()]]
        raise DataError(f"{table.name} has no readings in {blank}.")
    names = tuple(table.headers[c] for c in places) * all(table.headers[c] for c in places)
    clock, moments = _clock(table, clocks)
    is_first = np.zeros(len(table) - 1, bool)
    if labels is not None:
        marks = labels, *(table.cells(column).codes for column in people)
        is_first = np.any([each[1:] != each[:-1] for each in marks], axis=0)
        is_first |= np.diff(moments) < -_GAP_STEPS * np.median(np.abs(np.diff(moments)))
    found = []
    for rows in np.split(np.arange(len(table)), np.flatnonzero(is_first) + 1):
        own = None if labels is None else str(labels[rows[0]])
        is_bare = not np.ptp(moments[rows]) or np.isnan(values[rows]).all(axis=0).any()
        if own == "" or (own and is_bare):
            continue
        times, unit = None, 0.0
        if clock is not None:
            rows = _in_order(table, rows, moments)
            times, unit = _seconds(moments[rows] - moments.min(), _stated_unit(table, clock))
        found.append(Recording(values[rows], names, times, moments.min() * unit, own, rows.min()))
    return found


def joined(sensors: Mapping[str, Recording]) -> Recording:
    """Several sensors' readings at the times of the fastest, while all of them ran."""
    fastest = max(sensors.values(), key=lambda each: len(each.values))
    clocks = [
        np.linspace(0, 1, len(each.values))
        if each.times is None or fastest.times is None
        else each.times + (each.start - fastest.start)
        for each in sensors.values()
    ]
    times = max(clocks, key=len)
    times = times[(times >= max(c[0] for c in clocks)) & (times <= min(c[-1] for c in clocks))]
    if len(times) < 2 or len({each.times is None for each in sensors.values()}) > 1:
        raise DataError(f"has sensors whose times do not overlap: {', '.join(sensors)}")
    names, columns = [], []
    for (sensor, each), clock in zip(sensors.items(), clocks, strict=True):
        names += [f"{sensor} {name}" for name in each.channels or range(each.values.shape[1])]
        columns += [interpolated(times, clock, column) for column in each.values.T]
    return Recording(np.stack(columns, 1), tuple(names), None if fastest.times is None else times)


def interpolated(times: np.ndarray, clock: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.interp(times, clock[~np.isnan(values)], values[~np.isnan(values)])


def clocks_in(table: TextTable, taken: Collection[int | None], is_log: bool) -> list[int]:
    """The columns of times. A name such as rise_time or T must be borne out by rising values."""

    def rises(column: int) -> bool:
        steps = np.diff(_moments(table, column))
        is_dated = column not in table.plain and dates.parse(table.cells(column).values[0], "dmy")
        return bool(is_dated or 10 * (steps < 0).sum() < (steps > 0).sum())

    def is_steady(column: int) -> bool:
        steps = np.diff(_moments(table, column))
        return (is_log or steps.min() > 0) and 0 < np.median(steps) <= 2 * np.quantile(steps, 0.1)

    free = [column for column in range(len(table.names)) if column not in taken]
    if not any(table.headers):
        return list(filter(is_steady, free[:-1] if is_log else free[:-1][:1]))[:1]
    clocks, short = list[int](), list[int]()
    for column in free:
        words = {*_words(table.headers[column])}
        has_figure = re.search(r"\d", table.headers[column])
        if words & _TIME_WORDS and (words <= {*_TIME_WORDS, *_UNIT_OF} or rises(column)):
            clocks.append(column)
        elif words and words <= {"t", "ts", *_UNIT_OF} and not has_figure and rises(column):
            (clocks if max(map(len, words)) > 2 else short).append(column)
    return clocks + short[:1] if short and _clock(table, clocks)[0] is None else clocks


def _words(header: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower())


def _is_reading(table: TextTable, column: int) -> bool:
    """Leaves out labels, notes, identifiers and row numbers."""
    header = table.headers[column]
    if name_key(header) in LABEL_NAMES:
        return False
    if (values := table.plain.get(column)) is None:
        return bool(table.cells(column).is_number.any())
    is_id = ID_HEADER.fullmatch(header) and (np.diff(values) >= 0).all()
    return not (is_id or np.isnan(values).all() or (column == 0 and (np.diff(values) == 1).all()))


def _moments(table: TextTable, column: int) -> np.ndarray:
    """Numbers, or the seconds of dates and times of day. NaN for anything else."""
    if column in table.plain:
        return table.plain[column]

    def moment(cell: str) -> float:
        if (number := numerals.parse(cell, "." if "." in cell else ",")) is not None:
            return number
        at = dates.parse(cell, "dmy") or dates.parse(cell, "mdy")
        return at.timestamp() if at else np.nan

    cells = table.cells(column)
    return np.array(list(map(moment, cells.values)))[cells.codes]


def _clock(table: TextTable, clocks: list[int]) -> tuple[int | None, np.ndarray]:
    """The first that tells the rows apart, as a date does not, and its values or row numbers."""
    for column in clocks:
        if not np.isfinite(moments := _moments(table, column)).all():
            raise _bad_time(table, int(np.isfinite(moments).argmin()), "is no number or time")
        if np.count_nonzero(np.diff(moments)) >= max(1, len(table) / _GAP_STEPS - 1):
            return column, moments
    return None, np.arange(len(table))


def _bad_time(table: TextTable, row: int, fault: str) -> DataError:
    return DataError(
        f"{table.name}, line {table.lines[row]}, has a time that {fault}. Correct it, or remove "
        "the column."
    )


def _in_order(table: TextTable, rows: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Sorts packets that came late, but does not weave a clock that starts again into itself."""
    is_back = np.diff(moments[rows]) < 0
    rows = rows[::-1] if is_back.sum() > np.count_nonzero(np.diff(moments[rows])) / 2 else rows
    ordered = rows[np.argsort(moments[rows], kind="stable")]
    if (np.abs(np.diff(ordered)) > 1).sum() > 4 * is_back.sum() + len(rows) / 10:
        raise _bad_time(table, rows.min() + is_back.argmax() + 1, "goes over earlier ones again")
    return ordered


def _stated_unit(table: TextTable, column: int) -> float | None:
    if column not in table.plain and not numerals.is_number(table.cells(column).values[0]):
        return 1.0
    return next((_UNIT_OF[w] for w in _words(table.headers[column]) if w in _UNIT_OF), None)


def _seconds(moments: np.ndarray, stated: float | None) -> tuple[np.ndarray, float]:
    """With their unit, and with readings that were stamped in bursts spread out evenly."""

    def unit_for(step: float) -> float:
        """The largest by which readings come at least once a second."""
        return stated or next((unit for unit in _UNITS if step * unit <= 1), min(_UNITS))

    steps = np.diff(moments)
    firsts = np.flatnonzero(np.r_[True, steps > 4 * np.quantile(steps, 0.4)])
    sizes, periods = np.diff(firsts, append=len(moments)), np.diff(moments[firsts])
    if len(periods) > 2:
        own, period = periods / sizes[:-1], np.median(periods)
        unit = unit_for(step := np.median(own))
        if step > 2 * np.quantile(steps, 0.4) and period * unit <= _LONGEST_BURST_S:
            is_paused = periods > 3 * period
            own = np.append(np.where(is_paused, np.fmin(own, step), own), step)
            within = np.arange(len(moments)) - firsts.repeat(sizes)
            return (moments[firsts].repeat(sizes) + within * own.repeat(sizes)) * unit, unit
    unit = unit_for(np.median(steps[steps > 0]))
    return moments * unit, unit
