"""Users' own labels, and their places in a model's list of classes."""

import re
import unicodedata

import numpy as np

from tfboundary.errors import DataError

Label = int | str
_MOST_PADDED_CHARACTERS = 2**22


def as_labels(labels: object, count: int | None = None) -> np.ndarray:
    """Returns one integer or string a row. One-hot rows become their column numbers."""
    if labels is None:
        raise DataError("The examples have no labels. Pass one label for each input.")
    array = np.atleast_1d(_as_array(labels))
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 2:
        array = _one_hot_columns(array)
    if array.ndim != 1:
        raise DataError(f"Expected one label or one-hot row an input, found shape {array.shape}.")
    if count is not None and len(array) != count:
        raise DataError(f"There are {count} inputs but {len(array)} labels.")
    return _integers_or_strings(array)


def one_hot_width(labels: np.ndarray | None) -> int | None:
    """The number of classes that one-hot rows imply, or None for other labels."""
    shape = () if labels is None else np.shape(labels)
    return shape[1] if len(shape) == 2 and shape[1] > 1 else None


def canonical(labels: np.ndarray) -> np.ndarray:
    """Text without outer spaces and with accents composed, so that what looks alike is alike."""
    if labels.dtype.kind not in "UO":
        return labels
    distinct, inverse = np.unique(labels, return_inverse=True)
    return np.array(list(map(_canonical, distinct.tolist())), labels.dtype)[inverse]


def class_indices(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's place in `classes`, or -1.

    The number 7 and the texts "7" and "7.0" are one label, as are texts that are alike once
    `canonical`, unless `classes` tells them apart.
    """
    distinct, inverse = np.unique(labels, return_inverse=True)
    exact = {str(name): n for n, name in enumerate(classes.tolist()) if name is not None}
    names, places = list(map(str, distinct.tolist())), [*exact.values(), -1]
    if exact.keys() >= set(names):
        return np.array([exact[name] for name in names], np.int32)[inverse]
    from tfboundary.data.tables.numerals import places_among  # Its patterns slow a cold start.

    alike = places_among(list(map(_canonical, names)), list(map(_canonical, exact)))
    found = [exact.get(name, places[at]) for name, at in zip(names, alike, strict=True)]
    return np.array(found, np.int32)[inverse]


def extend_classes(
    classes: np.ndarray, labels: np.ndarray, columns: int | None = None
) -> np.ndarray:
    """Appends the new labels, sorted, so that known classes keep their places.

    A forgotten class's place goes only to the label that is its number, or to any once there are
    `columns` classes. A list of classes has one type, so integers become text when a name joins.
    """
    from tfboundary.data.tables.numerals import spelling

    distinct, spellings = np.unique(labels), dict[str, Label]()
    for name in canonical(distinct[class_indices(distinct, classes) < 0]).tolist():
        spellings.setdefault(spelling(str(name)), name)
    new, names = list(spellings.values()), classes.tolist()
    are_integers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,19}", name) for name in spellings)
    if are_integers and any(isinstance(name, int) for name in names):
        new = list(map(int, spellings))
    vacant = [place for place, name in enumerate(names) if name is None]
    for name in new:
        if name in vacant or (vacant and columns is not None and len(names) >= columns):
            names[vacant.pop(vacant.index(name) if name in vacant else 0)] = name
        else:
            names.append(name)
    if any(isinstance(name, str) for name in names):
        names = [name if name is None else str(name) for name in names]
    return as_classes(names)


def vacated(classes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """With None in these places."""
    gone = set(places.tolist())
    return as_classes([None if n in gone else name for n, name in enumerate(classes.tolist())])


def as_classes(names: list[Label | None]) -> np.ndarray:
    """Checked labels, among which None stands for a forgotten class."""
    labels = as_labels([name for name in names if name is not None])
    return labels if len(labels) == len(names) else np.array(names, object)


def as_spelled_in(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The labels as `classes` will name them once it has been extended."""
    extended = extend_classes(classes, labels)
    spelled = extended[class_indices(labels, extended)]
    return spelled.astype(object) if labels.dtype == object else as_labels(spelled)


def _canonical(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip() or name


def _as_array(labels: object) -> np.ndarray:
    # NumPy would turn a list that mixes numbers and text into text without a word.
    if isinstance(labels, list | tuple) and not any(np.ndim(label) for label in labels[:1]):
        return np.array(labels, dtype=object)
    return np.asarray(labels)


def _one_hot_columns(rows: np.ndarray) -> np.ndarray:
    if rows.dtype.kind not in "biuf":
        raise DataError(f"Expected one label an input, found rows of {rows.shape[1]}.")
    wrong = ((rows == 1).sum(axis=1) != 1) | ((rows != 0).sum(axis=1) != 1)
    if wrong.any():
        raise DataError(
            f"Label row {wrong.argmax()} is not one-hot. Each example has exactly one class, so "
            "soft and multiple labels cannot be used."
        )
    return rows.argmax(axis=1)


def _integers_or_strings(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "OST":
        array = _from_objects(array.tolist())
    if array.dtype.kind in "UO":
        return array
    if array.dtype.kind not in "biuf":
        raise DataError(f"Labels must be integers or strings, found {array.dtype}.")
    if array.dtype.kind == "f":
        wrong = ~(np.abs(array) < 2.0**63) | (array != np.round(array))
        if wrong.any():
            raise DataError(
                f"Labels must be integers or strings, but row {wrong.argmax()} has "
                f"{array[wrong.argmax()]}."
            )
    if array.dtype == np.uint64 and array.max(initial=0) >= 2**63:
        return array
    return array.astype(np.int64)


def _from_objects(values: list) -> np.ndarray:
    try:
        values = [value.decode() if isinstance(value, bytes) else value for value in values]
    except UnicodeDecodeError as error:
        raise DataError(f"The label {error.object!r} is not UTF-8 text.") from None
    for row, value in enumerate(values):
        usable = isinstance(value, str | int | float | np.number | np.bool_)
        if not usable or isinstance(value, str) != isinstance(values[0], str):
            raise DataError(
                f"Labels must be all integers or all strings, but row {row} has {value!r}"
                + (f" and row 0 has {values[0]!r}." if row else ".")
            )
    if all(isinstance(value, int) for value in values):
        lowest, highest = min(values, default=0), max(values, default=0)
        if highest >= 2**64 or lowest < (0 if highest >= 2**63 else -(2**63)):
            raise DataError("Integer labels must fit in 64 bits. Pass larger ones as strings.")
        return np.array(values, np.uint64 if highest >= 2**63 else np.int64)
    # NumPy pads every string to the length of the longest.
    is_text = isinstance(values[0], str)
    is_costly = is_text and max(map(len, values)) > max(64, _MOST_PADDED_CHARACTERS / len(values))
    return np.array(values, object if is_costly else None)
