"""Stores new examples, of known or new classes, with no training.

Usage: tfboundary enroll --model=FILE --data=SOURCE --out=FILE
"""

from absl import flags

from tfboundary import data
from tfboundary.commands import common_flags, console, files, printing
from tfboundary.recipes import sources

_MODEL = common_flags.model()
_DATA = flags.DEFINE_string(
    "data", None, f"Labelled examples: {common_flags.SOURCES}. Its training split is used."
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
flags.mark_flags_as_mutual_exclusive(["data", "carry_over"], required=True)
flags.register_multi_flags_validator(
    ["carry_over", "replace", "max_examples"],
    lambda given: not (given["carry_over"] and (given["replace"] or given["max_examples"])),
    "--replace and --max_examples go with --data, not with --carry_over.",
)


def main() -> None:
    reading = common_flags.reading_options()
    with files.editing(_MODEL.value, _OUT.value) as model:
        if _DATA.value is None:
            ids = model.carry_over(files.open_model(str(_CARRY_OVER.value)))
        else:
            examples = sources.read(_DATA.value, sources.TRAIN, model.spec, **reading)
            ids = model.enroll(examples, replace=_REPLACE.value, max_examples=_MAX_EXAMPLES.value)
            if _REPLACE.value and "validation" in data.splits(_DATA.value):
                model.calibrate(sources.read(_DATA.value, sources.HELD_OUT, model.spec, **reading))
        if _PRIVATE.value:
            model.strip()
    print(f"Enrolled {len(ids)} examples, {printing.id_list(ids)}")
    print(files.written(model, _OUT.value))


if __name__ == "__main__":
    console.run(main)
