"""Boundary sets, trees and forests as scikit-learn estimators, with no TensorFlow."""

from typing import TYPE_CHECKING

from tfboundary.lazy import lazy_exports

if TYPE_CHECKING:
    from tfboundary.neighbors.classifiers import BoundarySetClassifier, BoundaryTreeClassifier
    from tfboundary.neighbors.forests import (
        BoundaryForestClassifier,
        BoundaryForestRegressor,
        BoundaryForestRetriever,
    )
    from tfboundary.neighbors.loading import load_index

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
        "BoundaryForestClassifier": ".forests",
        "BoundaryForestRegressor": ".forests",
        "BoundaryForestRetriever": ".forests",
        "BoundarySetClassifier": ".classifiers",
        "BoundaryTreeClassifier": ".classifiers",
        "load_index": ".loading",
    },
)
