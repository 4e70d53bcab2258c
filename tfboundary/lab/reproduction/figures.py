"""The paper's two figures, both of Fashion-MNIST."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from tfboundary.lab.reproduction.plan import EXPERIMENTS
from tfboundary.lab.reproduction.table import Results
from tfboundary.paths import PathLike, atomic_path


def draw_figures(results: Results, out: PathLike) -> list[Path]:
    """Writes each figure that has a finished run to show, and returns the paths."""
    runs = [
        (experiment, results[experiment.name])
        for experiment in EXPERIMENTS
        if experiment.data == "fashion_mnist" and experiment.name in results
    ]
    curves = {e.title: run["curve"] for e, run in runs if e.method != "vnet" and not e.is_plane}
    figures = {"training_time.png": _training_time(curves)} if curves else {}
    if planes := [run for experiment, run in runs if experiment.is_plane]:
        figures["embedding.png"] = _embedding(planes[0])
    for name, figure in figures.items():
        with atomic_path(Path(out, name)) as scratch:
            figure.savefig(scratch, dpi=110)
    return [Path(out, name) for name in figures]


def _training_time(curves: dict[str, list[list[float]]]) -> Figure:
    figure = Figure((6.4, 4), layout="constrained")
    axes = figure.subplots()
    for (title, curve), style in zip(curves.items(), ("-", "--", "-.", ":"), strict=False):
        axes.plot(*np.transpose(curve), style, marker=".", label=title)
    axes.set(xscale="log", xlabel="Seconds of training", ylabel="Training error", ylim=(0, None))
    axes.set_title("Fashion-MNIST")
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def _embedding(run: Any) -> Figure:
    figure = Figure((6.4, 5), layout="constrained")
    axes = figure.subplots()
    points, labels = np.array(run["points"]), np.array(run["labels"])
    for label in np.unique(labels):
        x, y = points[labels == label].T
        axes.scatter(x, y, s=4, linewidths=0, label=f" {label}")
    axes.set_aspect("equal", "datalim")
    axes.set_title("Fashion-MNIST test pictures, embedded by DBS in two dimensions")
    legend = figure.legend(loc="outside right center", title="Class", markerscale=3)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
