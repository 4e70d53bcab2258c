"""Gathers the report's sections and writes the page."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from tfboundary.classifier import explanation_text as words
from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.evaluation import Evaluation
from tfboundary.paths import PathLike, check_ending, write_atomically
from tfboundary.report import embedding_map, plots
from tfboundary.report.cards import Illustrator
from tfboundary.report.confusion import confusion
from tfboundary.report.mistakes import confident_mistakes
from tfboundary.report.rows import labelled
from tfboundary.report.stored import gallery
from tfboundary.report.suspects import suspect_cases

# How many classes a section lists before it folds the rest away.
_FIRST_CLASSES = 12


def write_report(
    model: ExampleClassifier,
    data: Any,
    path: PathLike,
    *,
    train_data: Any = None,
    history: Mapping[str, Sequence[float]] | None = None,
) -> None:
    """Writes one self-contained HTML page about a model. It holds samples of the data.

    Args:
        model: A `BoundaryModel` or a `runtime.Classifier`.
        data: Labelled rows that it was not trained on: `Examples`, a tuple `(x, y)`, or a batched
            `tf.data` dataset of such tuples.
        path: The page, whose name ends in .html.
        train_data: Labelled rows to search for wrong labels.
        history: Each figure's value by epoch, as in `model.fit(...).history`.

    Raises:
        BoundaryError: The rows or the history are unusable, or the page cannot be written.
    """
    check_ending(path, ".html", ".htm")
    curves = plots.training_plots({} if history is None else history)
    with engine_of(model).using_store() as store:
        spec = store.spec
    examples = labelled(data, spec, "data")
    if train_data is not None:
        train_data = labelled(train_data, spec, "train_data")
    evaluation = Evaluation.of(model, examples)
    store, figures = evaluation.store, evaluation.to_json()
    illustrator = Illustrator(store)
    suspects = None
    if train_data is not None:
        suspects = suspect_cases(model, train_data, store, illustrator)
    page = _template().render(
        store=store,
        figures=figures,
        mistake_count=int((~evaluation.right).sum()),
        interval=_wilson_interval(1 - evaluation.error, len(examples)),
        is_table=bool(illustrator.columns),
        column_count=len(illustrator.columns),
        gallery=gallery(evaluation, illustrator, _FIRST_CLASSES),
        confusion=confusion(evaluation),
        calibration=plots.calibration_plot(evaluation),
        coverage=plots.coverage_plot(figures),
        mistakes=confident_mistakes(model, examples, evaluation, illustrator),
        suspects=suspects,
        map=embedding_map.embedding_map(model, examples, evaluation),
        curves=curves,
    )
    write_atomically(path, page.encode())


def _wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% confidence interval of a share."""
    prior = 1.96**2 / count
    reach = math.sqrt(prior * share * (1 - share) + prior**2 / 4)
    low, high = (round((share + prior / 2 + r) / (1 + prior), 9) for r in (-reach, reach))
    return abs(low), high


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tfboundary.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        text=words.printable,
        percent=words.percent,
        number=words.number,
        counted=words.counted,
        commas="{:,}".format,
    )
    environment.globals.update(
        frame=plots, map_size=embedding_map.SIZE, first_classes=_FIRST_CLASSES
    )
    return environment.get_template("report.html")
