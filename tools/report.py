"""Writes one offline HTML page about a model: its examples, mistakes, calibration and more.

Usage: tfboundary report --model=FILE --data=SOURCE --out=report.html
"""

from pathlib import Path

from absl import flags

from tfboundary import data
from tfboundary.commands import common_flags, console, files
from tfboundary.errors import BoundaryError
from tfboundary.paths import check_output
from tfboundary.recipes import held_out, sources

_MODEL = common_flags.model()
_DATA = common_flags.data("Its test split is used, if it has splits.")
_OUT = flags.DEFINE_string("out", None, "The .html file to write.", required=True)
_TRAIN_DATA = flags.DEFINE_string(
    "train_data", None, "Rows to search for wrong labels. By default --data's training split."
)
_HISTORY = flags.DEFINE_string(
    "history", None, "A metrics.json for the training curves. By default the one beside the model."
)
common_flags.reading()


def main() -> None:
    try:
        from tfboundary.report import write_report
    except ImportError as error:
        raise BoundaryError(
            f"The report needs {error.name}. Install tfboundary with its dependencies."
        ) from None
    check_output(_OUT.value, ".html")
    beside = Path(_MODEL.value).parent / "metrics.json"
    history = files.read_history(_HISTORY.value or beside, required=bool(_HISTORY.value))
    model, reading = files.open_model(_MODEL.value), common_flags.reading_options()
    examples, training = sources.read(_DATA.value, sources.TEST, model.spec, **reading), None
    held_out.warn_if_trained_on(examples, _MODEL.value)
    if _TRAIN_DATA.value or "train" in data.splits(_DATA.value):
        training = sources.read(
            _TRAIN_DATA.value or _DATA.value, sources.TRAIN, model.spec, **reading
        )
    write_report(model, examples, _OUT.value, train_data=training, history=history)
    print(f"Wrote {_OUT.value}")


if __name__ == "__main__":
    console.run(main)
