"""The one check and conversion of inputs that a caller holds in memory."""

import copy
import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tfboundary.data import class_names, loading, streams
from tfboundary.data.directory import Directory
from tfboundary.data.disk import collected
from tfboundary.data.examples import Examples, Rows, chunks
from tfboundary.data.kinds import kind_of, medium_for, require
from tfboundary.data.labels import as_labels
from tfboundary.data.photos.kind import Pictures
from tfboundary.data.reading import BYTES, ReadOptions, from_paths, is_a, listing
from tfboundary.data.spec import Column, InputSpec
from tfboundary.data.windows import without_pauses
from tfboundary.errors import DataError
from tfboundary.paths import PathLike


def prepare(inputs: Any, spec: InputSpec) -> Examples:
    """Checks inputs and brings them to the shape and type that a model takes.

    Args:
        inputs: A batch or one input, as an array, nested lists or an eager tensor; `Examples`
            or their `inputs`; paths of photos, sounds or recordings; PIL images; uint8 photos of
            any size; a frame of any library, or records, matched by name; or a batched dataset.
            For text, a string or a list of strings, which are never taken for paths.
            The bytes of a file serve as its path does, and those of a table as its rows.
            A long recording gives a row for each window.
        spec: What the model takes.

    Returns:
        Examples without labels. An array that is already right is not copied.

    Raises:
        DataError: The inputs are empty, have the wrong shape, or hold values that the model
            cannot take.

    >>> tfb.data.prepare(x[0].tolist(), tfb.data.InputSpec.of((8, 8), "uint8")).inputs.shape
    (1, 8, 8)
    """
    kind, options = kind_of(spec), ReadOptions(spec, require_labels=False)
    if streams.is_dataset(inputs):
        return dataclasses.replace(_from_dataset(inputs, spec)[0], labels=None)
    if kind.is_text and hasattr(inputs, "columns"):  # A frame.
        inputs = loading.load(inputs, spec=spec, require_labels=False)
    if isinstance(inputs, Examples):
        return _from_examples(inputs, spec)
    if kind.is_text or (isinstance(inputs, np.ndarray) and inputs.dtype.kind in "biuf"):
        return kind.examples_in(_as_array(inputs, spec))
    if names := [column.name for column in spec.columns] or spec.channels:
        from tfboundary.data.layouts import contents

        if named := contents.named_rows(inputs, names, spec):
            return named
        if isinstance(inputs, BYTES) and spec.columns:
            return contents.read_table(from_paths([inputs]), None, options)
    if _is_file(inputs) or is_a(inputs, "PIL.Image", "Image"):
        inputs = [inputs]
    elif is_a(inputs, "pandas", "Series") or (isinstance(inputs, np.ndarray) and inputs.ndim):
        inputs = inputs.tolist()
    elif hasattr(inputs, "toarray"):  # A SciPy sparse matrix.
        inputs = inputs.toarray()
    elif isinstance(getattr(inputs, "dtype", None), np.dtype) and not hasattr(inputs, "__array__"):
        return Examples(_checked_rows(inputs, spec), None, spec)
    if isinstance(inputs, list | tuple) and inputs:
        if not spec.columns and all(map(_is_file, inputs)):
            return medium_for(spec).read(from_paths(inputs), options)
        if all(is_a(each, "PIL.Image", "Image") for each in inputs):
            from tfboundary.data.photos import pixels

            require(Pictures, spec, "photos")
            Pictures(spec).require_bytes("photos")
            return kind.examples_in(np.stack([pixels.fit_pil(each, spec.shape) for each in inputs]))
        if _are_arrays_of_mixed_shapes(inputs):
            return Examples(
                np.concatenate([kind.conform(kind.alone(a)) for a in inputs]), None, spec
            )
    return kind.examples_in(_as_array(inputs, spec))


def with_labels(x: Any, y: Any, spec: InputSpec, ids: Any = None) -> tuple[Examples, Any]:
    """What `prepare` gives, with the unchecked labels and ids that are given or that `x` has."""
    y = class_names.numbered(y, spec)
    if streams.is_dataset(x):
        streams.refuse_beside(y, ids)
        return _from_dataset(x, spec)
    paths = [x] if _is_file(x) else x if isinstance(x, list | tuple) else ()
    takes_files = not (spec.columns or kind_of(spec).is_text)
    if paths and y is not None and takes_files and all(map(_is_file, paths)):
        return _labelled_files(paths, y, spec), ids
    rows = without_pauses(prepare(x, spec)) if np.isscalar(y) else prepare(x, spec)
    labels = class_names.numbered(x.labels, spec) if y is None and isinstance(x, Examples) else y
    return dataclasses.replace(rows, labels=labels), ids


def labelled(given: object, spec: InputSpec, name: str = "data") -> Examples:
    """`Examples`, a tuple `(x, y)` or a dataset, with one checked label a row."""
    x, y = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
    if x is given and not (isinstance(given, Examples) or streams.is_dataset(given)):
        raise DataError(
            f"{name} must be tfboundary.data.Examples, a tuple (x, y) or a tf.data dataset, not "
            f"{type(given).__name__}."
        )
    rows = with_labels(x, y, spec)[0]
    return dataclasses.replace(rows, labels=as_labels(rows.labels, len(rows)))


def _from_dataset(dataset: object, spec: InputSpec) -> tuple[Examples, np.ndarray | None]:
    """Reads it once."""
    labels, ids = [], []

    def inputs() -> Iterator[np.ndarray]:
        for batch in streams.batches(dataset, None, "dataset.take(n)"):
            beside = (part for part in (batch.labels, batch.ids) if part is not None)
            if np.shape(batch.inputs) == spec.shape or not all(map(np.ndim, beside)):
                raise DataError(streams.UNBATCHED)
            # Kept as they come, TensorFlow's small buffers stop its large ones from being reused.
            labels.append(copy.copy(batch.labels))
            ids.append(copy.copy(batch.ids))
            yield _as_array(batch.inputs, spec)

    if not len(rows := collected(_conformed(inputs(), spec), spec)):
        raise DataError("The dataset is empty.")
    all_labels, all_ids = (None if p[0] is None else np.concatenate(p) for p in (labels, ids))
    sources = None
    if directory := Directory.behind(dataset):
        sources = np.array([directory.source_of(rows[row]) for row in range(len(rows))], object)
    return Examples(rows, all_labels, spec, sources), all_ids


def _conformed(batches: Iterable[np.ndarray], spec: InputSpec) -> Iterator[np.ndarray]:
    done = 0
    for batch in batches:
        yield (rows := kind_of(spec).conform(batch, done))
        if len(rows) != len(batch):
            raise DataError(f"The model takes rows of shape {spec.shape}, not {batch.shape[1:]}.")
        done += len(rows)


def _is_file(value: object) -> bool:
    """A file's bytes serve wherever its path does."""
    return isinstance(value, str | os.PathLike | BYTES)


def _are_arrays_of_mixed_shapes(items: Sequence[object]) -> bool:
    shapes = {a.shape if isinstance(a, np.ndarray) else None for a in items}
    return len(shapes) > 1 and None not in shapes


def _as_array(inputs: Any, spec: InputSpec) -> np.ndarray:
    if kind_of(spec).is_text:
        return np.asarray(inputs, object)
    if is_a(inputs, "numpy.ma", "MaskedArray") and np.ma.is_masked(inputs):
        return np.ma.filled(inputs.astype(np.float64), np.nan)
    try:
        array = np.asarray(inputs)
        if array.dtype.kind == "O" and array.ndim:
            array = array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(
            f"The model takes rows of numbers, each of shape {spec.shape}, but this "
            f"{type(inputs).__name__} does not make such an array: {error}"
        ) from error
    if array.dtype.kind in "OUS":
        found = "text" if array.dtype.kind != "O" else f"a {type(inputs).__name__}"
        other = "a pandas DataFrame" if spec.columns else "nested lists"
        raise DataError(
            f"The model takes rows of numbers, each of shape {spec.shape}, but got {found}. Pass "
            f"an array or {other}; read a file with tfboundary.data.load(path, spec=...)."
        )
    return array


def _from_examples(examples: Examples, spec: InputSpec) -> Examples:
    inputs = examples.inputs
    form = getattr(inputs, "shape", ())[1:], getattr(inputs, "dtype", None)
    if kind_of(spec).is_text:
        if not (given := kind_of(examples.spec)).is_text:
            require(type(given), spec, given.noun)
        inputs = inputs[:]
    elif examples.spec == spec and len(examples) and form == (spec.shape, spec.dtype):
        return Examples(inputs, None, spec, examples.sources, examples.groups)
    if examples.spec.columns and spec.columns and examples.spec.columns != spec.columns:
        inputs = _recoded(np.asarray(inputs[:]), examples.spec.columns, spec.columns)
    if examples.spec.rate and spec.rate and examples.spec.rate != spec.rate:
        raise DataError(
            f"These examples have {examples.spec.rate:g} samples a second, and the model takes "
            f"{spec.rate:g}. Load them from their source with the model's input spec."
        )
    if examples.spec.channels and spec.channels and examples.spec.channels != spec.channels:
        raise DataError(
            f"These examples have the channels {listing(examples.spec.channels)}, and the model "
            f"takes {listing(spec.channels)}. Load them from their source with its input spec."
        )
    return Examples(prepare(inputs, spec).inputs, None, spec, examples.sources, examples.groups)


def _recoded(rows: np.ndarray, given: tuple[Column, ...], wanted: tuple[Column, ...]) -> np.ndarray:
    """Rows of another table, matched by column name and by word. An unseen word is missing."""
    places = {(str(c), c.vocabulary is None): place for place, c in enumerate(given)}
    recoded = np.empty((len(rows), len(wanted)), np.float32)
    for values, column in zip(recoded.T, wanted, strict=True):
        if (place := places.get((str(column), column.vocabulary is None))) is None:
            kind = "numbers" if column.vocabulary is None else "text"
            raise DataError(
                f"These examples have no column {str(column)!r} of {kind}, which the model takes. "
                "Load them from their source with the model's input spec."
            )
        values[:] = rows[:, place]
        if column.vocabulary is not None:
            codes = {word: code for code, word in enumerate(column.vocabulary)}
            words = dict(enumerate(given[place].vocabulary or ()))
            values[:] = [codes.get(words[v], np.nan) if v in words else np.nan for v in values]
    return recoded


def _labelled_files(paths: Sequence[PathLike], labels: Any, spec: InputSpec) -> Examples:
    """A file's label goes to each of its windows."""
    files = [file._replace(label=at) for at, file in enumerate(from_paths(paths))]
    # The labels that a log has on its rows are not the ones asked for.
    rows = medium_for(spec).read(files, ReadOptions(dataclasses.replace(spec, label_column=None)))
    if len(rows) != len(files) and np.shape(labels)[:1] == (len(files),):
        labels = np.asarray(labels)[rows.labels]
    return dataclasses.replace(rows, labels=labels, spec=spec)


def _checked_rows(rows: Rows, spec: InputSpec) -> Rows:
    """Rows that are kept on disk, which are copied only if they have to be converted."""
    if not len(rows):
        raise DataError("The input is empty. Pass at least one row.")
    batches = _conformed(chunks(rows), spec)
    if tuple(rows.shape[1:]) != spec.shape or rows.dtype != spec.dtype:
        return collected(batches, spec)
    for _ in batches if rows.dtype.kind == "f" else ():  # They may hold NaN.
        pass
    return rows
