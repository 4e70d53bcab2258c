"""Classification by a few real examples, with Differentiable Boundary Sets.

Importing this package does not load TensorFlow. The names that need it load it on first use.
"""

import importlib
import sys
from typing import TYPE_CHECKING

from tfboundary._lazy import lazy_exports
from tfboundary.errors import BoundaryError

if TYPE_CHECKING:
    from tfboundary.core.explanation import Explanation, Explanations, Neighbor
    from tfboundary.core.store import StoredExample
    from tfboundary.export import ExportReport, export_tflite
    from tfboundary.training.loading import load_model
    from tfboundary.training.model import BoundaryModel

__version__ = "0.1.0"

__all__ = [
    "BoundaryError",
    "BoundaryModel",
    "Explanation",
    "Explanations",
    "ExportReport",
    "Neighbor",
    "StoredExample",
    "export_tflite",
    "load_model",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "BoundaryModel": ".training.model",
        "Explanation": ".core.explanation",
        "Explanations": ".core.explanation",
        "ExportReport": ".export",
        "Neighbor": ".core.explanation",
        "StoredExample": ".core.store",
        "export_tflite": ".export",
        "load_model": ".training.loading",
    },
    subpackages=("data", "layers", "neighbors", "report", "runtime"),
)

# With Keras loaded already, registering our classes costs little and lets it open our files.
if hasattr(sys.modules.get("keras"), "backend"):
    _on_tensorflow = sys.modules["keras"].backend.backend() == "tensorflow"
    importlib.import_module(".training.loading" if _on_tensorflow else ".layers", __name__)
