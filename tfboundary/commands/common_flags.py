"""Flags that mean the same in several commands. Calling a function defines its flag."""

import dataclasses
from collections.abc import Callable
from typing import Any

from absl import flags

SOURCES = "photos, recordings, texts, a table, an .npz file, a folder of IDX files, or tfds:NAME"
_INPUTS = (
    *("data", "test_data", "train_data", "check_data", "unrelated_data"),
    *("model", "against", "carry_over", "encoder", "history"),
)
_DEFINERS: dict[type, Callable[..., object]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def model() -> flags.FlagHolder[str]:
    return flags.DEFINE_string("model", None, "A .keras or .tflite file.", required=True)


def edited_model() -> flags.FlagHolder[str]:
    return flags.DEFINE_string(
        "out",
        None,
        "Where to write the result, in the model's format. May be --model.",
        required=True,
    )


def data(use: str, required: bool = True) -> flags.FlagHolder[Any]:
    return flags.DEFINE_multi_string(
        "data",
        None,
        f"Labelled examples: {SOURCES}. {use} May be repeated. A model file gives the examples "
        "that were enrolled in it.",
        required=required,
    )


def against() -> flags.FlagHolder[str | None]:
    return flags.DEFINE_string(
        "against", None, "An older model, to list the answers that this one mends and breaks."
    )


def everything_read() -> list[object]:
    """What the running command's flags name as its inputs."""
    return [flags.FLAGS[name].value for name in _INPUTS if name in flags.FLAGS]


def text(use: str) -> flags.FlagHolder[list[str] | None]:
    return flags.DEFINE_multi_string("text", None, f"A text {use}. May be repeated.")


def json() -> flags.FlagHolder[bool]:
    return flags.DEFINE_bool("json", False, "Print JSON.")


def private() -> flags.FlagHolder[bool]:
    return flags.DEFINE_bool(
        "private", False, "Keep raw inputs, thumbnails and source names out of what is written."
    )


def declared(options: type, *names: str) -> Callable[[], dict[str, Any]]:
    """Defines a flag for each `option`, or each that is named. The result gathers them."""
    fields = [f for f in dataclasses.fields(options) if f.name in names or not names]
    for field in sorted(fields, key=lambda field: field.name):
        check, help = field.metadata["check"], field.metadata["help"]
        default: Any = field.default
        if check.choices:
            flags.DEFINE_enum(field.name, default, check.choices, help)
        else:
            _DEFINERS[check.type](field.name, default, help)
    return lambda: {field.name: flags.FLAGS[field.name].value for field in fields}


def reading() -> None:
    """Defines the flags that `reading_options` gathers."""
    flags.DEFINE_string("label_column", None, "A table's label column, if it cannot be inferred.")
    flags.DEFINE_string(
        "label_pattern", None, "A regular expression whose first group is a file name's label."
    )
    flags.DEFINE_string(
        "text_column", None, "A table's column of text, if it cannot be inferred. Empty for none."
    )
    flags.DEFINE_bool(
        "skip_unreadable", False, "List and skip broken files and unlabelled rows, not stop."
    )


def reading_options() -> dict[str, Any]:
    names = "label_column", "label_pattern", "text_column", "skip_unreadable"
    return {name: flags.FLAGS[name].value for name in names}
