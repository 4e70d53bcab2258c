"""Removes stored examples or whole classes from a model. The encoder is not untrained.

Usage: tfboundary forget --model=FILE --out=FILE [--label=NAME]... [--id=N]...
"""

from absl import flags

from tfboundary.commands import common_flags, console, files, printing

_MODEL = common_flags.model()
_OUT = common_flags.edited_model()
_LABELS = flags.DEFINE_multi_string("label", None, "A class to remove. May be repeated.")
_IDS = flags.DEFINE_multi_integer("id", None, "An example to remove. May be repeated.")


def main() -> None:
    console.require(_LABELS.value or _IDS.value, "Pass --label or --id.")
    with files.editing(_MODEL.value, _OUT.value) as model:
        ids = model.forget(ids=_IDS.value, labels=_LABELS.value)
    print(f"Forgot {printing.examples_with(ids)}")
    print(files.written(model, _OUT.value))


if __name__ == "__main__":
    console.run(main)
