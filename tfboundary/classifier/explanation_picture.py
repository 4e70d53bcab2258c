"""Draws inputs and explanations with Pillow alone, which is all that a device has."""

import functools
import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfboundary.classifier import explanation_text as words
from tfboundary.data.spec import InputSpec
from tfboundary.store.store import StoredExample

if TYPE_CHECKING:
    from tfboundary.classifier.explanation import Explanation, Neighbor

_INK, _MUTED, _RULE, _WASH = "#1b2430", "#626d7c", "#dfe3e9", "#f3f5f8"
_ANSWER, _RIVAL, _ALARM, _OTHER = "#1d63c9", "#b95e0a", "#c0322b", "#9aa4b2"
# Lengths are in points. Two pixels a point keep text sharp on dense screens.
_SCALE = 2
_MARGIN, _CARD, _GAP, _DIVIDE, _LINE, _NAMES = 24, 112, 16, 20, 20, 132
_LABEL_SIZE, _BROKEN_LABEL_SIZE, _LABEL_LINE = 13, 11, 14
_MAX_PATH = 7

_FONT_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "~/.fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    "~/Library/Fonts",
    "$WINDIR/Fonts",
    "/system/fonts",
)
_REGULAR = ("notosans-regular", "segoeui", "liberationsans-regular", "arial", "dejavusans")
_BOLD = ("notosans-bold", "segoeuib", "liberationsans-bold", "arial bold", "dejavusans-bold")


class Painter:
    """Pictures inputs on one scale of brightness or height, which the stored examples set."""

    def __init__(self, spec: InputSpec, stored: Iterable[StoredExample]) -> None:
        self._is_image = spec.kind == "image"
        self._bounds = [b for e in stored if e.input is not None for b in _bounds(e.input)]

    def stored(self, example: StoredExample, side: int) -> Image.Image | None:
        """A stored example's picture, or None if nothing of it was kept."""
        if example.input is not None:
            return self.input(example.input, side)
        if example.thumbnail is not None:
            return _pixels(_levels(example.thumbnail, []), side)
        return None

    def input(self, values: np.ndarray, side: int) -> Image.Image:
        """A picture that fits a square. Values that are not pixels are drawn as a curve."""
        levels = _levels(values, self._bounds)
        return _pixels(levels, side) if self._is_image else _curve(levels.ravel(), side)


def _bounds(values: np.ndarray) -> list[float]:
    finite = values[np.isfinite(values)]
    if not finite.size:
        return []
    # Bytes span 0..255, unless they are so dim that they must be on a scale such as 0..16.
    if values.dtype == np.uint8:
        return [0, 255 if values.shape[2:] == (3,) or finite.max() > 63 else float(finite.max())]
    return [float(finite.min()), float(finite.max())]


def _levels(values: np.ndarray, bounds: list[float]) -> np.ndarray:
    bounds = [*bounds, *_bounds(values)] or [0]
    low, high = min(bounds), max(bounds)
    if low == high:
        low, high = min(low, 0), max(high, 1)
    return np.nan_to_num((values.astype(np.float64) - low) / (high - low)).clip(0, 1)


def _pixels(levels: np.ndarray, side: int) -> Image.Image:
    pixels = np.rint(levels * 255).astype(np.uint8)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    zoom = side / max(image.size)
    width, height = (max(round(length * zoom), side // 6) for length in image.size)
    is_coarse = zoom >= 2 and max(image.size) <= 40
    method = Image.Resampling.NEAREST if is_coarse else Image.Resampling.LANCZOS
    return image.resize((width, height), method)


def _curve(levels: np.ndarray, side: int) -> Image.Image:
    size = 2 * side  # Pillow's lines are jagged until they are scaled down.
    if len(levels) > size:
        starts = np.linspace(0, len(levels), size // 2, endpoint=False).astype(int)
        extremes = [np.minimum.reduceat(levels, starts), np.maximum.reduceat(levels, starts)]
        levels = np.stack(extremes, axis=1).ravel()
    levels = np.resize(levels, max(len(levels), 2))
    points = np.stack([np.linspace(0.06, 0.94, len(levels)), 0.88 - 0.76 * levels], axis=1) * size
    image = Image.new("RGB", (size, size), _WASH)
    ImageDraw.Draw(image).line(points.ravel().tolist(), _INK, max(2, size // 80), "curve")
    return image.reduce(2)


@functools.cache
def _font_files(bold: bool) -> tuple[str | None, ...]:
    """The system's fonts, likeliest first. None stands for Pillow's own."""
    files = {
        Path(name).stem.lower(): os.path.join(parent, name)
        for folder in _FONT_FOLDERS
        for parent, _, names in os.walk(os.path.expandvars(os.path.expanduser(folder)))
        for name in names
        # A "last resort" font has a box for every character.
        if name.lower().endswith((".ttf", ".otf", ".ttc")) and "lastresort" not in name.lower()
    }
    favorites = [files.pop(name) for name in _BOLD * bold + _REGULAR if name in files]
    rest = sorted(files, key=lambda name: ("sans" not in name, ("bold" in name) != bold, name))
    return (*favorites, None, *(files[name] for name in rest))


@functools.lru_cache(maxsize=64)
def _font(
    file: str | None, size: int, layout: ImageFont.Layout | None = None
) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    if file is None:
        return ImageFont.load_default(size)
    return ImageFont.truetype(file, size, layout_engine=layout)


@functools.lru_cache(maxsize=1 << 16)
def _has_glyph(file: str | None, character: str) -> bool:
    try:
        # Without shaping, which would hang a lone accent on a dotted circle.
        font = _font(file, 20, ImageFont.Layout.BASIC)
        # No font has U+10FFFF, so it shows how this one draws what it lacks.
        drawn, lacking = (bytes(font.getmask(c)) for c in (character, "\U0010ffff"))
    except (OSError, UnicodeError):
        return False
    return character == " " or (drawn != lacking and any(drawn) == character.isprintable())


def _drawable(text: str, bold: bool) -> tuple[str | None, str]:
    """The font that has most of the text, and the text with what that font lacks spelled out."""
    best, fewest = None, None
    for file in _font_files(bold):
        lacking = {c for c in set(text) if not _has_glyph(file, c)}
        if fewest is None or len(lacking) < len(fewest):
            best, fewest = file, lacking
        if not lacking:
            break
    if fewest and not all(_has_glyph(best, c) for c in "\\u0a"):
        return None, "".join(c if c.isascii() else words.escaped(c) for c in text)
    return best, "".join(words.escaped(c) if c in (fewest or ()) else c for c in text)


class _Sheet:
    """A white page measured in points."""

    def __init__(self, width: int, height: int) -> None:
        self.image, self.width = Image.new("RGB", (width * _SCALE, height * _SCALE), "white"), width
        self._pen = ImageDraw.Draw(self.image)

    def text(
        self,
        x: float,
        baseline: float,
        text: str,
        color: str = _MUTED,
        size: int = 12,
        *,
        bold: bool = False,
        room: float = _CARD,
        anchor: str = "ls",
    ) -> float:
        """Writes one line, cut to fit `room`, and returns its width."""
        file, text = _drawable(text, bold)
        font, fitted, limit = _font(file, size * _SCALE), text, len(text)
        while font.getlength(fitted) > room * _SCALE and limit > 3:
            limit -= 1
            fitted = words.shortened(text, limit)
            fitted = fitted if _has_glyph(file, "…") else fitted.replace("…", "...")
        self._pen.text((x * _SCALE, baseline * _SCALE), fitted, color, font, anchor)
        return font.getlength(fitted) / _SCALE

    def box(self, x: float, y: float, width: float, height: float, color: str) -> None:
        left, top = round(x * _SCALE), round(y * _SCALE)
        self.image.paste(
            color, (left, top, left + round(width * _SCALE), top + int(height * _SCALE))
        )

    def picture(self, x: int, y: int, side: int, picture: Image.Image | None) -> None:
        """Centres a picture in a square with rounded corners."""
        pixels = side * _SCALE
        tile = Image.new("RGB", (pixels, pixels), _WASH)
        if picture is not None:
            tile.paste(picture, ((pixels - picture.width) // 2, (pixels - picture.height) // 2))
        # Without an edge, white pixels would run into the page.
        ImageDraw.Draw(tile).rectangle((0, 0, pixels - 1, pixels - 1), outline=_RULE)
        mask = Image.new("L", (pixels * 4, pixels * 4))
        ImageDraw.Draw(mask).rounded_rectangle((0, 0, *mask.size), 5 * _SCALE * 4, 255)
        self.image.paste(tile, (x * _SCALE, y * _SCALE), mask.reduce(4))


def draw_png(explanations: Sequence["Explanation"], limit: int) -> bytes:
    """The first `limit` explanations, one below another."""
    shown = [(each, words.outline(each)) for each in explanations[:limit]]
    width = max(_column(o, max(len(o.neighbors), 3)) + _CARD + _MARGIN for _, o in shown)
    panels = [_panel(explanation, outline, width) for explanation, outline in shown]
    if len(explanations) > limit:
        footer = _Sheet(width, 44)
        footer.text(_MARGIN, 27, words.left_out(limit, len(explanations)), room=width - 2 * _MARGIN)
        panels.append(footer.image)
    page, top = Image.new("RGB", (width * _SCALE, sum(p.height + 2 for p in panels) - 2), _RULE), 0
    for panel in panels:
        page.paste(panel, (0, top))
        top += panel.height + 2
    content = io.BytesIO()
    page.save(content, "PNG", dpi=(96 * _SCALE, 96 * _SCALE))
    return content.getvalue()


def _column(outline: words.Outline, place: int) -> int:
    """The left edge of the query, at place 0, or of a neighbour."""
    return _MARGIN + _NAMES * bool(outline.table) + place * (_CARD + _GAP) + _DIVIDE * (place > 0)


def _panel(explanation: "Explanation", outline: words.Outline, width: int) -> Image.Image:
    sheet = _Sheet(width, 800)
    painter = Painter(explanation.spec, [n.example for n in outline.neighbors])
    _verdict(sheet, explanation)
    top = 86
    captions = top - 2 if outline.table else top + _CARD
    query_left = _column(outline, 0)
    sheet.text(query_left, top - 9, "QUERY", _INK, 10, bold=True)
    if not outline.table:
        sheet.picture(query_left, top, _CARD, painter.input(explanation.input, _CARD * _SCALE))
    if explanation.source is not None:
        sheet.text(query_left, captions + 20, words.printable(explanation.source), size=11)
    labels = [_label_lines(words.printable(neighbor.label)) for neighbor in outline.neighbors]
    details = captions + _LABEL_LINE * (max(map(len, labels)) - 1)
    size = _LABEL_SIZE if details == captions else _BROKEN_LABEL_SIZE
    for place, (neighbor, role) in enumerate(zip(outline.neighbors, outline.roles, strict=True)):
        left = _column(outline, place + 1)
        color = _RIVAL if role == "runner-up" else _OTHER
        color = _ANSWER if neighbor.label == explanation.label else color
        sheet.text(left, top - 9, role.upper(), color, 10, bold=True)
        if not outline.table:
            picture = painter.stored(neighbor.example, _CARD * _SCALE)
            sheet.picture(left, top, _CARD, picture)
            if picture is None:
                sheet.text(left + _CARD / 2, top + _CARD / 2, "not kept", anchor="mm")
        ink = _INK if color == _OTHER else color
        for number, line in enumerate(labels[place]):
            sheet.text(left, captions + 20 + number * _LABEL_LINE, line, ink, size, bold=True)
        _details(sheet, left, details, neighbor, color)
    bottom = details + 86
    if outline.table:
        bottom = _table(sheet, bottom + 14, outline, outline.table)
    sheet.box(query_left + _CARD + (_GAP + _DIVIDE) / 2, top - 18, 1, bottom - top + 18, _RULE)
    if explanation._path_examples:
        bottom = _path(sheet, bottom + 18, explanation._path_examples, painter, not outline.table)
    if outline.notes:
        bottom += 26
        sheet.text(_MARGIN, bottom, " ".join(outline.notes), size=11, room=width - 2 * _MARGIN)
    return sheet.image.crop((0, 0, sheet.image.width, (bottom + _MARGIN) * _SCALE))


def _verdict(sheet: _Sheet, explanation: "Explanation") -> None:
    label, confidence = words.printable(explanation.label), words.percent(explanation.confidence)
    title, color, detail = label, _INK, f"{confidence} confidence"
    left: float = _MARGIN
    if explanation.unknown:
        title, color = "Unknown", _ALARM
        detail = f"Too far from the stored examples. Best guess: {label} ({confidence})"
    else:
        left += sheet.text(left, 42, "Answer", size=14) + 10
    left += sheet.text(left, 42, title, color, 21, bold=True, room=sheet.width - 270) + 12
    sheet.text(left, 42, detail, size=14, room=sheet.width - left - _MARGIN)


def _label_lines(label: str) -> list[str]:
    """Long names often differ only in the middle, so they are broken rather than cut."""
    if _fits_a_card(label, _LABEL_SIZE):
        return [label]
    middle = len(label) // 2
    breaks = [n + 1 for n, character in enumerate(label[:-1]) if character in " -_/"]
    place = min(breaks, key=lambda n: abs(n - middle), default=middle)
    if not _fits_a_card(max(label[:place], label[place:], key=len), _BROKEN_LABEL_SIZE):
        place = middle
    return [label[:place], label[place:]]


def _fits_a_card(text: str, size: int) -> bool:
    file, drawn = _drawable(text, bold=True)
    return _font(file, size * _SCALE).getlength(drawn) <= _CARD * _SCALE


def _details(sheet: _Sheet, left: int, top: int, neighbor: "Neighbor", color: str) -> None:
    taken = sheet.text(left, top + 36, f"#{neighbor.id}", size=11) + 6
    if (source := words.origin(neighbor.example)) and taken < _CARD - 30:
        name = words.printable(source.rsplit("/", 1)[-1])
        sheet.text(left + taken, top + 36, name, size=11, room=_CARD - taken)
    figures = {
        "distance": words.number(neighbor.distance),
        "weight": words.percent(neighbor.weight),
    }
    for baseline, (name, figure) in zip((top + 58, top + 75), figures.items(), strict=True):
        sheet.text(left, baseline, name)
        sheet.text(left + _CARD, baseline, figure, _INK, anchor="rs")
    sheet.box(left, top + 82, _CARD, 4, _RULE)
    sheet.box(left, top + 82, _CARD * neighbor.weight, 4, color)


def _table(sheet: _Sheet, top: int, outline: words.Outline, table: words.Comparison) -> int:
    for line, name in enumerate(table.names):
        y = top + line * _LINE
        if line % 2 == 0:
            sheet.box(_MARGIN - 8, y, sheet.width - 2 * _MARGIN + 16, _LINE, _WASH)
        sheet.text(_MARGIN, y + 14, name, room=_NAMES - 10)
        for place, row in enumerate(table.cells):
            color = _MUTED if row[line] == words.MISSING else _INK
            agrees = row[line] == table.cells[0][line]
            sheet.text(_column(outline, place), y + 14, row[line], color, bold=agrees)
    return top + len(table.names) * _LINE


def _path(
    sheet: _Sheet, top: int, steps: Sequence[StoredExample], painter: Painter, pictured: bool
) -> int:
    room = min(_MAX_PATH, (sheet.width - 2 * _MARGIN) // (_CARD + _GAP))
    title = "PATH FROM THE ROOT"
    if len(steps) > room:
        title += f": THE LAST {room} OF {len(steps)} STEPS"
    sheet.text(_MARGIN, top + 12, title, _INK, 10, bold=True, room=400)
    left: float = _MARGIN
    for place, step in enumerate(steps[-room:]):
        if place:
            left += sheet.text(left + 8, top + 43, ">", _OTHER, 14) + 16
        if pictured and (picture := painter.stored(step, 34 * _SCALE)):
            sheet.picture(round(left), top + 21, 34, picture)
            left += 40
        left += max(
            sheet.text(left, top + 35, words.printable(step.label), _INK, bold=True, room=62),
            sheet.text(left, top + 50, f"#{step.id}", size=11, room=62),
        )
    return top + 55
