"""Keras layers for your own models and training loops."""

from tfboundary.layers.boundary_set import DifferentiableBoundarySet

__all__ = ["DifferentiableBoundarySet"]
