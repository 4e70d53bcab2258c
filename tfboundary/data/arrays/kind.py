"""Any tensor that is of no other kind."""

from tfboundary.data.kind import Kind
from tfboundary.data.spec import Column, InputSpec

_LONGEST_ROW = 12


class Arrays(Kind):
    noun = "arrays"

    @classmethod
    def describes(cls, spec: InputSpec) -> bool:
        return spec.kind == "array"

    @property
    def columns(self) -> tuple[Column, ...]:
        is_short_row = len(self.spec.shape) == 1 and self.spec.shape[0] <= _LONGEST_ROW
        return self.numbered_columns() if is_short_row else ()
