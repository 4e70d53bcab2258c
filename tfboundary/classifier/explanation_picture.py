"""Draws inputs and explanations."""

import io
import textwrap
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageOps

from tfboundary.classifier import explanation_text as words
from tfboundary.classifier.answer import Answer, Neighbor
from tfboundary.classifier.sheet import CARD, MUTED, RULE, SCALE, Sheet, text_width
from tfboundary.data.drawing import INK, WASH
from tfboundary.data.kinds import kind_of
from tfboundary.data.spec import InputSpec
from tfboundary.store.store import StoredExample

_ANSWER, _RIVAL, _ALARM, _OTHER = "#1d63c9", "#b95e0a", "#c0322b", "#9aa4b2"
_MARGIN, _GAP, _DIVIDE, _LINE, _NAMES = 24, 16, 20, 20, 132
_LABEL_SIZE, _BROKEN_LABEL_SIZE, _LABEL_LINE = 13, 11, 14
_MAX_PATH = 7
_QUOTES_WIDTH, _QUOTE_COLUMN, _QUOTE_LINES = 760, 250, 2


class Painter:
    """Pictures inputs on one scale of brightness or height, which the stored examples set."""

    def __init__(self, spec: InputSpec, stored: Iterable[StoredExample]) -> None:
        self.spec, self._kind = spec, kind_of(spec)
        self._bounds = [
            b for e in stored if e.input is not None for b in self._kind.bounds(e.input)
        ]

    def stored(self, example: StoredExample, side: int) -> Image.Image | None:
        """A stored example's picture, or None if nothing of it was kept."""
        values = self.values_of(example)
        return None if values is None else self.input(values, side)

    def values_of(self, example: StoredExample) -> np.ndarray | None:
        if example.input is None and example.thumbnail is not None:
            return self._kind.from_thumbnail(example.thumbnail)
        return example.input

    def input(self, values: np.ndarray, side: int, heat: np.ndarray | None = None) -> Image.Image:
        """A picture that fits a square. Any `heat`, from 0 to 1, is laid over it in colour."""
        image = self._kind.draw(values, np.array([*self._bounds, *self._kind.bounds(values)]), side)
        if heat is None:
            return image
        levels = Image.fromarray(np.rint(255 * heat).astype(np.uint8)).resize(image.size)
        colors = ImageOps.colorize(levels, _ALARM, "#ffe14d", "#f0401c")
        cover = levels.point(lambda level: round(0.8 * level))
        return Image.composite(colors, image.convert("L").convert("RGB"), cover)


def draw_png(explanations: Sequence[Answer], limit: int) -> bytes:
    """The first `limit` explanations, one below another."""
    shown = [(each, words.outline(each)) for each in explanations[:limit]]
    width = max(_column(o, max(len(o.neighbors), 3)) + _map_room(e) for e, o in shown)
    width += CARD + _MARGIN
    is_text = isinstance(explanations[0].input, str)
    draw, width = (_quotes, _QUOTES_WIDTH) if is_text else (_panel, width)
    panels = [draw(explanation, outline, width) for explanation, outline in shown]
    if len(explanations) > limit:
        footer = Sheet(width, 44)
        footer.text(_MARGIN, 27, words.left_out(limit, len(explanations)), room=width - 2 * _MARGIN)
        panels.append(footer.image)
    page, top = Image.new("RGB", (width * SCALE, sum(p.height + 2 for p in panels) - 2), RULE), 0
    for panel in panels:
        page.paste(panel, (0, top))
        top += panel.height + 2
    content = io.BytesIO()
    page.save(content, "PNG", dpi=(96 * SCALE, 96 * SCALE))
    return content.getvalue()


def _column(outline: words.Outline, place: int) -> int:
    """The left edge of the query, at place 0, or of a neighbour."""
    return _MARGIN + _NAMES * bool(outline.table) + place * (CARD + _GAP) + _DIVIDE * (place > 0)


def _map_room(explanation: Answer) -> int:
    return (CARD + _GAP) * bool(explanation.where)


def _panel(explanation: Answer, outline: words.Outline, width: int) -> Image.Image:
    sheet = Sheet(width, 800)
    painter = Painter(explanation.spec, [n.example for n in outline.neighbors])
    _verdict(sheet, explanation)
    top = 86
    captions = top - 2 if outline.table else top + CARD
    query_left = _column(outline, 0)
    sheet.text(query_left, top - 9, "QUERY", INK, 10, bold=True)
    if not outline.table:
        sheet.picture(query_left, top, CARD, painter.input(explanation.input, CARD * SCALE))
    if room := _map_room(explanation):
        heated = painter.input(explanation.input, CARD * SCALE, explanation._heat)
        sheet.text(query_left + room, top - 9, explanation._where_title.upper(), INK, 10, bold=True)
        sheet.picture(query_left + room, top, CARD, heated)
    if explanation.source is not None:
        sheet.text(query_left, captions + 20, words.printable(explanation.source), size=11)
    labels = [_label_lines(words.label_text(n.label, explanation.spec)) for n in outline.neighbors]
    details = captions + _LABEL_LINE * (max(map(len, labels)) - 1)
    size = _LABEL_SIZE if details == captions else _BROKEN_LABEL_SIZE
    for place, (neighbor, role) in enumerate(zip(outline.neighbors, outline.roles, strict=True)):
        left = _column(outline, place + 1) + room
        color = _color(explanation, neighbor, role)
        sheet.text(left, top - 9, role.upper(), color, 10, bold=True)
        if not outline.table:
            picture = painter.stored(neighbor.example, CARD * SCALE)
            sheet.picture(left, top, CARD, picture)
            if picture is None:
                sheet.text(left + CARD / 2, top + CARD / 2, "not kept", anchor="mm")
        ink = INK if color == _OTHER else color
        for number, line in enumerate(labels[place]):
            sheet.text(left, captions + 20 + number * _LABEL_LINE, line, ink, size, bold=True)
        _details(sheet, left, details, neighbor, color)
    bottom = details + 86
    if outline.table:
        bottom = _table(sheet, bottom + 14, outline, outline.table)
    sheet.box(query_left + room + CARD + (_GAP + _DIVIDE) / 2, top - 18, 1, bottom - top + 18, RULE)
    if explanation._path_examples:
        bottom = _path(sheet, bottom + 18, explanation._path_examples, painter, not outline.table)
    if outline.notes:
        bottom += 26
        sheet.text(_MARGIN, bottom, " ".join(outline.notes), size=11, room=width - 2 * _MARGIN)
    return sheet.image.crop((0, 0, sheet.image.width, (bottom + _MARGIN) * SCALE))


def _quotes(explanation: Answer, outline: words.Outline, width: int) -> Image.Image:
    """A text's panel, in which each neighbour has a row."""
    sheet = Sheet(width, 800)
    _verdict(sheet, explanation)
    top = _paragraph(sheet, _MARGIN, 72, str(explanation.input), 15) + 14
    for neighbor, role in zip(outline.neighbors, outline.roles, strict=True):
        color, room = _color(explanation, neighbor, role), _QUOTE_COLUMN - _MARGIN - _GAP
        label = words.label_text(neighbor.label, explanation.spec)
        distance, weight = words.number(neighbor.distance), words.percent(neighbor.weight)
        sheet.box(_MARGIN, top, width - 2 * _MARGIN, 1, RULE)
        sheet.text(
            _MARGIN, top + 22, label, INK if color == _OTHER else color, bold=True, room=room
        )
        figures = f"#{neighbor.id}, distance {distance}, weight {weight}"
        sheet.text(_MARGIN, top + 39, figures, size=11, room=room)
        sheet.box(_MARGIN, top + 46, room, 4, RULE)
        sheet.box(_MARGIN, top + 46, room * neighbor.weight, 4, color)
        if neighbor.example.input is None:
            sheet.text(_QUOTE_COLUMN, top + 22, "not kept")
        else:
            _paragraph(sheet, _QUOTE_COLUMN, top + 22, str(neighbor.example.input), 13)
        top += 60
    return sheet.image.crop((0, 0, sheet.image.width, (top + _GAP) * SCALE))


def _paragraph(sheet: Sheet, left: int, baseline: int, text: str, size: int) -> int:
    """Quotes the start of a text in a few lines, and returns the last one's baseline."""
    room, quote = sheet.width - _MARGIN - left, words.quoted(text, 300)
    letters = max(1, int(len(quote) * room / text_width(quote, size)))
    for line in textwrap.wrap(quote, letters, max_lines=_QUOTE_LINES, placeholder=" ..."):
        sheet.text(left, baseline, line, INK, size, room=room)
        baseline += _LINE
    return baseline - _LINE


def _color(explanation: Answer, neighbor: Neighbor, role: str) -> str:
    if neighbor.label == explanation.label:
        return _ANSWER
    return _RIVAL if role == "runner-up" else _OTHER


def _verdict(sheet: Sheet, explanation: Answer) -> None:
    label = words.label_text(explanation.label, explanation.spec)
    confidence = words.percent(explanation.confidence)
    title, color, detail = label, INK, f"{confidence} confidence" if explanation.runner_up else ""
    left: float = _MARGIN
    if explanation.unknown:
        title, color = "Unknown", _ALARM
        detail = f"Too far from the stored examples. Best guess: {label} ({confidence})"
        if explanation.runner_up is None:
            detail = f"Too far from the stored examples of {label}"
    else:
        left += sheet.text(left, 42, "Answer", size=14) + 10
    left += sheet.text(left, 42, title, color, 21, bold=True, room=sheet.width - 270) + 12
    sheet.text(left, 42, detail, size=14, room=sheet.width - left - _MARGIN)


def _label_lines(label: str) -> list[str]:
    """Long names often differ only in the middle, so they are broken rather than cut."""
    if text_width(label, _LABEL_SIZE) <= CARD:
        return [label]
    middle = len(label) // 2
    breaks = [n + 1 for n, character in enumerate(label[:-1]) if character in " -_/"]
    place = min(breaks, key=lambda n: abs(n - middle), default=middle)
    if text_width(max(label[:place], label[place:], key=len), _BROKEN_LABEL_SIZE) > CARD:
        place = middle
    return [label[:place], label[place:]]


def _details(sheet: Sheet, left: int, top: int, neighbor: Neighbor, color: str) -> None:
    taken = sheet.text(left, top + 36, f"#{neighbor.id}", size=11) + 6
    if (source := words.origin(neighbor.example)) and taken < CARD - 30:
        name = words.printable(source.rsplit("/", 1)[-1])
        sheet.text(left + taken, top + 36, name, size=11, room=CARD - taken)
    figures = {
        "distance": words.number(neighbor.distance),
        "weight": words.percent(neighbor.weight),
    }
    for baseline, (name, figure) in zip((top + 58, top + 75), figures.items(), strict=True):
        sheet.text(left, baseline, name)
        sheet.text(left + CARD, baseline, figure, INK, anchor="rs")
    sheet.box(left, top + 82, CARD, 4, RULE)
    sheet.box(left, top + 82, CARD * neighbor.weight, 4, color)


def _table(sheet: Sheet, top: int, outline: words.Outline, table: words.SideBySide) -> int:
    for line, name in enumerate(table.names):
        y = top + line * _LINE
        if line % 2 == 0:
            sheet.box(_MARGIN - 8, y, sheet.width - 2 * _MARGIN + 16, _LINE, WASH)
        sheet.text(_MARGIN, y + 14, name, room=_NAMES - 10)
        for place, row in enumerate(table.cells):
            color = MUTED if row[line] == words.MISSING else INK
            agrees = row[line] == table.cells[0][line]
            sheet.text(_column(outline, place), y + 14, row[line], color, bold=agrees)
    return top + len(table.names) * _LINE


def _path(
    sheet: Sheet, top: int, steps: Sequence[StoredExample], painter: Painter, pictured: bool
) -> int:
    room = min(_MAX_PATH, (sheet.width - 2 * _MARGIN) // (CARD + _GAP))
    title = "PATH FROM THE ROOT"
    if len(steps) > room:
        title += f": THE LAST {room} OF {len(steps)} STEPS"
    sheet.text(_MARGIN, top + 12, title, INK, 10, bold=True, room=400)
    left: float = _MARGIN
    for place, step in enumerate(steps[-room:]):
        if place:
            left += sheet.text(left + 8, top + 43, ">", _OTHER, 14) + 16
        if pictured and (picture := painter.stored(step, 34 * SCALE)):
            sheet.picture(round(left), top + 21, 34, picture)
            left += 40
        left += max(
            sheet.text(
                left, top + 35, words.label_text(step.label, painter.spec), INK, bold=True, room=62
            ),
            sheet.text(left, top + 50, f"#{step.id}", size=11, room=62),
        )
    return top + 55
