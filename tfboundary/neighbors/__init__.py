"""Boundary sets, trees and forests as scikit-learn estimators, with no TensorFlow."""

from typing import TYPE_CHECKING

from tfboundary._lazy import lazy_exports

if TYPE_CHECKING:
    from tfboundary.neighbors._classifiers import BoundarySetClassifier, BoundaryTreeClassifier
    from tfboundary.neighbors._forests import (
        BoundaryForestClassifier,
        BoundaryForestRegressor,
        BoundaryForestRetriever,
    )
    from tfboundary.neighbors._loading import load_index

__all__ = [
    "BoundaryForestClassifier",
    "BoundaryForestRegressor",
    "BoundaryForestRetriever",
    "BoundarySetClassifier",
    "BoundaryTreeClassifier",
    "load_index",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "BoundaryForestClassifier": "._forests",
        "BoundaryForestRegressor": "._forests",
        "BoundaryForestRetriever": "._forests",
        "BoundarySetClassifier": "._classifiers",
        "BoundaryTreeClassifier": "._classifiers",
        "load_index": "._loading",
    },
)
