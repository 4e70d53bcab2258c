"""A `BoundaryModel`'s settings, checked once."""

import dataclasses
import math
import numbers

from tfboundary.errors import BoundaryError
from tfboundary.store.store import INDEXES, Index

METHODS = ("dbs", "dbt_v1", "dbt_v2")
SELECTIONS = ("budget", "online")
# The settings of the paper's authors.
PUBLISHED = {
    "selection": "online",
    "index": "tree",
    "boundary_size": 100,
    "sigma": 60.0,
    "squared": True,
    "query_all": False,
    "nca": 0.0,
    "relevance": 0.0,
    "decoys": False,
}


@dataclasses.dataclass(frozen=True)
class Options:
    """See `BoundaryModel` for their meaning."""

    max_examples: int | None
    method: str
    per_example: bool
    selection: str
    index: Index
    trees: int
    neighbors: int
    boundary_size: int | None
    sigma: float
    squared: bool
    query_all: bool
    nca: float
    relevance: float
    decoys: bool
    seed: int

    def __post_init__(self) -> None:
        for name, allowed in (("method", METHODS), ("selection", SELECTIONS), ("index", INDEXES)):
            self._require(getattr(self, name) in allowed, name, f"one of {', '.join(allowed)}")
        for name in ("max_examples", "boundary_size", "trees", "neighbors", "seed"):
            value, least = getattr(self, name), 0 if name == "seed" else 1
            if value is not None or name in ("trees", "neighbors"):
                is_count = isinstance(value, numbers.Integral) and int(value) >= least
                self._require(is_count, name, f"an integer of at least {least}")
                object.__setattr__(self, name, int(value))
        self._require(0 < self.sigma < math.inf, "sigma", "a positive number")
        self._require(0 <= self.nca <= 1, "nca", "a share from 0 to 1")
        self._require(0 <= self.relevance < math.inf, "relevance", "zero or a positive number")
        if self.per_example and self.method == "dbs":
            raise BoundaryError(
                "per_example is for dbt_v1 and dbt_v2. For one query a step with dbs, make the "
                "batch one row larger than boundary_size."
            )
        if self.selection == "online" and self.max_examples is not None:
            raise BoundaryError(
                "The online rule keeps every row that it gets wrong, so it cannot keep to "
                "max_examples. Drop that, or set selection to budget."
            )

    @property
    def tree_count(self) -> int:
        return self.trees if self.index == "forest" else 1

    def _require(self, holds: bool, name: str, expected: str) -> None:
        if not holds:
            raise BoundaryError(f"{name} must be {expected}, found {getattr(self, name)!r}.")
