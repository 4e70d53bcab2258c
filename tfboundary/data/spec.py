"""What one input to a model looks like."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from tfboundary.data.limits import MAX_INPUT_VALUES, MAX_SOUND_RATE, MIN_SOUND_RATE
from tfboundary.errors import FileFormatError

_DTYPES = (
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "bool", "object"),
)
DATE_PARTS = ("days", "month", "weekday", "hour")
_MAX_AXES = 16
_LONGEST_ASPECT = 4
# Named in every file, so that a release with another way cannot be misread by an older one.
_RESIZE = "stretch_bilinear"


@dataclasses.dataclass(frozen=True)
class Column:
    """A table's column. A text column is fed as the index of its value in `vocabulary`.

    Several may have one `name`, since a date gives several features.

    Attributes:
        number_format: How training wrote numbers: "1234.5", "1234,5", "1,234.5" or "1.234,5".
        unit: What followed the numbers, such as "kg". A cell in another unit is missing here.
        date_part: The "days" since 1970, or the "month", "weekday" or "hour" of a date.
        date_order: "dmy" or "mdy", if training had dates such as 31/12/2024 or 12/31/2024.

    >>> tfb.data.Column("skin", ("red", "yellow")).vocabulary.index("yellow")
    1
    """

    name: str
    vocabulary: tuple[str, ...] | None = None
    number_format: str | None = dataclasses.field(default=None, compare=False)
    unit: str | None = None
    date_part: str | None = None
    date_order: str | None = dataclasses.field(default=None, compare=False)

    def __str__(self) -> str:
        detail = self.unit or (self.date_part != "days" and self.date_part)
        return f"{self.name} ({detail})" if detail else self.name


@dataclasses.dataclass(frozen=True)
class InputSpec:
    """Describes a model's input, and travels with it in every file.

    Attributes:
        kind: "image" is pixels shaped (H, W) or (H, W, 1 or 3); "table" is a float32 row of
            unscaled columns with NaN for missing; "sound" is float32 samples of one channel;
            "series" is float32 readings shaped (time, channels); "text" is a `str`, of shape ()
            and dtype "object"; "array" is any other tensor.
        shape: One input's shape, without the batch axis.
        dtype: The NumPy name of the type that the model takes.
        columns: A table's feature columns, in the order fed.
        label_column: The table column that held the labels in training.
        label_form: How training wrote labels: "x", "x.", nested as "x/x", or in a file's "name".
        rate: The samples a second of a sound, or of a series whose files had a time column.
        channels: The names of a series' channels, if its files had a header.
        class_names: What the labels 0, 1 and so on are called, if their source said.
        unscaled_pixels: Whether float32 pictures are known to run from 0 to 255, as photos do.
        text_column: The table column that held the text in training.

    >>> tfb.data.InputSpec.of((28, 28), "uint8").kind
    'image'
    """

    kind: Literal["image", "table", "array", "sound", "series", "text"]
    shape: tuple[int, ...]
    dtype: str
    columns: tuple[Column, ...] = ()
    label_column: str | None = None
    label_form: str | None = dataclasses.field(default=None, compare=False)
    rate: float | None = None
    channels: tuple[str, ...] = ()
    class_names: tuple[str, ...] = dataclasses.field(default=(), compare=False)
    unscaled_pixels: bool = dataclasses.field(default=False, compare=False)
    text_column: str | None = dataclasses.field(default=None, compare=False)

    @classmethod
    def of(cls, shape: tuple[int, ...], dtype: np.dtype | type | str) -> "InputSpec":
        """Describes bare arrays whose rows have this shape and type. `of((), str)` is text."""
        if not shape and np.dtype(dtype).kind in "OUT":
            return cls("text", (), "object")
        is_picture = len(shape) == 2 or (len(shape) == 3 and shape[-1] in (1, 3))
        name = "float32" if np.dtype(dtype).kind in "fb" else np.dtype(dtype).name
        is_picture = is_picture and name in ("uint8", "float32")
        if len(shape) == 2 and name == "float32" and max(shape) > _LONGEST_ASPECT * min(shape):
            is_picture = False  # More likely a series of readings.
        return cls("image" if is_picture else "array", tuple(int(n) for n in shape), name)

    def to_json(self) -> dict[str, Any]:
        """The fields, ready for `json.dumps`."""
        return {**dataclasses.asdict(self), "resize": _RESIZE if self.kind == "image" else None}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "InputSpec":
        """The inverse of `to_json`.

        Raises:
            FileFormatError: A field is absent, malformed, or at odds with another.
        """
        _require(
            _has_fields(fields, "kind", "shape", "dtype", "columns", "label_column"),
            "list of fields",
        )
        kind, shape, dtype = fields["kind"], fields["shape"], fields["dtype"]
        _require(dtype in _DTYPES and (dtype == "object") == (kind == "text"), "dtype")
        _require(_is_list_of(shape, int) and len(shape) <= _MAX_AXES, "shape")
        _require(all(n > 0 for n in shape) and math.prod(shape) <= MAX_INPUT_VALUES, "shape")
        _require(_is_list_of(fields["columns"], dict), "columns")
        known: dict[str, Any] = {"columns": tuple(map(_column_from_json, fields["columns"]))}
        for name in "label_column", "label_form", "text_column":
            _require(isinstance(fields.get(name), str | None), name.replace("_", " "))
            known[name] = fields.get(name)
        for name in "channels", "class_names":
            _require(_is_list_of(fields.get(name, ()), str), name.replace("_", " "))
            known[name] = tuple(fields.get(name, ()))
        rate, unscaled = fields.get("rate"), fields.get("unscaled_pixels") is True
        _require(rate is None or (isinstance(rate, int | float) and 0 < rate < math.inf), "rate")
        _require(kind != "image" or fields.get("resize") == _RESIZE, "resize")
        spec = cls(kind, tuple(shape), dtype, rate=rate, unscaled_pixels=unscaled, **known)
        is_table = kind == "table" and spec.shape[:1] == (len(spec.columns),)
        _require(is_table or not spec.columns, "columns")
        _require(isinstance(kind, str) and kind in _IS_VALID, "kind")
        _require(_IS_VALID[kind](spec), f"{kind} shape or dtype")
        return spec


_IS_VALID: dict[str, Callable[[InputSpec], bool]] = {
    "image": lambda spec: len(spec.shape) >= 2 and spec.shape[2:] in ((), (1,), (3,)),
    "table": lambda spec: len(spec.shape) == 1 and spec.dtype == "float32",
    "sound": lambda spec: (
        len(spec.shape) == 1 and MIN_SOUND_RATE <= (spec.rate or 0) <= MAX_SOUND_RATE
    ),
    "series": lambda spec: len(spec.shape) == 2 and len(spec.channels) in (0, spec.shape[1]),
    "text": lambda spec: spec.shape == (),
    "array": lambda spec: True,
}


def _column_from_json(fields: dict[str, Any]) -> Column:
    _require(
        _has_fields(fields, "name", "vocabulary") and isinstance(fields["name"], str), "columns"
    )
    words, number_format = fields["vocabulary"], fields.get("number_format")
    _require(number_format in (None, "1234.5", "1234,5", "1,234.5", "1.234,5"), "number format")
    _require(words is None or _is_list_of(words, str), "vocabulary")
    unit, part, order = map(fields.get, ("unit", "date_part", "date_order"))
    _require(isinstance(unit, str | None), "unit")
    _require(part in (None, *DATE_PARTS) and order in (None, "dmy", "mdy"), "date")
    vocabulary = None if words is None else tuple(words)
    return Column(fields["name"], vocabulary, number_format, unit, part, order)


def _has_fields(value: object, *names: str) -> bool:
    return isinstance(value, dict) and all(name in value for name in names)


def _is_list_of(value: object, kind: type) -> bool:
    return isinstance(value, list | tuple) and all(
        isinstance(item, kind) and not isinstance(item, bool) for item in value
    )


def _require(is_sound: bool, what: str) -> None:
    if not is_sound:
        raise FileFormatError(
            f"The file is damaged: the description of the model's input has a bad {what} entry. "
            "Save or export the model again."
        )
