"""Opens `.keras` files, with errors that say what is wrong with them."""

import os
import zipfile

import keras

from tfboundary.errors import BoundaryError, FileFormatError
from tfboundary.layers import centred, table_features  # noqa: F401  Registers the layers.
from tfboundary.paths import PathLike
from tfboundary.training.model import BoundaryModel
from tfboundary.training.softmax import SoftmaxNetwork


def load_model(
    path: PathLike, custom_objects: dict[str, object] | None = None, compile: bool = True
) -> BoundaryModel:
    """Loads a `BoundaryModel` with its stored examples, ready to predict or to train on.

    Keras's safe mode is on, so a file that holds Python code is refused. For one that you
    trust, call `keras.saving.load_model` with `safe_mode=False`.

    Args:
        path: A `.keras` file.
        custom_objects: Your own layers, unless they are registered with Keras.
        compile: Whether to bring back the optimiser and the metrics too.

    Raises:
        FileFormatError: The file is damaged, or holds some other model.
    """
    return as_boundary_model(load_keras_file(path, custom_objects, compile), path)


def as_boundary_model(model: keras.Model, path: PathLike) -> BoundaryModel:
    if isinstance(model, SoftmaxNetwork):
        raise FileFormatError(
            f"{path} is a plain softmax network (vnet), which stores no examples and can only be "
            "evaluated. Train with another method."
        )
    if not isinstance(model, BoundaryModel):
        raise FileFormatError(
            f"{path} holds a {type(model).__name__}, not a BoundaryModel. It can serve as the "
            "encoder of one."
        )
    return model


def load_keras_file(
    path: PathLike, custom_objects: dict[str, object] | None = None, compile: bool = True
) -> keras.Model:
    """Loads any Keras model in safe mode."""
    if not os.path.exists(path):
        raise BoundaryError(f"There is no file {path}.")
    if os.fspath(path).endswith(".tflite"):
        raise FileFormatError(f"{path} is an exported file. Open it with runtime.Classifier.")
    try:
        with zipfile.ZipFile(path) as archive:
            damaged = archive.testzip()
            archive.getinfo("config.json")
    except Exception as error:
        raise FileFormatError(f"{path} is not a .keras file, or is cut short: {error}") from None
    if damaged:
        raise FileFormatError(f"{path} is damaged: {damaged} fails its checksum.")
    try:
        return keras.saving.load_model(path, custom_objects, compile, safe_mode=True)
    except Exception as error:
        # Keras gathers the layers' errors into one, and quotes whole configurations in it.
        reason = str(error).strip().split("\n\nList of objects")[0]
        reason = reason if len(reason) < 700 else f"{reason[:250]} ... {reason[-400:]}"
        raise FileFormatError(f"Cannot load {path}: {reason}") from error
