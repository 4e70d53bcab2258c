"""What differs between kinds of input, so that no other package has to ask which it has."""

import math
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tfboundary.data.examples import Examples, Rows, chunk_rows
from tfboundary.data.spec import Column, InputSpec
from tfboundary.data.windows import Window
from tfboundary.errors import DataError

if TYPE_CHECKING:
    from PIL.Image import Image


class Kind:
    """How one model's inputs are taken in and shown. `kinds.kind_of` picks the subclass.

    A subclass imports libraries other than NumPy only in the methods that need them.
    """

    name: ClassVar[str]
    """What `InputSpec.kind` calls it."""
    noun: ClassVar[str]
    """What messages call such inputs."""
    has_gaps: ClassVar[bool] = False
    """Whether NaN may stand for a missing value."""
    has_one_scale: ClassVar[bool] = False
    """Whether all of an input's values are in one unit, so that they can be quantised together."""
    is_picture: ClassVar[bool] = False
    """Whether an input has a height and a width, over which a map of where can be drawn."""
    is_text: ClassVar[bool] = False
    """Whether an input is a `str`, which is quoted and stored as it is."""

    def __init__(self, spec: InputSpec) -> None:
        self.spec = spec

    @classmethod
    def describes(cls, spec: InputSpec) -> bool:
        return spec.kind == cls.name

    def __str__(self) -> str:
        return f"{self.spec.kind}, {self.spec.dtype} {self.spec.shape}"

    @property
    def takes_photos(self) -> bool:
        """Whether the model is known to take pixels from 0 to 255."""
        return False

    @property
    def is_row(self) -> bool:
        """Whether an input is a row of values, each in a unit of its own."""
        return False

    def examples_in(self, array: np.ndarray, name: str = "") -> Examples:
        """What `conform` gives, or the windows of an array that is one long recording."""
        if not (windows := self.windows(array) if array.dtype.kind in "iuf" else []):
            return Examples(self.conform(array), None, self.spec)
        inputs = self.conform(np.array([window.values for window in windows]))
        return Examples(inputs, None, self.spec, np.array([name + w.place for w in windows]))

    def conform(self, array: np.ndarray, first_row: int = 0) -> np.ndarray:
        """One input or many as a checked batch, without a copy if it already is one.

        Messages count the rows from `first_row`.
        """
        if array.size == 0:
            raise DataError(f"The input is empty (shape {array.shape}). Pass at least one row.")
        if array.dtype.kind not in "biuf":
            raise DataError(f"The model takes numbers, but the input's type is {array.dtype}.")
        batch, target = self.batch(array), np.dtype(self.spec.dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            converted = batch.astype(target, copy=False)
        if batch.dtype.kind != "f" and np.can_cast(batch.dtype, target):
            return converted
        for start in range(0, len(batch), step := chunk_rows(self.spec.shape)):
            before, after = batch[start : start + step], converted[start : start + step]
            if target.kind != "f":
                good = before == after
            else:
                good = ~np.isinf(after) if self.has_gaps else np.isfinite(after)
            if not good.all():
                place = np.unravel_index(np.argmin(good), good.shape)
                where = f"Row {first_row + start + place[0]}"
                if self.spec.columns:
                    where += f", column {self.spec.columns[place[1]].name!r},"
                raise DataError(f"{where} {_fault(before[place].item(), target)}")
        return converted

    def is_input(self, shape: tuple[int, ...]) -> bool:
        """Whether a plain reshape makes one input of an array of this shape."""
        wanted = self.spec.shape
        return shape in (wanted, (*wanted, 1)) or (*shape, 1) == wanted

    def batch(self, array: np.ndarray) -> np.ndarray:
        """One input or many as [n, *shape]. The caller checks the values and sets their type."""
        if self.is_input(array.shape) or (array.ndim and self.is_input(array.shape[1:])):
            return array.reshape(-1, *self.spec.shape)
        return self.resized(array)

    def alone(self, array: np.ndarray) -> np.ndarray:
        """An array that is known to be one input, in a form that `batch` cannot take for many."""
        return array[None]

    def resized(self, array: np.ndarray) -> np.ndarray:
        """The batch for an array of another shape, if this kind has a rule for making one."""
        raise DataError(self.wrong_shape(array))

    def windows(self, array: np.ndarray) -> list[Window]:
        """The inputs that an array holds if it is one long recording. Otherwise none."""
        return []

    def wrong_shape(self, array: np.ndarray) -> str:
        wanted = ", ".join(["n", *map(str, self.spec.shape)])
        return f"The model takes inputs of shape ({wanted}), but got {array.shape}."

    def decoys(
        self, sample: np.ndarray, count: int, random: "np.random.Generator"
    ) -> np.ndarray | None:
        """Blank and noisy inputs that are to be unknown, beside a `sample` of real ones."""
        return None

    def fixed_features(self, inputs: Rows) -> np.ndarray | None:
        """[n, width] by which to compare inputs untrained, if their values would mislead."""
        return None

    def sketches(self, batch: np.ndarray) -> np.ndarray | None:
        """[n, width] unit vectors that lie close for altered copies. None if copies are equal."""
        return None

    def spliced(self, own: Any, other: Any, random: "np.random.Generator") -> Any:
        """An input with half of another's rows of pixels, moments, columns or words."""
        length = min(len(own), len(other))
        size = max(1, length // 2)
        start = random.integers(length - size + 1)
        return np.concatenate([own[:start], other[start : start + size], own[start + size :]])

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns of an input that is better read as a row of values than drawn."""
        return ()

    def numbered_columns(self) -> tuple[Column, ...]:
        return tuple(Column(f"[{place}]") for place in range(math.prod(self.spec.shape)))

    def bounds(self, values: np.ndarray) -> np.ndarray:
        """[2, ...] the least and the most that a picture of this input has to span."""
        return np.array([np.fmin.reduce(values, None), np.fmax.reduce(values, None)], float)

    def draw(self, values: np.ndarray, bounds: np.ndarray, side: int) -> "Image":
        """A picture that fits a square, and spans the `bounds` of all that are shown with it."""
        from tfboundary.data import drawing

        return drawing.curves(levels(values, bounds).reshape(-1, 1), side)

    def thumbnail(self, values: np.ndarray) -> np.ndarray | None:
        """The bytes that a file keeps in place of a large input. None keeps the input."""
        return None

    def from_thumbnail(self, thumbnail: np.ndarray) -> np.ndarray:
        """What to draw or play in place of the input."""
        return thumbnail

    def audio(self, values: np.ndarray) -> bytes | None:
        """A WAV file of an input that can be listened to."""
        return None


def levels(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Values from 0 to 1, on a scale that spans all of the bounds."""
    low, high = np.fmin.reduce(bounds), np.fmax.reduce(bounds)
    low, high = np.where(low == high, [np.fmin(low, 0), np.fmax(high, 1)], [low, high])
    return np.nan_to_num((values - low) / (high - low))


def _fault(value: float, target: np.dtype) -> str:
    if not np.isfinite(value):
        found = "NaN" if np.isnan(value) else "infinity"
        return f"holds {found}, but the model takes finite numbers. Replace it or drop the row."
    if target.kind == "f":
        return f"holds {value:g}, which is too large for {target}. Scale the values down."
    bounds = np.iinfo(target)
    hint = " If these are scaled pixels, pass them unscaled." if target == np.uint8 else ""
    return (
        f"holds {value:g}, but the model takes {target}: whole numbers from {bounds.min} to "
        f"{bounds.max}.{hint}"
    )
