"""Reruns the experiments of Adikari and Draper (2019), and writes their table and figures.

Usage: tfboundary reproduce --out=DIR

It takes hours on a CPU. If it is stopped, the same command goes on from there.
"""

from absl import flags

from tfboundary.commands import console
from tfboundary.lab.reproduction import reproduce
from tfboundary.lab.reproduction.plan import DATA_SETS, EXPERIMENTS

_OUT = flags.DEFINE_string("out", None, "The folder to write to.", required=True)
_SOURCES = {
    name: flags.DEFINE_string(
        name, f"tfds:{name}", f"{title}: a folder of IDX files or an .npz file. Empty skips it."
    )
    for name, title in DATA_SETS.items()
}
_ONLY = flags.DEFINE_multi_enum(
    "only", [], [e.name for e in EXPERIMENTS], "Just this run. May be repeated."
)
_QUICK = flags.DEFINE_bool("quick", False, "Two epochs of 1,000 rows, to see that it all works.")
_EPOCHS = flags.DEFINE_integer("epochs", None, "By default 600, of the authors' 1,000.", 1)
_DBT_MINUTES = flags.DEFINE_float(
    "dbt_minutes", None, "Stops each per-example DBT. By default, after as long as DBS took.", 0
)
_DBT_EPOCHS = flags.DEFINE_integer(
    "dbt_epochs", None, "Gives each per-example DBT a whole, shorter schedule instead.", 1
)
_SEED = flags.DEFINE_integer("seed", 0, "Fixes the weights and the batches.", 0, 2**32 - 1)


def main() -> None:
    reproduce.run_missing(
        {name: flag.value for name, flag in _SOURCES.items()},
        _OUT.value,
        _ONLY.value,
        epochs=_EPOCHS.value,
        dbt_minutes=_DBT_MINUTES.value,
        dbt_epochs=_DBT_EPOCHS.value,
        seed=_SEED.value,
        quick=_QUICK.value,
    )
    print(reproduce.write_summary(_OUT.value))


if __name__ == "__main__":
    console.run(main)
