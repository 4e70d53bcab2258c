"""Finds the time and the channels in a table of readings."""

import dataclasses
import datetime
import re

import numpy as np

from tfboundary.data.spec import InputSpec
from tfboundary.data.tables import numerals
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.tables.label_column import LABEL_NAMES
from tfboundary.data.tables.number_formats import read_numbers
from tfboundary.data.tables.text import name_key
from tfboundary.errors import DataError

_UNITS = {
    1.0: ("s", "sec", "secs", "second", "seconds"),
    1e-3: ("ms", "millis", "milliseconds"),
    1e-6: ("us", "µs", "micros", "microseconds"),
    1e-9: ("ns", "nanos", "nanoseconds"),
}
_UNIT_OF = {word: unit for unit, words in _UNITS.items() for word in words}
_TIME_WORDS = {"time", "timestamp", "datetime", "date", "epoch", "elapsed"}
_SHORT_TIME_NAMES = {"t", "ts", *_UNIT_OF}
_GAP_STEPS = 25


@dataclasses.dataclass(frozen=True)
class Recording:
    """[time, channels] values with NaN where one is missing, and seconds from the first, if any."""

    values: np.ndarray
    channels: tuple[str, ...]
    times: np.ndarray | None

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


def recording_in(table: TextTable, spec: InputSpec | None) -> Recording:
    """Takes the model's channels by name if both have names, and else all columns of readings."""
    if len(table) < 2:
        raise DataError(f"{table.name} has only one row, which is no recording.")
    columns = range(len(table.names))
    clocks = [c for c in columns if _is_time(table, c)]
    if spec and spec.channels and any(table.headers):
        places = table.find_all(spec.channels)
    else:
        places = [c for c in columns if c not in clocks and _is_reading(table, c)]
    if not places or (spec and len(places) != spec.shape[1]):
        wanted = f"the model takes {spec.shape[1]}" if spec else "a recording needs one or more"
        raise DataError(f"{table.name} has {len(places)} columns of readings, and {wanted}.")
    values = np.stack([read_numbers(table, c)[0] for c in places], axis=1)
    if (is_blank := np.isnan(values).all(axis=0)).any():
        raise DataError(
            f"{table.name} has no readings in {table.names[places[is_blank.argmax()]]}."
        )
    names = tuple(table.headers[c] for c in places)
    times = next((t for c in clocks if (t := _seconds(table, c)) is not None), None)
    return Recording(values, names if all(names) else (), times)


def _words(header: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower())


def _is_time(table: TextTable, column: int) -> bool:
    if words := _words(table.headers[column]):
        is_short = set(words) <= _SHORT_TIME_NAMES and not re.search(r"\d", table.headers[column])
        return is_short or not _TIME_WORDS.isdisjoint(words)
    if column or any(table.headers) or len(table.names) == 1:
        return False
    # Without a header, a first column that rises steadily.
    steps = np.diff(_moments(table, 0))
    return bool(steps.min() > 0 and np.median(steps) <= 2 * np.quantile(steps, 0.1))


def _is_reading(table: TextTable, column: int) -> bool:
    """Leaves out labels, notes and row numbers."""
    if name_key(table.headers[column]) in LABEL_NAMES:
        return False
    if (values := table.plain.get(column)) is None:
        return bool(table.cells(column).is_number.any())
    return not (np.isnan(values).all() or (column == 0 and (np.diff(values) == 1).all()))


def _moments(table: TextTable, column: int) -> np.ndarray:
    if column in table.plain:
        return table.plain[column]
    cells = table.cells(column)
    return np.array([_moment(value) for value in cells.values])[cells.codes]


def _moment(cell: str) -> float:
    """A number, or the seconds of an ISO date or time of day. NaN for anything else."""
    if (number := numerals.parse(cell, "." if "." in cell else ",")) is not None:
        return number
    try:
        moment = datetime.datetime.fromisoformat(cell if "-" in cell else f"2000-01-01 {cell}")
    except ValueError:
        return np.nan
    return moment.replace(tzinfo=moment.tzinfo or datetime.UTC).timestamp()


def _seconds(table: TextTable, column: int) -> np.ndarray | None:
    """None for a column such as a date, which hardly changes."""
    cells, moments = table.cells(column), _moments(table, column)
    is_sound = np.isfinite(moments) & (np.diff(moments, prepend=moments[0]) >= 0)
    if not is_sound.all():
        raise DataError(
            f"{table.name}, line {table.lines[is_sound.argmin()]}, has a time that is not a number "
            "or an ISO time at or after the one above. Correct it, or remove the column."
        )
    if len(np.unique(moments)) < max(2, len(table) / _GAP_STEPS):
        return None
    is_numeric = numerals.is_number(cells.values[0])
    return (moments - moments[0]) * (_unit(table.headers[column], moments) if is_numeric else 1)


def _unit(header: str, moments: np.ndarray) -> float:
    """As the header says, or else the largest by which readings come at least once a second."""
    if named := [_UNIT_OF[word] for word in _words(header) if word in _UNIT_OF]:
        return named[0]
    steps = np.diff(moments)
    step = np.median(steps[steps > 0])
    return next((unit for unit in _UNITS if step * unit <= 1), min(_UNITS))
