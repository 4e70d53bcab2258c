"""Classifies inputs, and shows the stored examples behind each answer.

Usage: tfboundary classify --model=FILE INPUT...

An input is a photo, a folder of photos, or a table or array file, each of whose rows is one input.
"""

import dataclasses
from pathlib import Path

import numpy as np
from absl import flags

from tfboundary import data
from tfboundary.commands import common_flags, console, files
from tfboundary.core.classifier import chunk_rows
from tfboundary.core.explanation import Explanations
from tfboundary.errors import BoundaryError

_MODEL = common_flags.model()
_JSON = common_flags.json()
_PICTURE = flags.DEFINE_string("picture", None, "Also draw the first answers in this .png file.")
common_flags.reading()

_DRAWN = 100


def main(inputs: list[str]) -> None:
    if not inputs:
        raise BoundaryError("There is nothing to classify. Name some files after the flags.")
    if _PICTURE.value:
        files.check_output(_PICTURE.value, ".png")
    model, drawn = files.open_model(_MODEL.value), Explanations()
    reading = {"spec": model.spec, "require_labels": False, **common_flags.reading_options()}
    for source in inputs:
        examples = data.load(source, files.split_to_use(source, files.TEST), **reading)
        if examples.sources is not None and examples.sources.tolist() == [Path(source).name]:
            examples = dataclasses.replace(examples, sources=np.array([source]))
        rows = np.arange(len(examples))
        for part in np.split(rows, rows[:: chunk_rows(model.spec.shape)][1:]):
            explanations = model.explain(examples.take(part))
            drawn += explanations[: _DRAWN - len(drawn)]
            for explanation in explanations:
                if _JSON.value:
                    console.print_json(explanation.to_json())
                else:
                    print(explanation, end="\n\n")
    if _PICTURE.value:
        drawn.save(_PICTURE.value)


if __name__ == "__main__":
    console.run(main, takes_inputs=True)
