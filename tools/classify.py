"""Classifies inputs, and shows the stored examples behind each answer.

Usage: tfboundary classify --model=FILE INPUT...
       tfboundary classify --model=FILE --text="SENTENCE"

An input is a photo, a sound, a recording, a .txt file or a folder of them, or a table or array
file, each of whose rows is one input. A long sound or recording gets an answer for each window,
with its time.
"""

import itertools
import json
import sys

from absl import flags

from tfboundary import report
from tfboundary.classifier.base import ExampleClassifier
from tfboundary.classifier.explanation import Explanations
from tfboundary.classifier.where import NO_MAP
from tfboundary.commands import common_flags, console, files
from tfboundary.data.examples import Examples, batches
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
    model, kept = files.open_model(_MODEL.value), list[Examples]()
    reading = {**common_flags.reading_options(), "keep_cells": bool(_CSV.value)}
    typed = [files.typed_texts(_TEXT.value, model.spec)] if _TEXT.value else []
    named = (files.read_queries(source, model.spec, **reading) for source in inputs)
    for examples in filter(None, itertools.chain(typed, named)):
        if _CSV.value or sum(map(len, kept)) < _DRAWN:
            kept.append(examples)
        for batch in batches(examples) if _JSON.value or not _CSV.value else ():
            for answer in model.explain(batch):
                print(json.dumps(answer.to_json()) if _JSON.value else f"{answer}\n")
    if not kept:
        raise BoundaryError("None of the inputs can be read.")
    if _PICTURE.value:
        _first_answers(model, kept).save(_PICTURE.value)
    if _CSV.value:
        count = report.write_csv(model, kept, _CSV.value)
        print(f"Wrote {count:,} answers to {_CSV.value}", file=sys.stderr)


def _first_answers(model: ExampleClassifier, parts: list[Examples]) -> Explanations:
    if kind_of(model.spec).is_picture and not model.has_map:
        print(NO_MAP, file=sys.stderr)
    answers = Explanations()
    for examples in parts:
        if rows := range(min(len(examples), _DRAWN - len(answers))):
            answers += model.explain(examples.take(rows), where=model.has_map)
    return answers


if __name__ == "__main__":
    console.run(main, takes_inputs=True)
