"""Inputs and stored examples as the page shows them: small pictures, or rows of values."""

import base64
import dataclasses
import io
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image

from tfboundary.classifier.explanation_picture import Painter
from tfboundary.classifier.explanation_text import SideBySide, compare_rows, origin, quoted
from tfboundary.data.examples import Examples
from tfboundary.data.kinds import kind_of
from tfboundary.data.labels import Label
from tfboundary.store.store import Store, StoredExample

_CASE_SIDE, _CASE_BYTES, _CASE_COLUMNS = 168, 10_000, 6
_AUDIO_BYTES = 12_000_000
_QUOTED_CHARACTERS = 240


@dataclasses.dataclass(frozen=True)
class Shown:
    """An input's picture and, if it can be heard, its sound, as data URIs. A text is quoted."""

    picture: str | None
    audio: str | None
    quote: str | None = None


@dataclasses.dataclass(frozen=True)
class Card:
    """One input in a case. `tone` is the style of its label."""

    role: str
    label: Label
    source: str | None
    content: np.ndarray | StoredExample
    tone: str = ""
    distance: float | None = None
    heat: np.ndarray | None = None


@dataclasses.dataclass(frozen=True)
class Case:
    """An input beside those that bear on it, with a picture each or a table of their values."""

    cards: Sequence[Card]
    pictures: list[Shown | None]
    table: SideBySide | None
    note: str
    flag: str | None


class Illustrator:
    """Makes a store's pictures, as data URIs of a bounded size."""

    def __init__(self, store: Store) -> None:
        self._kind, self._audio_room = kind_of(store.spec), _AUDIO_BYTES
        self.spec, self.columns = store.spec, self._kind.columns
        self._painter = Painter(store.spec, store.examples)

    def picture(
        self,
        content: np.ndarray | StoredExample,
        side: int,
        budget: int,
        heat: np.ndarray | None = None,
    ) -> Shown | None:
        values = self._painter.values_of(content) if isinstance(content, StoredExample) else content
        if values is None:
            return None
        if isinstance(values, str):
            return Shown(None, None, quoted(values, _QUOTED_CHARACTERS))
        picture = data_uri(self._painter.input(values, side, heat), budget)
        if self._audio_room <= 0 or (audio := self._kind.audio(values)) is None:
            return Shown(picture, None)
        self._audio_room -= len(audio)
        return Shown(picture, f"data:audio/wav;base64,{base64.b64encode(audio).decode()}")

    def case(self, cards: Sequence[Card], note: str, flag: str | None = None) -> Case:
        if not self.columns:
            pictures = [self.picture(c.content, _CASE_SIDE, _CASE_BYTES, c.heat) for c in cards]
            return Case(cards, pictures, None, note, flag)
        contents = [card.content for card in cards]
        rows = [each.input if isinstance(each, StoredExample) else each for each in contents]
        rival = len(rows) - 1 if len(rows) > 2 else None
        return Case(cards, [], compare_rows(self.spec, rows, 1, rival, _CASE_COLUMNS), note, flag)


def row_card(
    role: str,
    examples: Examples,
    row: int,
    label: Label,
    tone: str = "",
    heat: np.ndarray | None = None,
) -> Card:
    source = None if examples.sources is None else examples.sources[row]
    source = f"row {row}" if source is None else source
    return Card(role, label, source, examples.inputs[row : row + 1][0], tone, heat=heat)


def stored_card(role: str, example: StoredExample, distance: float | None, tone: str) -> Card:
    return Card(role, example.label, origin(example), example, tone, distance)


def data_uri(image: Image.Image, budget: int) -> str:
    """A lossless copy if that fits in `budget` bytes, or else the largest JPEG that does."""
    # Runs alone pack enlarged pixels as tightly, and find four times sooner that a photo won't fit.
    kind, content = "png", _encoded(image, "PNG", compress_type=zlib.Z_RLE)
    while len(content) > budget and max(image.size) > 8:
        kind, content = "jpeg", _encoded(image, "JPEG", quality=72, optimize=True)
        image = image.resize((max(1, image.width * 4 // 5), max(1, image.height * 4 // 5)))
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()
