"""Writes one offline HTML page about a model: its examples, mistakes, calibration and more.

Usage: tfboundary report --model=FILE --data=SOURCE --out=report.html
"""

from absl import flags

from tfboundary.classifier.evaluation import scores_of
from tfboundary.commands import common_flags, console, files
from tfboundary.errors import BoundaryError
from tfboundary.recipes import compare, sources

_MODEL = common_flags.model()
_DATA = common_flags.data("Its test split is used, if it has splits.")
_OUT = flags.DEFINE_string("out", None, "The .html file to write.", required=True)
_TRAIN_DATA = flags.DEFINE_string(
    "train_data", None, "Rows to search for wrong labels. By default --data's training split."
)
_HISTORY = flags.DEFINE_string(
    "history", None, "A metrics.json for the training curves. By default the model's own."
)
_AGAINST = common_flags.against()
common_flags.reading()


def main() -> None:
    try:
        from tfboundary.report import write_report
    except ImportError as error:
        raise BoundaryError(
            f"The report needs {error.name}. Install tfboundary with its dependencies."
        ) from None
    files.check_output(_OUT.value, ".html")
    history = files.read_history(_HISTORY.value) if _HISTORY.value else None
    model, reading = files.open_model(_MODEL.value), common_flags.reading_options()
    examples, training = sources.read(_DATA.value, sources.TEST, model.spec, **reading), None
    if trained_on := _TRAIN_DATA.value or sources.having(_DATA.value, "train"):
        training = sources.read(trained_on, sources.TRAIN, model.spec, **reading)
    change = None
    if _AGAINST.value:
        old, new = files.open_model(_AGAINST.value), scores_of(model, examples)
        change = compare.against(old, examples, new, _DATA.value, reading)
    write_report(model, examples, _OUT.value, train_data=training, history=history, against=change)
    print(f"Wrote {_OUT.value}")


if __name__ == "__main__":
    console.run(main)
