"""The stored examples by class, with the queries that each decides."""

import dataclasses

import numpy as np

from tfboundary.classifier.evaluation import Evaluation
from tfboundary.classifier.explanation_text import cell, printable
from tfboundary.data.labels import Label
from tfboundary.report.cards import Illustrator, Shown
from tfboundary.store.store import Store, StoredExample

_MAX_CLASSES, _MAX_EXAMPLES, _MAX_PER_CLASS, _MAX_COLUMNS = 600, 1500, 60, 6
_SIDE, _PICTURE_BYTES = 112, 3_000_000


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
        picture = None if illustrator.columns else illustrator.picture(example, _SIDE, budget)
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
