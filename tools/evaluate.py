"""Measures a model's error, recall, calibration and coverage on labelled rows.

Usage: tfboundary evaluate --model=FILE --data=SOURCE [--against=OLD_FILE]
"""

import json

from tfboundary.classifier.evaluation import judged, warn_if_no_better
from tfboundary.commands import common_flags, console, files, printing
from tfboundary.recipes import compare, sources

_MODEL = common_flags.model()
_DATA = common_flags.data("Its test split is used, if it has splits.")
_AGAINST = common_flags.against()
common_flags.reading()
_JSON = common_flags.json()


def main() -> None:
    model = files.open_model(_MODEL.value, or_softmax=True)
    old = _AGAINST.value and files.open_model(_AGAINST.value, or_softmax=True)
    reading = common_flags.reading_options()
    examples = sources.read(_DATA.value, sources.TEST, model.spec, **reading)
    scores = judged(model, examples)
    warn_if_no_better(figures := scores.to_json())
    change = compare.against(old, examples, scores, _DATA.value, reading) if old else None
    if _JSON.value:
        print(json.dumps(figures | ({"against": change.to_json()} if change else {})))
    else:
        print(printing.evaluation_text(figures), *filter(None, [change]), sep="\n\n")


if __name__ == "__main__":
    console.run(main)
