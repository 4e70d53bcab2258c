"""What every kind of source has in common."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from tfboundary.data.examples import Examples
from tfboundary.data.spec import InputSpec

DEFAULT_MAX_SIDE = 224
# The last few cannot be decoded, but are photos: they get reported rather than passed over.
_PHOTO_ENDINGS = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff",
    ".heic", ".heif", ".avif",
)  # fmt: skip
SPLITS = ("train", "validation", "test")
_SPLIT_SPELLINGS = {
    "train": ("train", "training", "trn"),
    "validation": ("validation", "val", "valid", "dev"),
    "test": ("test", "testing", "tst", "t10k"),
}
_SPLIT_OF = {word: split for split, words in _SPLIT_SPELLINGS.items() for word in words}


@dataclasses.dataclass(frozen=True)
class Options:
    """The keyword arguments of `load`."""

    spec: InputSpec | None = None
    label_column: str | None = None
    image_size: tuple[int, int] | None = None
    skip_unreadable: bool = False
    require_labels: bool = True
    progress: bool = False


Reader = Callable[[Options], Examples]

Source = Mapping[str | None, Reader]
"""A reader for each split. A source without splits has the one key None."""


def split_named(word: str) -> str | None:
    """The split that a word such as "val" or "Training" stands for."""
    return _SPLIT_OF.get(word.strip().lower())


def split_in(name: str) -> str | None:
    """The one split that the words of a name such as "mnist_train" mention."""
    found = set(filter(None, map(split_named, re.split(r"[\W_]+", name))))
    return found.pop() if len(found) == 1 else None


def is_photo_name(name: str) -> bool:
    return name.lower().endswith(_PHOTO_ENDINGS)


def row_sources(name: str, rows: Iterable[int]) -> np.ndarray:
    return np.array([f"{name}:{row}" for row in rows])


def listing(items: Iterable[object], most: int = 12, separator: str = ", ") -> str:
    """The first few items, for a message."""
    texts = [str(item)[:200] for item in items]
    rest = [f"and {len(texts) - most:,} more"] if len(texts) > most else []
    return separator.join(texts[:most] + rest)
