"""A page to write on with Pillow alone, in whichever of the system's fonts has the letters."""

import functools
import os
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from tfboundary.classifier import explanation_text as words
from tfboundary.data.drawing import WASH

MUTED, RULE = "#626d7c", "#dfe3e9"
# Lengths are in points. Two pixels a point keep text sharp on dense screens.
SCALE, CARD = 2, 112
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


def text_width(text: str, size: int) -> float:
    """Of a line in bold."""
    file, drawn = _drawable(text, bold=True)
    return _font(file, size * SCALE).getlength(drawn) / SCALE


class Sheet:
    """A white page measured in points."""

    def __init__(self, width: int, height: int) -> None:
        self.image, self.width = Image.new("RGB", (width * SCALE, height * SCALE), "white"), width
        self._pen = ImageDraw.Draw(self.image)

    def text(
        self,
        x: float,
        baseline: float,
        text: str,
        color: str = MUTED,
        size: int = 12,
        *,
        bold: bool = False,
        room: float = CARD,
        anchor: str = "ls",
    ) -> float:
        """Writes one line, cut to fit `room`, and returns its width."""
        file, text = _drawable(text, bold)
        font, fitted, limit = _font(file, size * SCALE), text, len(text)
        while font.getlength(fitted) > room * SCALE and limit > 3:
            limit -= 1
            fitted = words.shortened(text, limit)
            fitted = fitted if _has_glyph(file, "…") else fitted.replace("…", "...")
        self._pen.text((x * SCALE, baseline * SCALE), fitted, color, font, anchor)
        return font.getlength(fitted) / SCALE

    def box(self, x: float, y: float, width: float, height: float, color: str) -> None:
        left, top = round(x * SCALE), round(y * SCALE)
        self.image.paste(color, (left, top, left + round(width * SCALE), top + int(height * SCALE)))

    def picture(self, x: int, y: int, side: int, picture: Image.Image | None) -> None:
        """Centres a picture in a square with rounded corners."""
        pixels = side * SCALE
        tile = Image.new("RGB", (pixels, pixels), WASH)
        if picture is not None:
            tile.paste(picture, ((pixels - picture.width) // 2, (pixels - picture.height) // 2))
        # Without an edge, white pixels would run into the page.
        ImageDraw.Draw(tile).rectangle((0, 0, pixels - 1, pixels - 1), outline=RULE)
        mask = Image.new("L", (pixels * 4, pixels * 4))
        ImageDraw.Draw(mask).rounded_rectangle((0, 0, *mask.size), 5 * SCALE * 4, 255)
        self.image.paste(tile, (x * SCALE, y * SCALE), mask.reduce(4))
