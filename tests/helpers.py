"""Small data, a small encoder, and fresh processes."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

ROOT = Path(__file__).parents[1]


def digits():
    from sklearn.datasets import load_digits

    bundled = load_digits()
    x, y = bundled.images.astype("uint8"), bundled.target
    return SimpleNamespace(x=x[::2], y=y[::2], x_test=x[1::2], y_test=y[1::2])


def small_encoder(seed=0, **dense):
    import keras
    from keras import layers

    keras.utils.set_random_seed(seed)
    stack = [layers.Rescaling(1 / 16), layers.Flatten(), layers.Dense(128, "relu", **dense)]
    return keras.Sequential([keras.Input((8, 8)), *stack, layers.Dense(12)])


def small_model(metrics=("accuracy",), **options):
    import keras

    import tfboundary as tfb

    model = tfb.BoundaryModel(small_encoder(), **options)
    model.compile(keras.optimizers.Adam(0.01), metrics=list(metrics), cosine_decay=True)
    return model


def python(*arguments, blocked=(), cwd=None):
    """Runs Python afresh, with the modules in `blocked` made unimportable."""
    if blocked:
        block = f"import sys; sys.modules.update(dict.fromkeys({list(blocked)!r}));"
        if arguments[0] == "-m":
            run = f"import runpy; runpy.run_module({arguments[1]!r}, run_name='__main__')"
            arguments = ("-c", run, *arguments[2:])
        arguments = ("-c", block + arguments[1], *arguments[2:])
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
    )
