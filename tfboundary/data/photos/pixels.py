"""Decoding and resizing a photo: the one code path for training and the runtime."""

import contextlib
import logging
from collections.abc import Iterator
from typing import IO

import numpy as np

from tfboundary.data import limits
from tfboundary.data.reading import library, listing
from tfboundary.errors import DataError

try:
    from PIL import ExifTags, Image
except ImportError as error:
    raise DataError("Reading or resizing photos needs Pillow: pip install pillow") from error

_LOG = logging.getLogger("tfboundary")
# Pillow recognises these, but decodes them with an outside program or not at all.
_NOT_DECODED = {"EPS", "IPTC", "BUFR", "GRIB", "HDF5", "WMF", "MPEG", "PDF", "PALM"}
_TOO_LARGE = f"has more than the limit of {limits.MAX_IMAGE_PIXELS:,} pixels"
_TURNS = "FLIP_LEFT_RIGHT ROTATE_180 FLIP_TOP_BOTTOM TRANSPOSE ROTATE_270 TRANSVERSE ROTATE_90"
_TURN_FOR_ORIENTATION = {n: Image.Transpose[name] for n, name in enumerate(_TURNS.split(), 2)}
_FEW_LEVELS = 64


def endings() -> set[str]:
    return {end for end, kind in Image.registered_extensions().items() if kind not in _NOT_DECODED}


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
        raise DataError("is not a JPEG, a PNG or another image that Pillow decodes") from error
    except Exception as error:  # Pillow's decoders raise many types for damaged files.
        raise DataError(f"is truncated or damaged ({error})") from error


def _open(stream: IO[bytes]) -> Image.Image:
    start = stream.read(12)
    if not start:
        raise DataError("is empty")
    if start[4:8] == b"ftyp" and start[8:].startswith((b"he", b"mif1", b"msf1")):
        library("pillow_heif", "pillow-heif", "HEIC").register_heif_opener()
    image = Image.open(stream)
    if image.format in _NOT_DECODED:
        raise Image.UnidentifiedImageError
    if image.width * image.height > limits.MAX_IMAGE_PIXELS:
        raise DataError(_TOO_LARGE)
    return image


def _orientation(image: Image.Image) -> int:
    with contextlib.suppress(Exception):  # Damaged tags raise many types, and spoil no pixel.
        return int(image.getexif()[ExifTags.Base.Orientation])
    return 1


def peek(stream: IO[bytes]) -> tuple[int, int, int]:
    """A photo's upright height, width and channels (1 or 3), from its header."""
    with _faults_explained():
        image = _open(stream)
        width, height = image.size
        # Asking a PNG for EXIF data that its header lacks would decode it.
        if "exif" in image.info and _orientation(image) in (5, 6, 7, 8):
            width, height = height, width
        return height, width, 1 if Image.getmodebase(image.mode) == "L" else 3


def decode(stream: IO[bytes], shape: tuple[int, ...]) -> tuple[np.ndarray, bool]:
    """An image file as uint8 pixels of this shape, and whether 8 bits cost it its contrast."""
    with _faults_explained():
        return _fit(_open(stream), shape)


def fit_pil(image: Image.Image, shape: tuple[int, ...]) -> np.ndarray:
    try:
        with _faults_explained():
            pixels, is_faded = _fit(image, shape)
    except DataError as error:
        raise DataError(f"A PIL image {error}.") from error
    warn_of_fading(["a PIL image"] * is_faded)
    return pixels


def warn_of_fading(names: list[str]) -> None:
    if names:
        _LOG.warning(
            "Deep pictures are read as 16-bit, with 0 for black and 65,535 for white, which leaves "
            "little contrast in %s. Scale them all alike to the full 8-bit or 16-bit range.",
            listing(names, most=3),
        )


def fit_array(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Brings uint8 pixels, (H, W) or (H, W, 1, 3 or 4), to this shape."""
    return _fit(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels), shape)[0]


def _fit(image: Image.Image, shape: tuple[int, ...]) -> tuple[np.ndarray, bool]:
    """Changing any step here changes the answers of models that are already trained."""
    if not image.width or not image.height:
        raise DataError("has no pixels")
    is_deep = image.mode.startswith("I") or ";16" in str(getattr(image, "tile", ""))
    image.load()
    if (turn := _TURN_FOR_ORIENTATION.get(_orientation(image))) is not None:
        image = image.transpose(turn)
    image = _eight_bit(image)
    levels = np.asarray(image.convert("L")) if is_deep else None
    is_faded = levels is not None and (np.ptp(levels) < _FEW_LEVELS or np.median(levels) == 255)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    mode = "RGB" if shape[2:] == (3,) else "L"
    if image.mode != mode:
        image = image.convert(mode)
    resized = image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
    return np.asarray(resized).reshape(shape), bool(is_faded)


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
