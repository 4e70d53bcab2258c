"""What a model says, written for people: an offline HTML page, and answers for a spreadsheet."""

from typing import TYPE_CHECKING

from tfboundary.lazy import lazy_exports

if TYPE_CHECKING:
    from tfboundary.report.answers import write_csv
    from tfboundary.report.page import write_report

__all__ = ["write_csv", "write_report"]

__getattr__ = lazy_exports(__name__, {"write_csv": ".answers", "write_report": ".page"})
