"""The sorts of file that hold an example each. Layouts are found alike for all of them."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfboundary.data.examples import Examples
from tfboundary.data.kind import Kind
from tfboundary.data.kinds import require
from tfboundary.data.photos.kind import Pictures
from tfboundary.data.reading import File, ReadOptions, UnlabelledError, ending
from tfboundary.data.signals.series import Series
from tfboundary.data.signals.sound import Sound
from tfboundary.data.spec import InputSpec
from tfboundary.data.text.kind import Text
from tfboundary.errors import DataError


class Medium(NamedTuple):
    """The files of one kind of input: what messages call them, and whether a name is of one.

    `reader` is a module with a function `read`. A device starts sooner without those it never uses.
    """

    kind: type[Kind]
    noun: str
    owns: Callable[[str], bool]
    reader: str

    def read(self, files: Sequence[File], options: ReadOptions) -> Examples:
        if options.spec:
            require(self.kind, options.spec, self.noun)
        return importlib.import_module(self.reader, __package__).read(files, options)


@functools.lru_cache(1000)
def _is_photo_ending(end: str) -> bool:
    if end in (".jpg", ".jpeg", ".png", ".heic", ".heif", ".avif"):  # Reported if undecodable.
        return True
    if end in (".csv", ".tsv", ".txt", *_SOUND_ENDINGS) or not end[1:2].isalpha():
        return False
    try:
        from tfboundary.data.photos import pixels
    except DataError:  # Tables need no Pillow.
        return False
    return end in pixels.endings()


# The last row is of videos, whose sound is read.
_SOUND_ENDINGS = (
    ".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf",
    ".m4a", ".aac", ".wma", ".amr", ".awb", ".3ga", ".weba", ".mka",
    ".3gp", ".3gpp", ".webm", ".mp4", ".m4v", ".mov", ".mkv", ".avi",
)  # fmt: skip
_RECORDING_ENDINGS = (".csv", ".tsv", ".json", ".cbor")

PHOTOS = Medium(Pictures, "photos", lambda n: _is_photo_ending(ending(n)), ".photos.photo_files")
SOUNDS = Medium(Sound, "sounds", lambda n: ending(n) in _SOUND_ENDINGS, ".signals.sound_files")
MEDIA = (PHOTOS, SOUNDS)
# These are named as tables are, so only their layout or a model's spec tells them apart.
RECORDINGS = Medium(
    Series, "recordings", lambda n: ending(n) in _RECORDING_ENDINGS, ".signals.series_files"
)
TEXTS = Medium(Text, "texts", lambda n: ending(n) == ".txt", ".text.text_files")


def medium_of(names: Sequence[str]) -> Medium | None:
    """The medium that most of these names belong to."""
    counts = {medium: sum(map(medium.owns, names)) for medium in MEDIA}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def medium_for(spec: InputSpec) -> Medium:
    """The files that a model takes. If it takes none, reading them as photos says so."""
    return next((m for m in (SOUNDS, RECORDINGS, TEXTS) if m.kind.name == spec.kind), PHOTOS)


def read_alone(medium: Medium, file: File, options: ReadOptions) -> Examples:
    match = options.label_pattern and options.label_pattern.search(file.name)
    label = match[1] if match else file.label
    if options.require_labels and not label:
        raise UnlabelledError(
            f"{file.name} is one file, with no label. Pass a folder that holds a folder for each "
            "class, or a CSV file of path and label."
        )
    return medium.read([File(file.name, file.open, label)], options)
