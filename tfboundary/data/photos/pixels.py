"""Decoding and resizing a photo: the one code path for training and the runtime."""

import contextlib
from collections.abc import Iterator
from typing import IO

import numpy as np

from tfboundary.data import limits
from tfboundary.data.photos.scale import refuse_unknown_scale
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError

try:
    from PIL import ExifTags, Image, ImageOps
except ImportError as error:
    raise DataError("Reading or resizing photos needs Pillow: pip install pillow") from error

# Pillow knows many more, and some of those run outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF")
_TOO_LARGE = f"has more than the limit of {limits.MAX_IMAGE_PIXELS:,} pixels"
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)


def require_photo_model(spec: InputSpec) -> None:
    if spec.kind != "image":
        what = "table rows" if spec.kind == "table" else f"{spec.dtype} arrays"
        raise DataError(f"The model takes {what} of shape {spec.shape}, not photos.")
    if spec.dtype != "uint8":
        refuse_unknown_scale("photos", spec)


@contextlib.contextmanager
def _faults_explained() -> Iterator[None]:
    """Raises DataError with words that follow a file's name."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise DataError(_TOO_LARGE) from error
    except Image.UnidentifiedImageError as error:
        raise DataError("is not a JPEG, PNG, WebP, BMP, GIF or TIFF image") from error
    except Exception as error:  # Pillow's decoders raise many types for damaged files.
        raise DataError(f"is truncated or damaged ({error})") from error


def _open(stream: IO[bytes]) -> Image.Image:
    if not stream.read(1):
        raise DataError("is empty")
    stream.seek(0)
    image = Image.open(stream, formats=_FORMATS)
    if image.width * image.height > limits.MAX_IMAGE_PIXELS:
        raise DataError(_TOO_LARGE)
    return image


def peek(stream: IO[bytes]) -> tuple[int, int, int]:
    """A photo's upright height, width and channels (1 or 3), from its header."""
    with _faults_explained():
        image = _open(stream)
        width, height = image.size
        # Asking a PNG for EXIF data that its header lacks would decode it.
        has_exif = "exif" in image.info
        if has_exif and image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS_ORIENTATIONS:
            width, height = height, width
        return height, width, 1 if Image.getmodebase(image.mode) == "L" else 3


def decode(stream: IO[bytes], shape: tuple[int, ...]) -> np.ndarray:
    """An image file as uint8 pixels of this shape."""
    with _faults_explained():
        return _fit(_open(stream), shape)


def fit_pil(image: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
    try:
        with _faults_explained():
            return _fit(image, shape)
    except DataError as error:
        raise DataError(f"A PIL image {error}.") from error


def fit_array(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Brings uint8 pixels, (H, W) or (H, W, 1, 3 or 4), to this shape."""
    return _fit(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels), shape)


def _fit(image: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
    """Changing any step here changes the answers of models that are already trained."""
    if not image.width or not image.height:
        raise DataError("has no pixels")
    image = _eight_bit(ImageOps.exif_transpose(image))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    mode = "RGB" if shape[2:] == (3,) else "L"
    if image.mode != mode:
        image = image.convert(mode)
    resized = image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
    return np.asarray(resized).reshape(shape)


def _eight_bit(image: Image.Image) -> Image.Image:
    # Pillow's own conversion clips deep grey at 255, which turns it white.
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.mode == "F":
        pixels = np.asarray(image)
        if not ((pixels >= 0) & (pixels <= 1)).all():
            raise DataError("has floating-point pixels outside 0..1, so their scale is unknown")
        return Image.fromarray(np.rint(pixels * 255).astype(np.uint8))
    return image
