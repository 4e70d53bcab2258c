"""Classifies inputs, and shows the stored examples behind each answer.

Usage: tfboundary classify --model=FILE INPUT...
       tfboundary classify --model=FILE --text="SENTENCE"

An input is a photo, a sound, a recording, a .txt file or a folder of them, or a table or array
file, each of whose rows is one input. A long sound or recording gets an answer for each window,
with its time.
"""

import itertools
import sys

import numpy as np
from absl import flags

from tfboundary import report
from tfboundary.classifier.base import ExampleClassifier
from tfboundary.classifier.explanation import Explanations
from tfboundary.classifier.where import NO_MAP
from tfboundary.commands import common_flags, console, files
from tfboundary.data.examples import Examples, chunk_rows
from tfboundary.data.kinds import kind_of
from tfboundary.errors import BoundaryError

_MODEL = common_flags.model()
_TEXT = common_flags.text("to classify")
_JSON = common_flags.json()
_PICTURE = flags.DEFINE_string(
    "picture", None, "Also draw the first 32 answers in this .png file, with any maps of where."
)
_CSV = flags.DEFINE_string("csv", None, "Write the answers to this .csv file, rather than as text.")
common_flags.reading()

_DRAWN = 32


def main(inputs: list[str]) -> None:
    if not (inputs or _TEXT.value):
        raise BoundaryError("There is nothing to classify. Name some files, or pass --text.")
    if _PICTURE.value:
        files.check_output(_PICTURE.value, ".png", *inputs)
    if _CSV.value:
        files.check_output(_CSV.value, ".csv", *inputs)
    model, drawn, kept = files.open_model(_MODEL.value), Explanations(), []
    reading = {**common_flags.reading_options(), "keep_cells": bool(_CSV.value)}
    typed = [files.typed_texts(_TEXT.value, model.spec)] if _TEXT.value else []
    named = (files.read_queries(source, model.spec, **reading) for source in inputs)
    for examples in filter(None, itertools.chain(typed, named)):
        kept += [examples] if _CSV.value else []
        rows = np.arange(len(examples))
        if _CSV.value and not _JSON.value:
            drawn += model.explain(examples.take(rows[:_DRAWN])) if len(drawn) < _DRAWN else []
            continue
        for part in np.split(rows, rows[:: chunk_rows(model.spec.shape)][1:]):
            explanations = model.explain(examples.take(part))
            drawn += explanations[: _DRAWN - len(drawn)]
            for explanation in explanations:
                if _JSON.value:
                    console.print_json(explanation.to_json())
                else:
                    print(explanation, end="\n\n")
    if not drawn:
        raise BoundaryError("None of the inputs can be read.")
    if _PICTURE.value:
        _with_maps(model, drawn[:_DRAWN]).save(_PICTURE.value)
    if _CSV.value:
        count = report.write_csv(model, kept, _CSV.value)
        print(f"Wrote {count:,} answers to {_CSV.value}", file=sys.stderr)


def _with_maps(model: ExampleClassifier, answers: Explanations) -> Explanations:
    if not model.has_map:
        if kind_of(model.spec).is_picture:
            print(NO_MAP, file=sys.stderr)
        return answers
    inputs, sources = np.stack([a.input for a in answers]), np.array([a.source for a in answers])
    return model.explain(Examples(inputs, None, model.spec, sources), where=True)


if __name__ == "__main__":
    console.run(main, takes_inputs=True)
