"""The kinds of input. A new one is a subclass of `Kind`, listed here."""

from tfboundary.data.kind import Kind
from tfboundary.data.photos.kind import Pictures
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
