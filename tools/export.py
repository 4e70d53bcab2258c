"""Writes a model as one .tflite file, after running it and comparing it with the original.

Usage: tfboundary export --model=model.keras --out=model.tflite
"""

import json

from absl import flags

import tfboundary
from tfboundary.commands import common_flags, console, files
from tfboundary.errors import BoundaryError
from tfboundary.litert.layout import QUANTIZATIONS, TARGETS
from tfboundary.recipes import sources

_MODEL = flags.DEFINE_string("model", None, "A .keras file.", required=True)
_OUT = flags.DEFINE_string("out", None, "The .tflite file to write.", required=True)
_QUANTIZE = flags.DEFINE_enum(
    "quantize",
    "auto",
    ["auto", *QUANTIZATIONS],
    "How to shrink the encoder. auto is dynamic for a pretrained network, if the answers agree.",
)
_TARGET = flags.DEFINE_enum(
    "target", "litert", TARGETS, "What will run the file. web also suits Flutter and React Native."
)
_DATA = common_flags.data(
    "They are compared on, and set int8's ranges and a quantised file's unknown threshold. Its "
    "validation split is used, or else its test split, or else what train held out from it.",
    required=False,
)
common_flags.reading()
_CAPACITY = flags.DEFINE_integer(
    "capacity", None, "Room for this many examples, with signatures to enroll and forget."
)
_STATIC = flags.DEFINE_bool("static", False, "One signature and a batch of one, for LiteRT Micro.")
_PRIVATE = common_flags.private()
_JSON = common_flags.json()


def main() -> None:
    if files.model_ending(_MODEL.value) != ".keras":
        raise BoundaryError(f"{_MODEL.value} is exported already. Pass the .keras file.")
    files.check_output(_OUT.value, ".tflite")
    model = files.open_model(_MODEL.value)
    rows = None
    if _DATA.value:
        reading = common_flags.reading_options()
        rows = files.read_with_any_labels(_DATA.value, sources.HELD_OUT, model.spec, **reading)
    report = tfboundary.export_tflite(
        model,
        _OUT.value,
        quantize=_QUANTIZE.value,
        data=rows,
        capacity=_CAPACITY.value,
        static=_STATIC.value,
        private=_PRIVATE.value,
        target=_TARGET.value,
    )
    print(json.dumps(report.to_json()) if _JSON.value else report)


if __name__ == "__main__":
    console.run(main)
