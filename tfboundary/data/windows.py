"""The inputs that are cut from a recording, and how their sources say where they lie."""

import logging
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tfboundary.data.disk import collected
from tfboundary.data.examples import Examples
from tfboundary.data.reading import label_array
from tfboundary.data.spec import InputSpec

_LOG = logging.getLogger("tfboundary")
OVERRUN = 1.5
"""What is up to this many windows long is still one input."""
PAUSE = "&pause"
"""Ends the place of a window that lies between sounds."""
_IN_MEMORY_BYTES = 128 * 2**20
_PLACE = re.compile(rf"#(?:t=(\d+\.\d+),(\d+\.\d+)|row=(\d+)-(\d+))({PAUSE})?$")


class Window(NamedTuple):
    """One input. `place` follows its recording's name, and is empty if it is all of it."""

    values: np.ndarray
    place: str = ""


def place(first: int, end: int, rate: float | None, origin: float = 0.0) -> str:
    """Of the samples `[first:end]`, as a URI's fragment: in seconds, or in rows counted from 1."""
    if rate is None:
        return f"#row={first + 1}-{end}"
    return f"#t={origin + first / rate:.2f},{origin + end / rate:.2f}"


def span_of(source: str | None) -> dict[str, float]:
    """Where a window lies, in seconds or else in rows. Empty for any other source."""
    if not (found := _PLACE.search(source or "")):
        return {}
    if found[1]:
        return {"start": float(found[1]), "end": float(found[2])}
    return {"first_row": int(found[3]), "last_row": int(found[4])}


def without_pauses(examples: Examples) -> Examples:
    """A pause in a labelled recording is no example of its label."""
    if examples.sources is None:
        return examples
    is_pause = np.char.endswith(examples.sources.astype(str), PAUSE)
    return examples.take(np.flatnonzero(~is_pause)) if is_pause.any() else examples


def undersampled(examples: Examples) -> Examples:
    """Where most classes are short takes, thins any of long recordings to the largest of those."""
    if examples.groups is None or examples.labels is None:
        return examples
    classes = {str(y): np.flatnonzero(examples.labels == y) for y in np.unique(examples.labels)}
    is_short = {y: len(r) <= 2 * len(np.unique(examples.groups[r])) for y, r in classes.items()}
    if 2 * sum(is_short.values()) <= len(classes):
        return examples
    most, kept = max(len(classes[y]) for y in classes if is_short[y]), np.ones(len(examples), bool)
    for label, rows in ((y, r) for y, r in classes.items() if len(r) > 2 * most):
        _LOG.warning("Kept %d of the %d windows of %r, evenly spread.", most, len(rows), label)
        kept[np.delete(rows, np.linspace(0, len(rows) - 1, most).astype(int))] = False
    return examples if kept.all() else examples.take(kept)


def starts(first: int, end: int, length: int) -> list[int]:
    """Of windows that overlap by half. The last ends with the stretch, unless little is left."""
    even = range(first, max(first, end - length) + 1, max(1, length // 2))
    return [*even, end - length] if end - length - even[-1] > length / 8 else list(even)


def most_active(activity: np.ndarray, length: int) -> int:
    """The start of the `length` steps with the most activity, in the middle of any that tie."""
    totals = np.concatenate([[0], np.cumsum(activity, dtype=float)])
    sums = totals[length:] - totals[:-length]
    best = np.flatnonzero(sums >= 0.99 * sums.max())
    return int(best[len(best) // 2])


def examples_of(
    recordings: Iterable[tuple[str, str | int | None, Iterable[Window]]], spec: InputSpec
) -> Examples:
    """Gathers each (name, label, windows). A recording's windows are one group."""
    labels, sources, groups = [], [], []

    def rows() -> Iterator[np.ndarray]:
        for group, (name, label, windows) in enumerate(recordings):
            for window in windows:
                labels.append(label)
                sources.append(name + window.place)
                groups.append(group)
                yield window.values[None]

    inputs = collected(rows(), spec, _IN_MEMORY_BYTES)
    return Examples(inputs, label_array(labels), spec, np.array(sources), np.array(groups))
