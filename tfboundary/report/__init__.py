"""One offline HTML page that shows how a model does, and why."""

from tfboundary.report.page import write_report

__all__ = ["write_report"]
