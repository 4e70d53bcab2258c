"""Pictures: photos, and small ones such as digits and icons."""

import math
from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data.kind import Kind, levels
from tfboundary.errors import DataError

if TYPE_CHECKING:
    from PIL.Image import Image

_THUMBNAIL_SIDE, _SKETCH_SIDE = 64, 16
# Below this side, two different digits or icons can be as alike as two copies of a photo.
_SMALLEST_SKETCHED = 32


class Pictures(Kind):
    name, noun = "image", "pictures"
    has_one_scale = is_picture = True

    @property
    def takes_photos(self) -> bool:
        return self.spec.dtype == "uint8" or self.spec.unscaled_pixels

    def is_input(self, shape: tuple[int, ...]) -> bool:
        return super().is_input(shape) or shape == (math.prod(self.spec.shape),)

    def batch(self, array: np.ndarray) -> np.ndarray:
        # Zeros and ones are a mask rather than pixels that still need scaling.
        if array.dtype == np.uint8 and not self.takes_photos and array.max() > 1:
            self.require_bytes("a uint8 array")
        return super().batch(array)

    def require_bytes(self, found: str) -> None:
        if not self.takes_photos:
            dtype = self.spec.dtype
            raise DataError(
                f"The model was trained on {dtype} arrays, so it does not know how to scale "
                f"{found}. Pass {dtype} arrays of shape {self.spec.shape}, scaled as in training, "
                "or train on uint8 pixels with the scaling inside the encoder."
            )

    def alone(self, array: np.ndarray) -> np.ndarray:
        return np.atleast_3d(array)[None]

    def resized(self, array: np.ndarray) -> np.ndarray:
        if not self.takes_photos:
            return super().resized(array)
        has_channels = array.ndim in (3, 4) and array.shape[-1] in (1, 3, 4)
        is_grey_batch = array.ndim == 3 and self.spec.shape[2:] == (1,)
        if array.dtype != np.uint8 or not (has_channels or is_grey_batch):
            raise DataError(
                f"{self.wrong_shape(array)} To have photos of another size resized, pass them as "
                "uint8 with a last axis of 1, 3 or 4 channels, as PIL images or as file names."
            )
        from tfboundary.data.photos import pixels

        photos = array[None] if has_channels and array.ndim == 3 else array
        return np.stack([pixels.fit_array(photo, self.spec.shape) for photo in photos])

    def decoys(self, sample: np.ndarray, count: int, random: "np.random.Generator") -> np.ndarray:
        """Flat greys and uniform noise over the range of the pixels, extremes included."""
        shape = self.spec.shape
        ends = np.clip(random.uniform(-0.25, 1.25, (2, count, *[1] * len(shape))), 0, 1)
        ends[1, ::2] = ends[0, ::2]
        pictures = ends[0] + (ends[1] - ends[0]) * random.random((count, *shape), np.float32)
        low, high = float(sample.min()), float(sample.max())
        return (low + (high - low) * pictures).astype(self.spec.dtype)

    def sketches(self, batch: np.ndarray) -> np.ndarray | None:
        """Tiny copies that ignore brightness and contrast. A blank one is zero."""
        if min(self.spec.shape[:2]) < _SMALLEST_SKETCHED:
            return None
        tiny = batch.reshape(*batch.shape[:3], -1)
        for axis in (1, 2):
            cells = np.array_split(tiny, _SKETCH_SIDE, axis)
            tiny = np.stack([cell.mean(axis, np.float32) for cell in cells], axis)
        flat = (tiny - tiny.mean((1, 2), keepdims=True)).reshape(len(batch), -1)
        lengths = np.linalg.norm(flat, axis=1, keepdims=True)
        return flat / np.where(np.ptp(tiny, (1, 2)).any(axis=1, keepdims=True), lengths, np.inf)

    def bounds(self, values: np.ndarray) -> np.ndarray:
        if values.dtype != np.uint8:
            return super().bounds(values)
        # Bytes span 0..255, unless they are so dim that they must be on a scale such as 0..16.
        return np.array([0, 255 if values.shape[2:] == (3,) or values.max() > 63 else values.max()])

    def draw(self, values: np.ndarray, bounds: np.ndarray, side: int) -> "Image":
        from tfboundary.data import drawing

        is_thumbnail = values.shape != self.spec.shape
        return drawing.pixels(values / 255 if is_thumbnail else levels(values, bounds), side)

    def thumbnail(self, values: np.ndarray) -> np.ndarray | None:
        if (zoom := _THUMBNAIL_SIDE / max(values.shape[:2])) >= 1:
            return None
        from tfboundary.data.photos import pixels

        if values.dtype != np.uint8:
            values = np.rint((values - values.min()) / (np.ptp(values) or 1) * 255).astype(np.uint8)
        sides = (max(1, round(side * zoom)) for side in values.shape[:2])
        return pixels.fit_array(values, (*sides, *values.shape[2:]))
