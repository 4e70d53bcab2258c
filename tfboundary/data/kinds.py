"""The kinds of input, and the files that hold one input each. A new kind is listed here."""

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfboundary.data.examples import Examples
from tfboundary.data.kind import Kind
from tfboundary.data.photos.kind import Pictures
from tfboundary.data.reading import File, ReadOptions, UnlabelledError, ending
from tfboundary.data.signals.series import Series
from tfboundary.data.signals.sound import Sound
from tfboundary.data.spec import Column, InputSpec
from tfboundary.data.text.kind import Text
from tfboundary.errors import DataError

_LONGEST_ROW = 12


class TableRows(Kind):
    """Unscaled columns, with NaN for what is missing."""

    name, noun = "table", "table rows"
    has_gaps = is_row = True

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.spec.columns or self.numbered_columns()


class Arrays(Kind):
    """Any tensor that is of no other kind."""

    name, noun = "array", "arrays"

    @property
    def is_row(self) -> bool:
        return len(self.spec.shape) == 1

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.numbered_columns() if self.is_row and self.spec.shape[0] <= _LONGEST_ROW else ()


_KINDS = (Pictures, TableRows, Sound, Series, Text, Arrays)


def kind_of(spec: InputSpec) -> Kind:
    return next(kind for kind in _KINDS if kind.describes(spec))(spec)


def require(kind: type[Kind], spec: InputSpec, found: str) -> None:
    """Refuses what was `found` to a model that takes another kind of input."""
    if not kind.describes(spec):
        shape = f" of shape {spec.shape}" if spec.shape else ""
        raise DataError(f"The model takes {kind_of(spec).noun}{shape}, not {found}.")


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
TEXTS = Medium(Text, "texts", lambda n: ending(n) == ".txt", ".text.reading")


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
