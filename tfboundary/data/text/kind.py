"""Sentences and documents. An input is a `str`, and a batch is an object array of them."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from tfboundary.data.examples import Rows
from tfboundary.data.kind import Kind
from tfboundary.data.limits import MAX_TEXT_CHARACTERS
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError

_HASHED_FEATURES = 1024


class Text(Kind):
    name = noun = "text"
    is_text = True

    def __str__(self) -> str:
        return self.name

    def conform(self, array: np.ndarray, first_row: int = 0) -> np.ndarray:
        if (items := np.atleast_1d(array)).ndim > 1 or not len(items):
            raise DataError(
                f"The model takes a string or a list of strings, but got the shape {items.shape}."
            )
        return checked(items.tolist(), [f"Row {first_row + row}" for row in range(len(items))])

    def spliced(self, own: str, other: str, random: "np.random.Generator") -> str:
        return " ".join(super().spliced(own.split(" "), other.split(" "), random))

    def fixed_features(self, inputs: Rows) -> np.ndarray:
        """Counts of the words' letter groups, which copes with any language."""
        from sklearn.feature_extraction.text import HashingVectorizer

        counter = HashingVectorizer(
            analyzer="char_wb", ngram_range=(3, 4), n_features=_HASHED_FEATURES, dtype=np.float32
        )
        return counter.transform(inputs[:]).toarray()

    def bounds(self, values: np.ndarray) -> np.ndarray:
        return np.zeros(2)  # Text is quoted, not drawn.


def text_spec(
    text_column: str | None = None, label_column: str | None = None, label_form: str | None = None
) -> InputSpec:
    return InputSpec("text", (), "object", (), label_column, label_form, text_column=text_column)


def checked(items: Sequence[object], names: Sequence[str]) -> np.ndarray:
    texts = np.empty(len(items), object)
    for row, (item, name) in enumerate(zip(items, names, strict=True)):
        try:
            texts[row] = tidied(item)
        except DataError as error:
            raise DataError(f"{name} {error}.") from None
    return texts


def tidied(item: object) -> str:
    """The text as every system spells it. The errors that it raises follow an input's name."""
    if isinstance(item, bytes):  # As TensorFlow gives strings.
        item = item.decode(errors="surrogateescape")
    if item is None or (isinstance(item, float) and np.isnan(item)):  # As pandas marks a blank.
        return ""
    if not isinstance(item, str):
        raise DataError(
            f"is of type {type(item).__name__}, but the model takes strings. Read a file with "
            "tfboundary.data.load(path, spec=model.spec)"
        )
    if len(item) > MAX_TEXT_CHARACTERS:
        raise DataError(f"is longer than the limit of {MAX_TEXT_CHARACTERS:,} characters")
    try:
        item.encode()
    except UnicodeError:
        raise DataError("is not valid Unicode") from None
    return unicodedata.normalize("NFC", item.replace("\r\n", "\n").replace("\0", "")).strip()
