"""Inputs and stored examples as the page shows them: small pictures, or rows of values."""

import base64
import dataclasses
import io
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image

from tfboundary.classifier.evaluation import Evaluation
from tfboundary.classifier.explanation_picture import Painter
from tfboundary.classifier.explanation_text import (
    SideBySide,
    cell,
    compare_rows,
    origin,
    printable,
    quoted,
)
from tfboundary.data.examples import Examples, name_of
from tfboundary.data.kinds import kind_of
from tfboundary.data.labels import Label
from tfboundary.store.store import Store, StoredExample

_CASE_SIDE, _CASE_BYTES, _CASE_COLUMNS = 168, 10_000, 6
_AUDIO_BYTES = 12_000_000
_QUOTED_CHARACTERS = 240
_MAX_CLASSES, _MAX_EXAMPLES, _MAX_PER_CLASS, _MAX_COLUMNS = 600, 1500, 60, 6
_TILE_SIDE, _PICTURE_BYTES = 112, 3_000_000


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
    (values,) = examples.inputs[row : row + 1]
    return Card(role, label, name_of(examples, row), values, tone, heat=heat)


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


@dataclasses.dataclass(frozen=True)
class Tile:
    example: StoredExample
    decided: int
    right: int
    picture: Shown | None
    cells: list[str]


@dataclasses.dataclass(frozen=True)
class Shelf:
    """A class's busiest examples. `stored` counts all of them."""

    label: Label
    stored: int
    tiles: list[Tile]


@dataclasses.dataclass(frozen=True)
class Gallery:
    shelves: list[Shelf]
    column_names: list[str]
    idle: int
    worst_first: bool


def gallery(evaluation: Evaluation, illustrator: Illustrator, first_screen: int) -> Gallery:
    """If the classes overflow the first screen, those that cause most mistakes come first."""
    store, places = evaluation.store, evaluation.deciders
    decided = np.bincount(places, minlength=len(store))
    right = np.bincount(places[~evaluation.is_mistake], minlength=len(store))
    sizes = np.bincount(store.class_indices, minlength=len(store.classes))
    order, worst_first = np.arange(len(sizes)), len(sizes) > first_screen
    if worst_first:
        mistakes = np.bincount(store.class_indices, decided - right, len(sizes))
        order = np.argsort(-mistakes, kind="stable")[:_MAX_CLASSES]
    per_class = _MAX_PER_CLASS
    while (shown := int(np.minimum(sizes[order], per_class).sum())) > _MAX_EXAMPLES:
        per_class -= 1
    budget = min(_PICTURE_BYTES // shown, 6000)
    columns = _varied_columns(store) if illustrator.columns else []

    def tile(place: int) -> Tile:
        example = store.examples[place]
        picture = None if illustrator.columns else illustrator.picture(example, _TILE_SIDE, budget)
        row = example.input
        cells = ["" if row is None else cell(illustrator.columns[c], row[c]) for c in columns]
        return Tile(example, int(decided[place]), int(right[place]), picture, cells)

    busiest = np.argsort(-decided, kind="stable")
    classes = store.class_indices[busiest]
    shelves = [
        Shelf(store.classes[c], sizes[c], [tile(p) for p in busiest[classes == c][:per_class]])
        for c in order
        if store.classes[c] is not None
    ]
    names = [printable(str(illustrator.columns[c]), 28) for c in columns]
    return Gallery(shelves, names, int(np.sum(decided == 0)), worst_first)


def _varied_columns(store: Store) -> list[int]:
    """The columns whose variance among the stored rows is most due to their classes."""
    kept = [place for place, example in enumerate(store.examples) if example.input is not None]
    if not kept:
        return []
    values = np.ma.masked_invalid(np.array([store.examples[p].input for p in kept], float))
    scores = ((values - values.mean(axis=0)) / values.std(axis=0)).filled(0)
    sums = np.zeros((len(store.classes), scores.shape[1]))
    np.add.at(sums, store.class_indices[kept], scores)
    sizes = np.bincount(store.class_indices[kept], minlength=len(sums)).clip(1)
    between = (sums**2 / sizes[:, None]).sum(axis=0)
    return sorted(np.argsort(-between.round(6), kind="stable")[:_MAX_COLUMNS].tolist())
