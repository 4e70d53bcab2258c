"""Dates and times as people and programs write them, and the features that they give."""

import contextlib
import datetime
import functools
import re

import numpy as np

_CELL = re.compile(
    r"(?i)(?P<day>.{0,30}?)[T, ]*(?:(?P<hour>\d\d?)(?P<rest>:\d\d[:.,\d]*) ?(?P<half>[AP]M)? ?"
    r"(?P<zone>Z|[-+][\d:]+)?(?:UTC|GMT)?)?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d").match
_CLEAR_FORMS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%b %Y")
# With a short year, 1.2.10 is more likely a version and 24-01-02 may begin with the year.
_YEAR_LAST = re.compile(r"\d\d?/\d+/\d+|\d\d\.\d\d\.\d\d|\d\d?[-.]\d+[-.]\d{4}")
NO_DAY = datetime.date(1970, 1, 1)
"""That of a time of day alone."""


def parse(cell: str, order: str | None = None) -> datetime.datetime | None:
    """None for what is no date or time, and for 01/02/2024 without an `order`."""
    if _ISO(cell):  # The usual form, ten times as quickly.
        with contextlib.suppress(ValueError):
            at = datetime.datetime.fromisoformat(cell)
            return at if at.tzinfo else at.replace(tzinfo=datetime.UTC)
    if len(cell) > 64 or not cell or not (match := _CELL.fullmatch(cell)):
        return None
    if not (day := _day(match["day"], order) if match["day"] else NO_DAY):
        return None
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].upper() == "PM")
    try:
        time = datetime.time.fromisoformat(f"{hour:02}{match['rest'] or ''}{match['zone'] or 'Z'}")
    except ValueError:
        return None
    return datetime.datetime.combine(day, time)


@functools.lru_cache(2**14)
def _day(text: str, order: str | None) -> datetime.date | None:
    words = re.sub(r"[-/., ]+", " ", text)
    forms: tuple[str, ...] = _CLEAR_FORMS
    if _YEAR_LAST.fullmatch(text):
        starts = {"dmy": ["%d %m"], "mdy": ["%m %d"], None: ["%d %m", "%m %d"]}
        forms = tuple(f"{s} %{y}" for s in starts["dmy" if "." in text else order] for y in "Yy")
    elif re.fullmatch(r"\d{4}-\d\d", text):
        forms = ("%Y %m",)
    days = set()
    for form in forms:
        with contextlib.suppress(ValueError):
            days.add(datetime.datetime.strptime(words, form).date())
    return days.pop() if len(days) == 1 else None


def features(cells: list[str], order: str | None) -> np.ndarray:
    """[cells, 4] in the order of `spec.DATE_PARTS`, with NaN for a cell that is no date."""
    rows = np.full((len(cells), 4), np.nan)
    for row, cell in enumerate(cells):
        if at := parse(cell, order):
            hour = at.hour + at.minute / 60 + at.second / 3600
            rows[row] = at.timestamp() / 86_400, at.month, at.weekday(), hour
    return rows


def order_of(cells: list[str]) -> str | None:
    """Whether the day or the month comes first, if only one of the two fits all these dates."""
    days = {cell.partition(" ")[0] for cell in cells if not _ISO(cell)}
    days = set(filter(_YEAR_LAST.fullmatch, (day.rstrip(",") for day in days)))
    orders = [order for order in ("dmy", "mdy") if all(_day(day, order) for day in days)]
    return orders[0] if len(orders) == 1 else None
