"""Gathers the report's sections and writes the page."""

from collections.abc import Mapping, Sequence

import jinja2

from tfboundary.auditing.repeats import Repeats
from tfboundary.classifier import explanation_text as words
from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.comparison import Comparison
from tfboundary.classifier.engine import check_taught
from tfboundary.classifier.evaluation import Evaluation, beats_baseline, warn_if_trained_on
from tfboundary.data import InputSpec
from tfboundary.data.inputs import labelled
from tfboundary.data.kinds import kind_of
from tfboundary.errors import DataError
from tfboundary.paths import PathLike, check_ending, write_atomically
from tfboundary.report import cases, plots
from tfboundary.report.cards import Illustrator, gallery

# How many classes a section lists before it folds the rest away.
_FIRST_CLASSES = 12


def write_report(
    model: ExampleClassifier,
    data: object,
    path: PathLike,
    *,
    train_data: object = None,
    history: Mapping[str, Sequence[float]] | None = None,
    against: Comparison | None = None,
) -> None:
    """Writes one self-contained HTML page about a model. It holds samples of the data.

    Args:
        model: A `BoundaryModel` or a `runtime.Classifier`.
        data: Labelled rows that it was not trained on: `Examples`, a tuple `(x, y)`, or a batched
            `tf.data` dataset of such tuples.
        path: The page, whose name ends in .html.
        train_data: The training rows, to search for wrong labels, copies and leaks.
        history: Each figure's value by epoch, as in `model.fit(...).history`. By default, what
            `train` left in the model.
        against: What `tfboundary.compare` gave for this model and these rows. The page then shows
            the inputs that were mended and broken.

    Raises:
        BoundaryError: The rows or the history are unusable, or the page cannot be written.

    >>> rows = tfb.data.Examples(x[:200], y[:200], model.spec)
    >>> tfb.report.write_report(model, rows, "report.html")
    """
    check_ending(path, ".html", ".htm")
    examples = labelled(data, model.spec, "data")
    if against is not None and len(against._examples) != len(examples):
        raise DataError("against is a comparison on other rows. Give compare the same data.")
    splits = {"test": examples}
    if train_data is not None:
        splits = {"train": labelled(train_data, model.spec, "train_data"), **splits}
    with engine_of(model).using_store() as store:
        check_taught(store)
        curves = plots.training_plots(store.history.curves if history is None else history)
        warn_if_trained_on(store, examples)
        votes, embeddings_of = engine_of(model).votes_and_embeddings(examples.inputs)
    evaluation = Evaluation.of_votes(store, votes, examples.labels)
    figures = evaluation.to_json()
    illustrator, repeats = Illustrator(store), Repeats.among(splits)
    page = _template(store.spec).render(
        store=store,
        class_count=sum(label is not None for label in store.classes),
        figures=figures,
        mistake_count=int(evaluation.is_mistake.sum()),
        beats_baseline=beats_baseline(figures),
        is_table=bool(illustrator.columns),
        column_count=len(illustrator.columns),
        gallery=gallery(evaluation, illustrator, _FIRST_CLASSES),
        confusion=plots.confusion(evaluation),
        calibration=plots.calibration_plot(evaluation),
        coverage=plots.coverage_plot(figures),
        mistakes=cases.confident_mistakes(embeddings_of, examples, evaluation, illustrator),
        alarms=cases.alarms(model, examples, evaluation, illustrator),
        lacks_map=kind_of(store.spec).is_picture and not model.has_map,
        changes=against and cases.changes(against, examples, evaluation, illustrator),
        suspects=None if train_data is None else cases.suspects(model, repeats, illustrator),
        repeated=cases.repeated(repeats, illustrator),
        map=plots.embedding_map(embeddings_of, evaluation),
        curves=curves,
    )
    write_atomically(path, page.encode())


def _template(spec: InputSpec) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tfboundary.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        text=words.printable,
        label=lambda label, limit=60: words.label_text(label, spec, limit),
        percent=words.percent,
        number=words.number,
        counted=words.counted,
        commas="{:,}".format,
    )
    environment.globals.update(frame=plots, map_size=plots.MAP_SIZE, first_classes=_FIRST_CLASSES)
    return environment.get_template("report.html")
