"""What differs between kinds of input, so that no other package has to ask which it has."""

import dataclasses
import math
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from tfboundary.data.examples import Rows
from tfboundary.data.spec import Column, InputSpec
from tfboundary.data.windows import Window
from tfboundary.errors import DataError

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclasses.dataclass(frozen=True)
class Kind:
    """How one model's inputs are taken in and shown. `kinds.kind_of` picks the subclass.

    A subclass imports libraries other than NumPy only in the methods that need them.
    """

    spec: InputSpec

    noun: ClassVar[str]
    """What messages call such inputs."""
    has_gaps: ClassVar[bool] = False
    """Whether NaN may stand for a missing value."""
    has_one_scale: ClassVar[bool] = False
    """Whether all of an input's values are in one unit, so that they can be quantised together."""

    @classmethod
    def describes(cls, spec: InputSpec) -> bool:
        raise NotImplementedError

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

    def traits(self, inputs: Rows) -> np.ndarray | None:
        """[n, traits] by which to compare inputs untrained, if their values would mislead."""
        return None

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
