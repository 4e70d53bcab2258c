"""The sorts of file that hold an example each. Layouts are found alike for all of them."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

from tfboundary.data.examples import Examples
from tfboundary.data.reading import File, ReadOptions, ending


@dataclasses.dataclass(frozen=True)
class Medium:
    """What messages call such files, whether a name is of one, and how to read a list of them."""

    noun: str
    owns: Callable[[str], bool]
    read: Callable[[Sequence[File], ReadOptions], Examples]


# The functions import what they need when called, which keeps a device's cold start short.


@functools.lru_cache(1000)
def _is_photo_ending(end: str) -> bool:
    if end in (".jpg", ".jpeg", ".png", ".heic", ".heif", ".avif"):  # Reported if undecodable.
        return True
    if end in (".csv", ".tsv", ".txt") or not end[1:2].isalpha():
        return False
    from tfboundary.data.photos import pixels

    return end in pixels.endings()


def _read_photos(files: Sequence[File], options: ReadOptions) -> Examples:
    from tfboundary.data.photos import photo_files

    return photo_files.read_photos(files, options)


PHOTOS = Medium("photos", lambda name: _is_photo_ending(ending(name)), _read_photos)
MEDIA = (PHOTOS,)


def medium_of(names: Sequence[str]) -> Medium | None:
    """The medium that most of these names belong to."""
    counts = {medium: sum(map(medium.owns, names)) for medium in MEDIA}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None
