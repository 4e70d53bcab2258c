"""Explanations in words and figures: the text form, and the wording that pictures share."""

import math
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfboundary.classifier.answer import Answer, Neighbor
from tfboundary.data import class_names
from tfboundary.data.kinds import kind_of
from tfboundary.data.spec import Column, InputSpec
from tfboundary.store.store import StoredExample

MISSING = "(missing)"
_MAX_EXPLANATIONS = 10
_MAX_NEIGHBORS = 6
_MAX_COLUMNS = 12
# Persian, Indic scripts and emoji are spelled with these, though they are not "printable".
_JOINERS = "\u200c\u200d"


def escaped(character: str) -> str:
    return character.encode("unicode_escape").decode()


def printable(value: object, limit: int = 60) -> str:
    """A user's text with control characters spelled out, and its middle cut if it is long."""
    text = "".join(c if c.isprintable() or c in _JOINERS else escaped(c) for c in str(value))
    return shortened(text if text.strip() else f'"{text}"', limit)


def quoted(text: str, limit: int = 86) -> str:
    """The start of a text on one line, with control characters spelled out."""
    line = " ".join(text.split())
    line = line if len(line) <= limit else line[: limit - 1].rstrip() + "…"
    return printable(f'"{line}"', 10 * limit)


def label_text(label: object, spec: InputSpec, limit: int = 60) -> str:
    return printable(class_names.shown(label, spec), limit)


def shortened(text: str, limit: int) -> str:
    # Names tend to differ at their ends, as in "photos/cats/0017.jpg".
    if len(text) <= limit:
        return text
    head = (limit - 1) // 2
    return f"{text[:head]}…{text[len(text) - (limit - 1 - head) :]}"


def percent(share: float) -> str:
    """A share, never rounded to all or nothing."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace("100.0", "100")


def number(value: float) -> str:
    return f"{value:,.0f}" if 99.95 <= abs(value) < 1e9 or not value else f"{value:#.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def origin(example: StoredExample) -> str | None:
    """An example's source, unless that only repeats its id."""
    return None if example.source == f"row {example.id}" else example.source


def cell(column: Column, value: float) -> str:
    """A table's value as its owner wrote it."""
    if math.isnan(value):
        return MISSING
    if column.date_part == "days" and abs(value) < 1e7:
        return str(np.datetime64(math.floor(value), "D"))
    if column.vocabulary is None:
        return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e10 else f"{value:.6g}"
    if 0 <= value < len(column.vocabulary):
        return printable(column.vocabulary[int(value)], 28)
    return "(unseen)"


class SideBySide(NamedTuple):
    """Table rows side by side: `cells[i][j]` is row i's value in the column `names[j]`."""

    names: list[str]
    cells: list[list[str]]
    left_out: int


def compare_rows(
    spec: InputSpec,
    rows: Sequence[np.ndarray | None],
    near: int | None,
    rival: int | None,
    limit: int = _MAX_COLUMNS,
) -> SideBySide:
    """Sets the query, `rows[0]`, beside other rows. Those that were not kept are None.

    Of a wide table it keeps the columns in which the query is most unequally far from
    `rows[near]` and `rows[rival]`, or with only one of those, farthest from it.
    """
    columns = kind_of(spec).columns
    values = np.array([np.full(len(columns), np.nan) if r is None else r for r in rows], float)
    gaps = np.abs(values - values[0])
    gaps /= np.fmax(np.fmax.reduce(values) - np.fmin.reduce(values), 1e-30)
    is_text = np.array([column.vocabulary is not None for column in columns])
    gaps = np.where(is_text, gaps > 0, np.nan_to_num(gaps))
    gaps[np.isnan(values) != np.isnan(values[0])] = 1
    to_near, to_rival = (
        np.zeros(len(columns)) if at is None or rows[at] is None else gaps[at]
        for at in (near, rival)
    )
    kept = np.sort(np.argsort(-np.abs(to_rival - to_near), kind="stable")[:limit]).tolist()
    return SideBySide(
        [printable(str(columns[at]), 28) for at in kept],
        [["" if r is None else cell(columns[at], float(r[at])) for at in kept] for r in rows],
        len(columns) - len(kept),
    )


class Outline(NamedTuple):
    """What the text and the picture of one explanation both show."""

    neighbors: list[Neighbor]
    roles: list[str]
    table: SideBySide | None
    notes: list[str]


def outline(explanation: Answer) -> Outline:
    voters, rival = explanation._shown or explanation.neighbors, explanation.runner_up
    ally = next((n for n in voters if n.label == explanation.label), voters[0])
    essential = dict.fromkeys(n for n in (voters[0], ally, rival) if n is not None)
    others = [n for n in voters if n not in essential]
    room = _MAX_NEIGHBORS - len(essential)
    hidden = others[room:]
    shown = [n for n in voters if n not in hidden] + [n for n in essential if n not in voters]
    roles = ["runner-up" if n == rival else "nearest" if n == voters[0] else "" for n in shown]
    notes = []
    if hidden:
        weight = percent(sum(n.weight for n in hidden))
        notes.append(f"Not shown: {counted(len(hidden), 'more voter')}, with {weight} of the vote.")
    table = None
    if kind_of(explanation.spec).columns:
        rows = [explanation.input, *(n.example.input for n in shown)]
        against = None if rival is None or explanation.unknown else 1 + shown.index(rival)
        table = compare_rows(explanation.spec, rows, 1 + shown.index(ally), against)
        if any(row is None for row in rows):
            notes.append("Stored rows that were not kept are blank.")
        if table.left_out:
            notes.append(f"Not shown: {counted(table.left_out, 'less telling column')}.")
    return Outline(shown, roles, table, notes)


def describe(explanation: Answer) -> str:
    shown = outline(explanation)
    prefix = "" if explanation.source is None else f"{printable(explanation.source)}: "
    spec = explanation.spec
    verdict, guess = label_text(explanation.label, spec), " of"
    if explanation.runner_up:  # A lone class is always certain.
        verdict += f" (confidence {percent(explanation.confidence)})"
        guess = ". Best guess:"
    if explanation.unknown:
        verdict = f"UNKNOWN, too far from the stored examples{guess} {verdict}"
    has_sources = any(origin(n.example) for n in shown.neighbors)
    rows = [["id", "label", "distance", "weight", "source" if has_sources else "", ""]]
    for n, role in zip(shown.neighbors, shown.roles, strict=True):
        source = "" if not has_sources or n.source is None else printable(n.source, 40)
        label = label_text(n.label, spec, 40)
        rows.append([f"#{n.id}", label, number(n.distance), percent(n.weight), source, role])
    head, *aligned = _aligned(rows, right=(2, 3))
    lines = [*_quote(explanation.input, ""), head]
    for line, n in zip(aligned, shown.neighbors, strict=True):
        lines += [line, *_quote(n.example.input, "    ")]
    if explanation.path:
        lines.append("path: " + " > ".join(f"#{step}" for step in explanation.path))
    if shown.table:
        lines += ["", *_aligned(_side_by_side(shown, shown.table, spec))]
    return "\n".join([prefix + verdict, *(f"  {line}".rstrip() for line in lines + shown.notes)])


def _quote(raw_input: object, indent: str) -> list[str]:
    return [indent + quoted(raw_input)] if isinstance(raw_input, str) else []


def describe_all(explanations: Sequence[Answer]) -> str:
    parts = [describe(each) for each in explanations[:_MAX_EXPLANATIONS]]
    if len(explanations) > len(parts):
        parts.append(left_out(len(parts), len(explanations)))
    return "\n\n".join(parts) or "No explanations."


def left_out(shown: int, total: int) -> str:
    return f"These are the first {shown} of {total:,} explanations. Slice the list for the others."


def _side_by_side(shown: Outline, table: SideBySide, spec: InputSpec) -> list[list[str]]:
    # A terminal has room for the query and two neighbours.
    places = sorted(range(len(shown.roles)), key=lambda at: not shown.roles[at])[:2]
    columns = [["column", *table.names], ["query", *table.cells[0]]]
    for at in places:
        neighbor = shown.neighbors[at]
        title = f"#{neighbor.id} ({label_text(neighbor.label, spec, 20)})"
        columns.append([title, *table.cells[1 + at]])
    return [list(row) for row in zip(*columns, strict=True)]


def _aligned(rows: list[list[str]], right: tuple[int, ...] = ()) -> list[str]:
    widths = [max(map(_terminal_width, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, at: int) -> str:
        padding = " " * (widths[at] - _terminal_width(text))
        return padding + text if at in right else text + padding

    return ["  ".join(padded(t, at) for at, t in enumerate(row) if widths[at]) for row in rows]


def _terminal_width(text: str) -> int:
    marks = sum(unicodedata.category(c) in ("Mn", "Cf") for c in text)
    return len(text) - marks + sum(unicodedata.east_asian_width(c) in "WF" for c in text)
