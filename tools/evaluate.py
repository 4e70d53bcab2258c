"""Measures a model's error, recall, calibration and coverage on labelled rows.

Usage: tfboundary evaluate --model=FILE --data=SOURCE
"""

from tfboundary.classifier.evaluation import figures_of
from tfboundary.commands import common_flags, console, files, printing
from tfboundary.recipes import held_out, sources

_MODEL = common_flags.model()
_DATA = common_flags.data("Its test split is used, if it has splits.")
common_flags.reading()
_JSON = common_flags.json()


def main() -> None:
    model = files.open_model(_MODEL.value, or_softmax=True)
    examples = sources.read(_DATA.value, sources.TEST, model.spec, **common_flags.reading_options())
    held_out.warn_if_trained_on(examples, _MODEL.value)
    figures = figures_of(model, examples)
    if _JSON.value:
        console.print_json(figures)
    else:
        print(printing.evaluation_text(figures))


if __name__ == "__main__":
    console.run(main)
