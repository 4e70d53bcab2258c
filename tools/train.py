"""Trains a model, and writes model.keras and metrics.json.

Usage: tfboundary train --data=SOURCE --out=DIR

Whatever is not given is chosen from the data, and printed. If a run is stopped, the same command
resumes it.
"""

import dataclasses

from absl import flags

from tfboundary.commands import common_flags, console, printing
from tfboundary.commands.strategies import STRATEGIES
from tfboundary.commands.training import train_to_folder
from tfboundary.recipes.settings import PRESETS, VNET, Settings
from tfboundary.store.store import INDEXES
from tfboundary.training.options import METHODS, SELECTIONS

_DATA = common_flags.data("Its training split is used, and its other splits if it has them.")
_OUT = flags.DEFINE_string("out", None, "The folder to write to.", required=True)
_TEST_DATA = flags.DEFINE_string(
    "test_data", None, "Rows to test on. Without any, 15% is held out."
)
common_flags.reading()
flags.DEFINE_integer("image_size", None, "The side that photos are resized to.")
flags.DEFINE_enum(
    "method",
    "dbs",
    [*METHODS, VNET],
    "The loss: a boundary set's, a tree's, or a plain softmax with no stored examples.",
)
flags.DEFINE_bool(
    "per_example", None, "For a tree's loss, one step a query, as in the paper preset."
)
flags.DEFINE_enum("preset", "default", list(PRESETS), "Settings that other flags override.")
flags.DEFINE_string(
    "encoder",
    None,
    "mlp, table, cnn, deep_cnn, drawing, a .keras file, a keras.applications name, or a KerasHub "
    "preset such as hf://timm/resnet18.a1_in1k.",
)
flags.DEFINE_bool("fine_tune", None, "Train a pretrained encoder's own weights too.")
flags.DEFINE_bool("augment", None, "Shift, zoom and vary the training pictures at random.")
flags.DEFINE_bool("bfloat16", False, "Train in mixed precision: faster for CNNs on new hardware.")
flags.DEFINE_integer("width", None, "The embedding's width.")
flags.DEFINE_bool("center", None, "For mlp, subtract the mean picture. On by default.")
flags.DEFINE_float("dropout", None, "For mlp, the share of the inputs that training drops.")
flags.DEFINE_integer("max_examples", None, "Examples to store. By default 3 a class, at least 30.")
flags.DEFINE_enum("selection", None, SELECTIONS, "Keep to the budget, or use the paper's rule.")
flags.DEFINE_enum("index", None, INDEXES, "How the stored examples are searched. By default a set.")
flags.DEFINE_integer("epochs", None, "Passes over the training rows.")
flags.DEFINE_integer("batch_size", None, "Rows in a batch: boundary rows and queries.")
flags.DEFINE_integer("boundary_size", None, "N_b, a batch's boundary rows. By default half.")
flags.DEFINE_float("sigma", None, "The temperature of the training softmax. By default 1.")
flags.DEFINE_bool("squared", None, "Train on squared distances.")
flags.DEFINE_bool("query_all", None, "Use the boundary rows as queries too. On by default.")
flags.DEFINE_float("nca", None, "The share of the loss in which all boundary rows vote.")
flags.DEFINE_float("relevance", None, "The weight of the loss that keeps look-alikes near.")
flags.DEFINE_bool("decoys", None, "Teach that blank and noisy pictures are unknown. On by default.")
flags.DEFINE_float("learning_rate", None, "Adam's starting rate.")
flags.DEFINE_float("weight_decay", None, "Decoupled, as in AdamW.")
flags.DEFINE_float(
    "validation_split", None, "The share held out to calibrate. By default 0.1, at most 2,000 rows."
)
common_flags.threshold()
_PRIVATE = common_flags.private()
_STRATEGY = flags.DEFINE_enum(
    "strategy",
    "single",
    STRATEGIES,
    "One device, this machine's GPUs, or the workers in TF_CONFIG.",
)
flags.DEFINE_integer("seed", 0, "Fixes the weights, batches and splits.", 0, 2**32 - 1)


def main() -> None:
    names = [field.name for field in dataclasses.fields(Settings)]
    metrics = train_to_folder(
        _DATA.value,
        _OUT.value,
        Settings(**{name: getattr(flags.FLAGS, name) for name in names}),
        test_source=_TEST_DATA.value,
        strategy_name=_STRATEGY.value,
        private=_PRIVATE.value,
        **common_flags.reading_options(),
    )
    if metrics is not None:
        print(printing.evaluation_text(metrics))
        print(f"Wrote model.keras and metrics.json in {_OUT.value}")


if __name__ == "__main__":
    console.run(main)
