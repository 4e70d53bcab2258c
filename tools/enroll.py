"""Stores new examples, of known or new classes, with no training.

Usage: tfboundary enroll --model=FILE --data=SOURCE --out=FILE
       tfboundary enroll --model=FILE --data=PHOTO_OR_FOLDER --label=NAME --out=FILE
       tfboundary enroll --model=FILE --text="SENTENCE" --label=NAME --out=FILE
"""

from typing import Any

from absl import flags

from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.enrolment import Check
from tfboundary.commands import common_flags, console, files, printing
from tfboundary.recipes import sources

_MODEL = common_flags.model()
_DATA = common_flags.data("Its training split is used.", required=False)
_TEXT = common_flags.text("to enroll as --label, instead of --data")
_LABEL = flags.DEFINE_string(
    "label", None, "The class of all of --data, which may then be one photo or a flat folder."
)
_CHECK_DATA = flags.DEFINE_string(
    "check_data", None, "Other labelled examples, on which to count answers mended and broken."
)
_KEEP_INPUTS = flags.DEFINE_bool(
    "keep_inputs", True, "Store the raw inputs, which --carry_over and a quantised export need."
)
_CARRY_OVER = flags.DEFINE_string(
    "carry_over", None, "Instead of --data, an older model whose enrolled examples to take."
)
_OUT = common_flags.edited_model()
_REPLACE = flags.DEFINE_bool(
    "replace",
    False,
    "Select a new stored set from the data, in place of the old. A validation split, if there is "
    "one, sets the unknown threshold anew.",
)
_MAX_EXAMPLES = flags.DEFINE_integer(
    "max_examples",
    None,
    "Store only this many. By default all, or with --replace as train does.",
    1,
)
_PRIVATE = common_flags.private()
common_flags.reading()


def _check_flags() -> None:
    ways = console.given("data", "text", "carry_over")
    console.require(ways, "Pass --data, --text or --carry_over.")
    console.require(len(ways) == 1, f"{' and '.join(ways)} do not go together. Pass one.")
    for flag in console.given("replace", "max_examples", "label", "keep_inputs"):
        console.require(ways != ["--carry_over"], f"{flag} does not go with --carry_over.")
    console.require(_LABEL.value is None or _LABEL.value.strip(), "--label is blank.")
    console.require(_LABEL.value or not _TEXT.value, "--text needs --label.")


def _enroll(model: ExampleClassifier, reading: dict[str, Any]) -> list[int]:
    if _CARRY_OVER.value is not None:
        return model.carry_over(files.open_model(_CARRY_OVER.value))
    if _TEXT.value:
        examples = files.typed_texts(_TEXT.value, model.spec)
    else:
        labelled = _LABEL.value is None
        examples = sources.read(_DATA.value, sources.TRAIN, require_labels=labelled, **reading)
    ids = model.enroll(
        examples,
        _LABEL.value,
        replace=_REPLACE.value,
        max_examples=_MAX_EXAMPLES.value,
        keep_inputs=_KEEP_INPUTS.value,
    )
    if _REPLACE.value and _DATA.value and (held_out := sources.having(_DATA.value, "validation")):
        model.calibrate(sources.read(held_out, sources.HELD_OUT, **reading))
    return ids


def main() -> None:
    _check_flags()
    with files.editing(_MODEL.value, _OUT.value) as model:
        reading, check = {"spec": model.spec, **common_flags.reading_options()}, None
        if _CHECK_DATA.value:
            others = sources.read(_CHECK_DATA.value, sources.HELD_OUT, **reading)
            check = Check(engine_of(model), others)
        ids = _enroll(model, reading)
        change = check and check.change()
        if _PRIVATE.value:
            model.strip()
    print(f"Enrolled {printing.examples_with(ids)}")
    if change:
        print(change)
    print(files.written(model, _OUT.value))


if __name__ == "__main__":
    console.run(main)
