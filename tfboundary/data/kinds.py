"""The kinds of input. A new one is a subclass of `Kind`, listed here."""

from tfboundary.data.arrays.kind import Arrays
from tfboundary.data.kind import Kind
from tfboundary.data.photos.kind import Pictures
from tfboundary.data.spec import InputSpec
from tfboundary.data.tables.kind import TableRows

_KINDS = (Pictures, TableRows, Arrays)


def kind_of(spec: InputSpec) -> Kind:
    return next(kind for kind in _KINDS if kind.describes(spec))(spec)
