"""Which runs make up the paper, and what it reports for them."""

import dataclasses

from tfboundary.recipes.settings import Settings

DATA_SETS = {"fashion_mnist": "Fashion-MNIST", "mnist": "MNIST"}
_PLANE_EPOCHS, _QUICK_EPOCHS = 100, 2


@dataclasses.dataclass(frozen=True)
class Experiment:
    """One training run.

    Attributes:
        data: A key of `DATA_SETS`.
        method: As for `train`.
        title: The method's name in the table and the figures.
        published: The paper's test error in percent and its tree's nodes, where it gives them.
        is_plane: Whether this is the run whose embedding has two dimensions.
        is_batched: Whether a tree takes one step for all of a batch's queries, as DBS does.
    """

    data: str
    method: str
    title: str
    published: tuple[float | None, int | None] = (None, None)
    is_plane: bool = False
    is_batched: bool = False

    @property
    def name(self) -> str:
        method = "plane" if self.is_plane else self.method
        return f"{self.data}-{method}{'-batched' * self.is_batched}"

    @property
    def is_per_example(self) -> bool:
        """The whole schedule would then take hours, so it gets a time budget or fewer epochs."""
        return self.method.startswith("dbt") and not self.is_batched

    def settings(self, epochs: int | None, seed: int, quick: bool) -> Settings:
        epochs = epochs or (_QUICK_EPOCHS if quick else None)
        if self.is_plane:
            epochs = min(epochs or _PLANE_EPOCHS, _PLANE_EPOCHS)
        width = 2 if self.is_plane else None
        settings = Settings(
            preset="paper", method=self.method, width=width, epochs=epochs, seed=seed
        )
        return settings.but(per_example=False) if self.is_batched else settings


# DBS comes first, since its time is the trees' budget. The paper's table has one row for DBT.
EXPERIMENTS = (
    Experiment("fashion_mnist", "dbs", "DBS", (10.3, 26)),
    Experiment("fashion_mnist", "dbt_v2", "DBT-v2", (14.2, 505)),
    Experiment("fashion_mnist", "dbt_v2", "DBT-v2, batched", (14.2, 505), is_batched=True),
    Experiment("fashion_mnist", "dbt_v1", "DBT-v1"),
    Experiment("fashion_mnist", "vnet", "VNet", (9.8, None)),
    Experiment("fashion_mnist", "dbs", "DBS in two dimensions", is_plane=True),
    Experiment("mnist", "dbs", "DBS", (1.52, 29)),
    Experiment("mnist", "dbt_v2", "DBT-v2", (2.23, 220)),
    Experiment("mnist", "dbt_v2", "DBT-v2, batched", (2.23, 220), is_batched=True),
    Experiment("mnist", "vnet", "VNet", (1.48, None)),
)
