"""A table's rows: unscaled columns, with NaN for what is missing."""

from tfboundary.data.kind import Kind
from tfboundary.data.spec import Column, InputSpec


class TableRows(Kind):
    noun = "table rows"
    has_gaps = True

    @classmethod
    def describes(cls, spec: InputSpec) -> bool:
        return spec.kind == "table"

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.spec.columns or self.numbered_columns()
