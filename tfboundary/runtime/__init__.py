"""Runs and edits an exported `.tflite` file with NumPy and ai-edge-litert alone."""

from tfboundary.runtime.classifier import Classifier

__all__ = ["Classifier"]
