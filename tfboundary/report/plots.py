"""The geometry of line plots. A template draws them as SVG, so their words stay text."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfboundary.classifier.evaluation import Evaluation
from tfboundary.errors import DataError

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
