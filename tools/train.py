"""Trains a model, and writes model.keras and metrics.json.

Usage: tfboundary train --data=SOURCE --out=DIR

Whatever is not given is chosen from the data, and printed. If a run is stopped, the same command
resumes it.
"""

from absl import flags

import tfboundary
from tfboundary.commands import common_flags, console, printing
from tfboundary.data.kinds import kind_of
from tfboundary.recipes.devices import STRATEGIES
from tfboundary.recipes.settings import Settings

_DATA = common_flags.data("Its training split is used, and its other splits if it has them.")
_OUT = flags.DEFINE_string("out", None, "The folder to write to.", required=True)
_TEST_DATA = flags.DEFINE_string(
    "test_data", None, "Rows to test on. Without any, training rows are held out."
)
common_flags.reading()
_PRIVATE = common_flags.private()
_STRATEGY = flags.DEFINE_enum(
    "strategy",
    "single",
    STRATEGIES,
    "One device, this machine's GPUs, or the workers in TF_CONFIG.",
)
_SETTINGS = common_flags.declared(Settings)
_PHOTO_PRESETS = {
    "small": "exports to the smallest file",
    "default": "exports to about 5 MB",
    "accurate": "may err less, at several times the default's size and time",
}


def main() -> None:
    run = tfboundary.train(
        _DATA.value,
        out=_OUT.value,
        test_data=_TEST_DATA.value or None,
        private=_PRIVATE.value,
        strategy=_STRATEGY.value,
        **common_flags.reading_options(),
        **_SETTINGS(),
    )
    if run.out is not None:
        print(printing.evaluation_text(run.metrics))
        print(f"Wrote model.keras and metrics.json in {_OUT.value}")
        settings = run.metrics["settings"]
        if kind_of(run.model.spec).is_picture and settings["encoder"].startswith("hf://"):
            others = (
                f"--preset={k} {v}" for k, v in _PHOTO_PRESETS.items() if k != settings["preset"]
            )
            print(f"Other presets for photos: {'; '.join(others)}.")


if __name__ == "__main__":
    console.run(main)
