"""Sources in, labelled examples out. Importing this package needs only NumPy."""

from tfboundary.data.examples import Examples
from tfboundary.data.inputs import prepare
from tfboundary.data.loading import load, splits
from tfboundary.data.spec import Column, InputSpec

__all__ = ["Column", "Examples", "InputSpec", "load", "prepare", "splits"]
