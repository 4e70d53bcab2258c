"""What one input to a model looks like."""

import dataclasses
from typing import Any, Literal

import numpy as np


@dataclasses.dataclass(frozen=True)
class Column:
    """A table's column. A text column is fed as the index of its value in `vocabulary`."""

    name: str
    vocabulary: tuple[str, ...] | None = None


@dataclasses.dataclass(frozen=True)
class InputSpec:
    """Describes a model's input, and travels with it in every file.

    Attributes:
        kind: "image" is pixels shaped (H, W) or (H, W, 1 or 3); "table" is a float32 row of
            unscaled columns with NaN for missing; "array" is any other tensor.
        shape: One input's shape, without the batch axis.
        dtype: The NumPy name of the type that the model takes.
        columns: A table's feature columns, in the order fed.
        label_column: The table column that held the labels in training.
    """

    kind: Literal["image", "table", "array"]
    shape: tuple[int, ...]
    dtype: str
    columns: tuple[Column, ...] = ()
    label_column: str | None = None

    @classmethod
    def of(cls, shape: tuple[int, ...], dtype: Any) -> "InputSpec":
        """Describes bare arrays whose rows have this shape and type."""
        is_picture = len(shape) == 2 or (len(shape) == 3 and shape[-1] in (1, 3))
        name = "float32" if np.dtype(dtype).kind in "fb" else np.dtype(dtype).name
        is_picture = is_picture and name in ("uint8", "float32")
        return cls("image" if is_picture else "array", tuple(int(n) for n in shape), name)

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "InputSpec":
        columns = tuple(
            Column(c["name"], None if c["vocabulary"] is None else tuple(c["vocabulary"]))
            for c in fields["columns"]
        )
        shape = tuple(int(n) for n in fields["shape"])
        return cls(fields["kind"], shape, fields["dtype"], columns, fields["label_column"])
