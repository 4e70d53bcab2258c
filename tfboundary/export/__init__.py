"""Writes a trained model as one `.tflite` file."""

from tfboundary.export._export import export_tflite
from tfboundary.export._report import ExportReport

__all__ = ["ExportReport", "export_tflite"]
