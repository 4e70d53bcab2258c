"""Flags that mean the same in several commands. Calling a function defines its flag."""

from absl import flags

SOURCES = "photos, a table, an .npz file, a folder of IDX files, or tfds:NAME"


def model() -> flags.FlagHolder[str]:
    return flags.DEFINE_string("model", None, "A .keras or .tflite file.", required=True)


def edited_model() -> flags.FlagHolder[str]:
    return flags.DEFINE_string(
        "out",
        None,
        "Where to write the result, in the model's format. May be --model.",
        required=True,
    )


def data(use: str) -> flags.FlagHolder[str]:
    return flags.DEFINE_string("data", None, f"Labelled examples: {SOURCES}. {use}", required=True)


def json() -> flags.FlagHolder[bool]:
    return flags.DEFINE_bool("json", False, "Print JSON.")


def private() -> flags.FlagHolder[bool]:
    return flags.DEFINE_bool(
        "private", False, "Keep raw inputs, thumbnails and source names out of what is written."
    )


def threshold() -> None:
    flags.DEFINE_float(
        "accept",
        None,
        "The share of known inputs that are not called unknown. At first 0.95.",
    )
    flags.DEFINE_float(
        "precision", None, "Instead of --accept, the share of accepted inputs to answer rightly."
    )


def reading() -> None:
    """Defines the flags that `reading_options` gathers."""
    flags.DEFINE_string("label_column", None, "A table's label column, if it cannot be inferred.")
    flags.DEFINE_bool(
        "skip_unreadable", False, "List and skip broken photos and unlabelled rows, not stop."
    )


def reading_options() -> dict[str, object]:
    return {name: flags.FLAGS[name].value for name in ("label_column", "skip_unreadable")}
