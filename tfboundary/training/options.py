"""A `BoundaryModel`'s options. Each is also a keyword of `train`, a flag, and saved with it."""

import dataclasses
import random

from tfboundary.declared import (
    COUNT,
    POSITIVE,
    SHARE,
    SWITCH,
    WEIGHT,
    Declared,
    at_least,
    one_of,
    option,
)
from tfboundary.errors import BoundaryError
from tfboundary.store.store import INDEXES, Index

METHODS = ("dbs", "dbt_v1", "dbt_v2")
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
    "sparsity": 0.0,
    "decoys": False,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(Declared):
    max_examples: int | None = option(
        None, COUNT, "How many examples to store. By default three a class, and at least 30."
    )
    method: str = option(
        "dbs",
        one_of(*METHODS),
        "The loss: dbs is the boundary set's. dbt_v1 and dbt_v2 are the boundary tree's, with "
        "gradients through the queries alone or through the nodes too.",
    )
    per_example: bool = option(
        False, SWITCH, "For a tree's loss, one optimiser step a query, as published. Far slower."
    )
    selection: str = option(
        "budget",
        one_of("budget", "online"),
        "budget picks the examples that best cover and classify the data. online is the paper's "
        "rule, which keeps every row that those before it get wrong.",
    )
    index: Index = option(
        "set", one_of(*INDEXES), "Whether a query scans the examples, or descends trees of them."
    )
    centres: bool = option(
        False,
        SWITCH,
        "Whether a set has the centre rule, as it always has over a frozen network. A class that "
        "is taught many examples then spares the others, but each class must be one cluster.",
    )
    trees: int = option(10, COUNT, "The size of a forest.")
    neighbors: int = option(5, COUNT, "How many of the nearest classes vote, in a set or a tree.")
    boundary_size: int | None = option(
        None,
        COUNT,
        "N_b, the rows of a batch that its boundary set is built from. By default half.",
    )
    sigma: float = option(1.0, POSITIVE, "The temperature of the training softmax.")
    squared: bool = option(False, SWITCH, "Whether training uses squared distances.")
    query_all: bool = option(True, SWITCH, "Whether the boundary rows are queries too.")
    nca: float = option(
        0.0,
        SHARE,
        "The share of the loss in which all the boundary rows vote, not only those kept. It speeds "
        "up a dense encoder, but can make new classes harder to flag and to enroll.",
    )
    smoothing: float = option(
        0.0,
        WEIGHT,
        "The weight of label smoothing. 0.1 often makes errors fewer, but can make unseen classes "
        "harder to flag.",
    )
    relevance: float = option(
        0.3,
        WEIGHT,
        "The weight of the loss that keeps look-alikes near each other, so that the examples shown "
        "resemble the query.",
    )
    sparsity: float = option(
        0.0,
        WEIGHT,
        "The first weight of a penalty that keeps weak inputs out of a dense encoder. It halves "
        "every 400 steps.",
    )
    decoys: bool = option(
        True, SWITCH, "Whether to teach that blank and noisy inputs, such as pictures, are unknown."
    )
    seed: int = option(
        None,
        at_least(0),
        "Fixes the batches and the validation split. By default it is drawn from the state that "
        "keras.utils.set_random_seed sets.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seed is None:
            object.__setattr__(self, "seed", random.getrandbits(31))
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
