"""The line plots, confusion matrix and map. Templates draw them, so their words stay text."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfboundary.classifier.engine import EmbeddingsOf
from tfboundary.classifier.evaluation import Evaluation
from tfboundary.data.labels import Label
from tfboundary.errors import DataError
from tfboundary.store.store import StoredExample

# The plotting area within the template's view box.
LEFT, RIGHT, TOP, BOTTOM = 52, 336, 12, 184
_MAX_POINTS = 600

# Title, then each line's name and key in a Keras history.
_CURVES = {
    "Loss": {"training": "loss", "validation": "val_loss"},
    "Accuracy": {"training": "accuracy", "validation": "val_accuracy"},
    "Examples": {"stored": "stored_examples", "boundary set of a batch": "boundary_size"},
    "Learning rate": {"learning rate": "learning_rate"},
}
_MAX_MATRIX, _MAX_PAIRS, _MAX_RECALLS = 20, 10, 1000
MAP_SIZE = 640
_MAP_ROWS, _MAP_STORED, _COLORS = 1200, 200, 12
_FEWEST_FOR_TSNE = 30


@dataclasses.dataclass(frozen=True)
class Line:
    """A series in data units, or in the view box's once it is part of a `Plot`."""

    name: str
    style: str
    points: np.ndarray
    radii: Sequence[float] = ()


@dataclasses.dataclass(frozen=True)
class Plot:
    title: str
    x_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[Line]


@dataclasses.dataclass(frozen=True)
class _Axis:
    ticks: np.ndarray
    spell: Callable[[float], str]

    def place(self, values: np.ndarray, start: float, end: float) -> np.ndarray:
        return np.interp(values, self.ticks[[0, -1]], [start, end]).round(1)

    def marks(self, start: float, end: float) -> list[tuple[float, str]]:
        places = self.place(self.ticks, start, end).tolist()
        return list(zip(places, map(self.spell, self.ticks), strict=True))


def calibration_plot(evaluation: Evaluation) -> Plot:
    bins = evaluation.reliability()
    points = np.array([(each["confidence"], each["accuracy"]) for each in bins])
    radii = [
        round(2 + 6 * math.sqrt(each["examples"] / len(evaluation.labels)), 1) for each in bins
    ]
    lines = [
        Line("perfect", "guide", np.array([(0, 0), (1, 1)])),
        Line("model", "a scatter", points, radii),
    ]
    shares = _share_axis(np.array([0.0, 1.0]))
    return _plot("Accuracy by confidence", "confidence", shares, shares, lines)


def coverage_plot(figures: Mapping[str, Any]) -> Plot:
    """Draws the curve and the threshold of `Evaluation.to_json`."""
    points = np.array([(each["coverage"], each["accuracy"]) for each in figures["coverage_curve"]])
    lines = [Line("any threshold", "a", points, [2.5] * len(points))]
    if figures["threshold"] is not None and figures["accepted_accuracy"] is not None:
        chosen = np.array([(figures["coverage"], figures["accepted_accuracy"])])
        lines.append(Line("the model's threshold", "b", chosen, [5]))
    accuracies = np.concatenate([line.points[:, 1] for line in lines])
    axes = _share_axis(np.array([0.0, 1.0])), _share_axis(accuracies)
    return _plot("Accuracy against coverage", "share of rows accepted", *axes, lines)


def training_plots(history: Mapping[str, Sequence[float]]) -> list[Plot]:
    plots = []
    for title, keys in _CURVES.items():
        series = [(name, _epochs(history, key)) for name, key in keys.items()]
        lines = [
            Line(name, style, points, [3] * len(points) if len(points) < 4 else ())
            for (name, points), style in zip(series, "ab", strict=False)
            if len(points)
        ]
        if not lines:
            continue
        epochs, values = np.concatenate([line.points for line in lines]).T
        x_axis = _Axis(_ticks(0, epochs.max(), smallest_step=1), _spell)
        is_share = title == "Accuracy" and values.min() >= 0 and values.max() <= 1
        y_axis = _share_axis(values) if is_share else _amount_axis(values)
        plots.append(_plot(title, "epoch", x_axis, y_axis, lines))
    return plots


def _epochs(history: Mapping[str, Sequence[float]], key: str) -> np.ndarray:
    """[n, 2] each epoch that has a finite value, and that value."""
    values, partner = _values(history, key), _values(history, key.removeprefix("val_"))
    # With validation_freq, Keras logs validation figures at every nth epoch only.
    stride = max(1, len(partner) // max(1, len(values)))
    points = np.stack([stride * np.arange(1, len(values) + 1), values], axis=1)
    return points[np.abs(values) < 1e100]


def _values(history: Mapping[str, Sequence[float]], key: str) -> np.ndarray:
    try:
        return np.array(history.get(key, ()), float).reshape(-1)
    except (TypeError, ValueError, AttributeError):
        raise DataError(
            f"The history must map names such as {key!r} to one number an epoch, as "
            "model.fit(...).history does."
        ) from None


def _plot(title: str, x_title: str, x: _Axis, y: _Axis, lines: list[Line]) -> Plot:
    def placed(line: Line) -> Line:
        kept = np.linspace(0, len(line.points) - 1, min(len(line.points), _MAX_POINTS))
        xs, ys = line.points[kept.round().astype(int)].T
        points = np.stack([x.place(xs, LEFT, RIGHT), y.place(ys, BOTTOM, TOP)], axis=1)
        return dataclasses.replace(line, points=points)

    return Plot(
        title, x_title, x.marks(LEFT, RIGHT), y.marks(BOTTOM, TOP), list(map(placed, lines))
    )


def _share_axis(values: np.ndarray) -> _Axis:
    low = max(0.0, min(values.min(), values.max() - 0.01))
    return _Axis(_ticks(low, max(values.max(), 0.01)), lambda share: f"{100 * share:g}%")


def _amount_axis(values: np.ndarray) -> _Axis:
    low, high = min(values.min(), 0), values.max()
    return _Axis(_ticks(low, high if high > low else low + 1), _spell)


def _ticks(low: float, high: float, smallest_step: float = 0) -> np.ndarray:
    """Round numbers that enclose the range."""
    rough = max((high - low) / 5, smallest_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size >= rough * (1 - 1e-6))
    return step * np.arange(math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6) + 1)


def _spell(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e6 else f"{value:g}".replace("e-0", "e-")


@dataclasses.dataclass(frozen=True)
class Confusion:
    """The figures by class. Classes that only the rows have come after the model's.

    Attributes:
        labels: The matrix's classes: all of them, or the most confused.
        counts: [labels, labels] rows by true class, then by answer.
        totals: [labels] all rows of each true class, including answers outside the matrix.
        classes: How many classes the model and the rows have between them.
        pairs: The commonest mistakes: true class, answer, rows, and their share of the class.
        recalls: Class, rows, recall and precision, lowest recall first.
        tested_classes: How many classes the rows have.
    """

    labels: list[Label]
    counts: list[list[int]]
    totals: list[int]
    classes: int
    pairs: list[tuple[Label, Label, int, float]]
    recalls: list[tuple[str, int, float, float | None]]
    tested_classes: int


def confusion(evaluation: Evaluation) -> Confusion:
    answers, truth = evaluation.votes.winners, evaluation.truth.astype(np.int64)
    unseen, groups = np.unique(evaluation.labels[truth < 0], return_inverse=True)
    truth[truth < 0] = len(evaluation.store.classes) + groups
    names = evaluation.store.classes.tolist() + unseen.tolist()
    totals = np.bincount(truth, minlength=len(names))
    pairs, counts = np.unique(np.stack([truth, answers], axis=1), axis=0, return_counts=True)
    commonest = [at for at in np.argsort(-counts, kind="stable") if pairs[at, 0] != pairs[at, 1]]
    # Both sides of the commonest mistakes, side by side, so that the matrix shows the mistakes.
    named = [at for at, name in enumerate(names) if name is not None]
    ranked = dict.fromkeys([*pairs[commonest].ravel().tolist(), *named])
    shown = list(ranked)[:_MAX_MATRIX] if len(named) > _MAX_MATRIX else named
    count_of = dict(zip(map(tuple, pairs.tolist()), counts.tolist(), strict=True))
    recalls = sorted(evaluation.by_label().items(), key=lambda item: item[1][1])
    worst = commonest[:_MAX_PAIRS]
    return Confusion(
        labels=[names[at] for at in shown],
        counts=[[count_of.get((true, answer), 0) for answer in shown] for true in shown],
        totals=totals[shown].tolist(),
        classes=len(named),
        pairs=[
            (names[true], names[answer], rows, rows / totals[true])
            for (true, answer), rows in zip(pairs[worst], counts[worst].tolist(), strict=True)
        ],
        recalls=[(name, *figures) for name, figures in recalls[:_MAX_RECALLS]],
        tested_classes=len(recalls),
    )


@dataclasses.dataclass(frozen=True)
class Layer:
    """One class's rows and stored examples, in the view box's units."""

    label: Label
    dots: list[list[int]]
    marks: list[tuple[list[int], StoredExample]]


@dataclasses.dataclass(frozen=True)
class EmbeddingMap:
    method: str
    layers: list[Layer]
    rows: int
    stored: int


def embedding_map(embeddings_of: EmbeddingsOf, evaluation: Evaluation) -> EmbeddingMap:
    """Maps the classes with most mistakes, if there are more classes than colours."""
    store, truth = evaluation.store, evaluation.truth
    known_mistakes = ~evaluation.right & (truth >= 0)
    involved = np.concatenate([truth[known_mistakes], evaluation.votes.winners[known_mistakes]])
    trouble = np.bincount(involved, minlength=len(store.classes))
    tested = np.bincount(truth[truth >= 0], minlength=len(store.classes))
    classes = np.sort(np.lexsort((-tested, -trouble))[:_COLORS])
    rows = np.flatnonzero(np.isin(truth, classes))
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MAP_ROWS])
    busiest = np.argsort(-np.bincount(evaluation.deciders, minlength=len(store)), kind="stable")
    places = busiest[np.isin(store.class_indices[busiest], classes)][:_MAP_STORED]
    embeddings = store.embeddings[places]
    if len(rows):
        embeddings = np.concatenate([embeddings, embeddings_of(rows)])
    method, points = _flattened(embeddings.astype(np.float64))
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    points = np.rint(MAP_SIZE * (0.5 + 0.47 * points / (np.abs(points).max() or 1))).astype(int)
    marks, dots = points[: len(places)], points[len(places) :]
    layers = [
        Layer(
            store.classes[each],
            dots[truth[rows] == each].tolist(),
            [
                (marks[at].tolist(), store.examples[places[at]])
                for at in np.flatnonzero(store.class_indices[places] == each)
            ],
        )
        for each in classes
        if store.classes[each] is not None
    ]
    return EmbeddingMap(method, layers, len(rows), len(places))


def _flattened(embeddings: np.ndarray) -> tuple[str, np.ndarray]:
    left, sizes, _ = np.linalg.svd(embeddings - embeddings.mean(axis=0), full_matrices=False)
    components = np.pad((left * sizes)[:, :50], ((0, 0), (0, 1)))
    if len(sizes) <= 2 or len(np.unique(embeddings, axis=0)) < _FEWEST_FOR_TSNE:
        return "PCA", components[:, :2]
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits

    components /= components[:, 0].std()
    jitter = np.random.default_rng(0).normal(0, 1e-7, (len(components), 2))
    start = 1e-4 * components[:, :2] + jitter
    perplexity = min(30, len(components) / 4)
    tsne = TSNE(perplexity=perplexity, init=start, max_iter=400, angle=0.7, random_state=0)
    # Its threads meet at every step, which on a busy machine is many times slower than one thread.
    with threadpool_limits(1):
        return "t-SNE", tsne.fit_transform(components)
