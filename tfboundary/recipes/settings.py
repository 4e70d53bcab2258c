"""What `tfboundary train` can be told. Whatever is left as None is chosen from the data."""

import dataclasses
from typing import Any

from tfboundary.classifier.calibration import check_target
from tfboundary.errors import BoundaryError
from tfboundary.training.options import METHODS, PUBLISHED

# The plain softmax network that the paper compares with.
VNET = "vnet"
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    # What sets a class's varieties apart would only add noise to a class of one example.
    "few_shot": {"width": 256, "nca": 0.0, "relevance": 0.0},
    "paper": {
        **PUBLISHED,
        "encoder": "mlp",
        "width": 20,
        "center": False,
        "dropout": 0.0,
        "epochs": 600,
        "weight_decay": 0.0,
        "validation_split": 0.0,
    },
}


@dataclasses.dataclass(frozen=True)
class Settings:
    """The `train` command's flags of the same names say what these mean."""

    preset: str = "default"
    encoder: str | None = None
    image_size: int | None = None
    width: int | None = None
    center: bool | None = None
    dropout: float | None = None
    augment: bool | None = None
    fine_tune: bool | None = None
    bfloat16: bool = False
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    weight_decay: float | None = None
    validation_split: float | None = None
    accept: float | None = None
    precision: float | None = None
    seed: int = 0
    method: str = "dbs"
    per_example: bool | None = None
    max_examples: int | None = None
    selection: str | None = None
    index: str | None = None
    boundary_size: int | None = None
    sigma: float | None = None
    squared: bool | None = None
    query_all: bool | None = None
    nca: float | None = None
    relevance: float | None = None
    decoys: bool | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise BoundaryError(f"preset is one of {', '.join(PRESETS)}, found {self.preset!r}.")
        if self.method not in (*METHODS, VNET):
            methods = ", ".join((*METHODS, VNET))
            raise BoundaryError(f"method is one of {methods}, found {self.method!r}.")
        if self.per_example is None and self.preset == "paper":
            object.__setattr__(self, "per_example", self.method.startswith("dbt"))
        for name in ("width", "epochs", "batch_size", "learning_rate"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise BoundaryError(f"{name} must be above zero, found {value}.")
        for name in ("dropout", "weight_decay", "validation_split"):
            if not 0 <= (value := getattr(self, name) or 0) < 1:
                raise BoundaryError(f"{name} must be from 0 to below 1, found {value}.")
        check_target(self.accept, self.precision)
        for name, value in PRESETS[self.preset].items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value)

    @property
    def batch_rows(self) -> int:
        """The rows in a batch, or zero if that has yet to be chosen."""
        return self.batch_size or 2 * (self.boundary_size or 0)

    def or_else(self, **defaults: Any) -> "Settings":
        """A copy in which those of the named settings that are still open have these values."""
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)

    def model_options(self) -> dict[str, Any]:
        """Those of `BoundaryModel`'s arguments that have been set."""
        names = [field.name for field in dataclasses.fields(self)]
        values = {name: getattr(self, name) for name in names[names.index("seed") :]}
        return {name: value for name, value in values.items() if value is not None}
