"""What `train` needs to know of an encoder."""

import abc
import dataclasses
from typing import ClassVar, NamedTuple

import keras
import numpy as np

from tfboundary.data import Examples
from tfboundary.data.kinds import kind_of
from tfboundary.data.photos.kind import Pictures
from tfboundary.encoders.augmentation import vary_pictures
from tfboundary.errors import BoundaryError
from tfboundary.training.feeding.arrays import ArrayFeed, Variation


class Schedule(NamedTuple):
    """About `steps` steps, within the bounds on the epochs."""

    steps: int
    learning_rate: float
    fewest_epochs: int = 5
    most_epochs: int = 200
    largest_batch: int = 200


@dataclasses.dataclass
class Architecture(abc.ABC):
    """An encoder, as it would be made for these training examples."""

    name: str
    examples: Examples

    takes: ClassVar[tuple[str, ...]] = ()
    """Settings that are this encoder's own. `build` gets them, and other encoders refuse them."""
    needs_stopping: ClassVar[bool] = False
    """Whether it may be the default only when validation rows will stop it in time."""

    @abc.abstractmethod
    def build(self, width: int) -> keras.Model:
        """From raw inputs to embeddings."""

    @abc.abstractmethod
    def schedule(self) -> Schedule: ...

    def suits(self) -> bool:
        """Whether it is a good default for these examples, which are of a kind that lists it."""
        return True

    def width(self) -> int:
        return int(np.clip(2 * self.class_count, 20, 128))

    def defaults(self) -> dict[str, object]:
        """Values for any settings that the user and the preset leave open."""
        return {}

    def grouped(self, feed: ArrayFeed) -> tuple[ArrayFeed, float]:
        """With the rows that this encoder sees as near-duplicates kept together in any split.

        Also how much farther out than held-out rows new inputs will lie.
        """
        return feed, 1.0

    def adapt(self, encoder: keras.Model, feed: ArrayFeed, is_last: bool = True) -> None:  # noqa: B027
        """Fits those weights of an encoder from `build` that take no gradient steps.

        Unless it `is_last`, steps will change the layers below them, and then it is called again.
        """

    def variation(self) -> Variation:
        """What the setting `augment` does."""
        spec = self.examples.spec
        if not Pictures.describes(spec):
            raise BoundaryError(f"augment varies pictures, not {kind_of(spec).noun}. Drop it.")
        return vary_pictures(spec)

    def inventive_variation(self) -> Variation:
        """For a loss that compares only within a batch, in which a class may become a new one."""
        return self.variation()

    @property
    def class_count(self) -> int:
        return len(np.unique(np.asarray(self.examples.labels)))
