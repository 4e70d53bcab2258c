"""Opens the models and data that commands are given."""

import contextlib
import dataclasses
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfboundary import data, paths
from tfboundary.classifier.base import ExampleClassifier
from tfboundary.classifier.explanation_text import counted
from tfboundary.commands import common_flags
from tfboundary.data import Examples, InputSpec
from tfboundary.data.kinds import medium_for, require
from tfboundary.data.text.kind import Text
from tfboundary.errors import BoundaryError, DataError, FileFormatError
from tfboundary.paths import PathLike, is_remote, local, locked, os_errors, real
from tfboundary.recipes.devices import start_tensorflow
from tfboundary.recipes.sources import TEST, read, split_to_use

_LOG = logging.getLogger("tfboundary")


def model_ending(path: PathLike) -> str:
    """Whether a file is ".keras" or ".tflite", by its first bytes."""
    if is_remote(path) and os.fspath(path).endswith(".keras"):
        return ".keras"
    if os.path.isdir(local(path)):
        raise BoundaryError(f"{path} is a folder. Name a file, like {Path(path, 'model.keras')}.")
    with os_errors("read the model", path), open(local(path), "rb") as file:
        start = file.read(8)
    if start[4:] == b"TFL3":
        return ".tflite"
    if start[:2] == b"PK":
        return ".keras"
    raise FileFormatError(f"{path} is neither a .keras nor a .tflite file.")


def open_model(path: PathLike, with_optimizer: bool = False, or_softmax: bool = False) -> Any:
    """A `BoundaryModel` or a `Classifier`. Only a `.keras` file loads TensorFlow."""
    if model_ending(path) == ".tflite":
        from tfboundary.runtime import Classifier

        return Classifier(path)
    start_tensorflow()
    from tfboundary.training import loading, softmax

    model = loading.load_keras_file(path, compile=with_optimizer)
    if or_softmax and isinstance(model, softmax.SoftmaxNetwork):
        return model
    return loading.as_boundary_model(model, path)


def check_output(path: PathLike, ending: str, *inputs: str) -> None:
    """Fails now if `path` cannot be written, or is among `inputs` or what the flags name."""
    paths.check_output(path, ending, [*inputs, *common_flags.everything_read()])


@contextlib.contextmanager
def editing(path: PathLike, out: PathLike) -> Iterator[Any]:
    """Opens a model, and then saves it to `out`. Edits of one file in place take turns."""
    in_place = not (is_remote(path) or is_remote(out)) and real(path) == real(out)
    paths.check_output(out, model_ending(path), () if in_place else common_flags.everything_read())
    with locked(out) if in_place else contextlib.nullcontext():
        yield (model := open_model(path, with_optimizer=True))
        model.save(out)


def read_with_any_labels(
    source: object, splits: tuple[str, ...], spec: InputSpec, **options: Any
) -> Examples:
    """Like `read`, but goes on without labels if it has to, and says why."""
    try:
        return read(source, splits, spec, **options)
    except DataError as error:
        if options.get("label_column"):
            raise
        examples = read(source, splits, spec, require_labels=False, **options)
        _LOG.warning("%s Going on without labels.", error)
        return examples


def read_queries(source: str, spec: InputSpec, **options: Any) -> Examples | None:
    """Unlabelled rows, named so as to be found again. None for a file that is to be skipped."""
    try:
        split = split_to_use(source, TEST)
        examples = data.load(source, split, spec=spec, require_labels=False, **options)
    except DataError as error:
        if not (options.get("skip_unreadable") and medium_for(spec).owns(source)):
            raise
        _LOG.warning("Skipped: %s", error)
        return None
    if examples.sources is None:
        return examples
    names, base = examples.sources.tolist(), Path(source).name
    if os.path.isdir(os.path.expanduser(source)):
        names = [os.path.join(source, name) for name in names]
    else:
        names = [source + name[len(base) :] if name.startswith(base) else name for name in names]
    return dataclasses.replace(examples, sources=np.array(names))


def typed_texts(texts: list[str], spec: InputSpec) -> Examples:
    """What --text gave."""
    require(Text, spec, "text")
    return data.prepare(texts, spec)


def read_history(path: PathLike) -> dict[str, Any]:
    """The training history in a `metrics.json`."""
    try:
        return dict(json.loads(local(path).read_bytes())["history"])
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise BoundaryError(f"{path} is not a metrics.json from train: {error}") from None


def written(model: ExampleClassifier, path: PathLike) -> str:
    """A line on an edited model."""
    classes = sum(label is not None for label in model.classes)
    threshold = "unset" if model.threshold is None else f"{model.threshold:.4g}"
    return (
        f"Wrote {path}: {counted(len(model.examples), 'stored example')} of "
        f"{counted(classes, 'class')}, unknown threshold {threshold}"
    )
