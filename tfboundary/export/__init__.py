"""Writes a trained model as one `.tflite` file."""

from tfboundary.export.report import ExportReport
from tfboundary.export.tflite import export_tflite

__all__ = ["ExportReport", "export_tflite"]
