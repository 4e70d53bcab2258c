"""What `train` can be told, beside a model's options. What is left open is chosen from the data."""

import dataclasses
import difflib
from typing import Any

from tfboundary import declared, lazy
from tfboundary.classifier.calibration import check_target
from tfboundary.declared import (
    BELOW_ONE,
    COUNT,
    POSITIVE,
    SHARE,
    SWITCH,
    TEXT,
    Check,
    at_least,
    one_of,
    option,
)
from tfboundary.encoders import built_in
from tfboundary.errors import BoundaryError
from tfboundary.recipes.presets import PRESETS
from tfboundary.training.options import METHODS, Options

# The plain softmax network that the paper compares with.
VNET = "vnet"
_SEED = Check(int, "an integer from 0 to below 2**32", lambda seed: 0 <= seed < 2**32)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(declared.left_open(Options)):  # type: ignore[misc]
    """Each field is a keyword of `tfboundary.train` and a flag of the command."""

    preset: str = option("default", one_of(*PRESETS), "Settings that the others override.")
    method: str = option(
        "dbs",
        one_of(*METHODS, VNET),
        "The loss: a boundary set's, a tree's, or a plain softmax with no stored examples.",
    )
    seed: int = option(0, _SEED, "Fixes the weights, batches and splits.")
    encoder: str | None = option(
        None,
        TEXT,
        f"{', '.join(lazy.module_names(built_in))}, a .keras file, a keras.applications name, or a "
        "KerasHub preset such as hf://timm/resnet18.a1_in1k.",
    )
    image_size: int | None = option(None, COUNT, "The side that photos are resized to.")
    window: float | None = option(
        None, POSITIVE, "An input's length, of sounds or recordings: seconds, or rows if untimed."
    )
    width: int | None = option(None, COUNT, "The embedding's width.")
    center: bool | None = option(None, SWITCH, "For mlp, subtract the mean input. Usually on.")
    dropout: float | None = option(
        None, BELOW_ONE, "For mlp, the share of the inputs that training drops."
    )
    augment: bool | None = option(None, SWITCH, "Vary the training inputs at random.")
    fine_tune: bool | None = option(None, SWITCH, "Train a pretrained encoder's own weights too.")
    drop_stages: int | None = option(
        None, COUNT, "Cut this many stages off the end of a pretrained CNN, for a smaller file."
    )
    bfloat16: bool = option(
        False, SWITCH, "Train in mixed precision: faster for CNNs on new hardware."
    )
    xla: bool | None = option(
        None, SWITCH, "Compile the step with XLA. By default on a GPU, and where it helps on a CPU."
    )
    epochs: int | None = option(None, COUNT, "Passes over the training rows.")
    early_stopping: bool | None = option(
        None,
        SWITCH,
        "End when the validation rows get worse, and keep the best weights. On unless epochs is "
        "given.",
    )
    class_weight: str | None = option(
        None,
        one_of("balanced"),
        "balanced makes the classes count alike in the loss, the selection and the probabilities.",
    )
    folds: int | None = option(
        None, at_least(2), "Score by cross-validation, then train one model on all the rows."
    )
    batch_size: int | None = option(None, COUNT, "Rows in a batch: boundary rows and queries.")
    learning_rate: float | None = option(None, POSITIVE, "Adam's starting rate.")
    weight_decay: float | None = option(None, BELOW_ONE, "Decoupled, as in AdamW.")
    validation_split: float | None = option(
        None,
        BELOW_ONE,
        "The share held out to stop and calibrate by. By default 0.1, at most 2,000 rows.",
    )
    accept: float | None = option(
        None, SHARE, "The share of known inputs that are not called unknown. Usually 0.95."
    )
    precision: float | None = option(
        None, SHARE, "Instead of accept, the share of accepted inputs to answer rightly."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_target(self.accept, self.precision)
        for name, value in PRESETS[self.preset].settings.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value(self) if callable(value) else value)

    @classmethod
    def of(cls, **given: object) -> "Settings":
        """Names a misspelt setting, and takes None to mean the default."""
        known = declared.names(cls)
        if unknown := sorted(set(given) - set(known)):
            (close,) = difflib.get_close_matches(unknown[0], known, 1, cutoff=0)
            raise BoundaryError(f"There is no setting {unknown[0]}. The nearest is {close}.")
        values: dict[str, Any] = {name: v for name, v in given.items() if v is not None}
        return cls(**values)

    @property
    def stops_early(self) -> bool:
        """Whether validation rows, if there are any, will choose the length of the run."""
        return self.epochs is None if self.early_stopping is None else self.early_stopping

    @property
    def batch_rows(self) -> int:
        """The rows in a batch, or zero if that has yet to be chosen."""
        return self.batch_size or 2 * (self.boundary_size or 0)

    def or_else(self, **defaults: object) -> "Settings":
        """A copy in which those of the named settings that are still open have these values."""
        return self.but(**{name: v for name, v in defaults.items() if getattr(self, name) is None})

    def but(self, **changes: object) -> "Settings":
        return self.of(**{**dataclasses.asdict(self), **changes})

    def model_options(self) -> dict[str, Any]:
        """Those of `BoundaryModel`'s options that have been set."""
        values = {name: getattr(self, name) for name in declared.names(Options)}
        return {name: value for name, value in values.items() if value is not None}
