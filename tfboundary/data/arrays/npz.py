"""Arrays and their labels, as NumPy's .npz and .npy files hold them."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tfboundary.data import limits
from tfboundary.data.examples import Examples
from tfboundary.data.kinds import kind_of
from tfboundary.data.labels import as_labels
from tfboundary.data.reading import (
    ReadOptions,
    Source,
    UnlabelledError,
    faults_explained,
    listing,
    on_disk,
    row_sources,
)
from tfboundary.data.spec import InputSpec
from tfboundary.data.words import INPUT_WORDS, LABEL_WORDS, split_named
from tfboundary.errors import DataError

_Role = tuple[str | None, str]
_Array = TypeVar("_Array")


def array_examples(
    inputs: np.ndarray,
    labels: np.ndarray | None,
    name: str,
    options: ReadOptions,
    spec: InputSpec | None = None,
) -> Examples:
    """Checks the arrays that the file `name` holds."""
    if labels is None and options.require_labels:
        raise UnlabelledError(f"{name} has no labels. Save an .npz file with arrays named x and y.")
    try:
        if (spec := spec or options.spec) is None and inputs.ndim < 2:
            inputs = inputs.reshape(-1, 1)
        spec = spec or InputSpec.of(inputs.shape[1:], inputs.dtype)
        if (rows := kind_of(spec).examples_in(inputs, name)).sources is not None and labels is None:
            return rows
        inputs = np.asarray(rows.inputs)
        if labels is not None:  # MATLAB saves a vector as one row.
            is_row = labels.shape == (1, len(inputs))
            labels = as_labels(labels[0] if is_row else labels, len(inputs))
    except DataError as error:
        raise DataError(f"{name}: {error}") from None
    return Examples(inputs, labels, spec, row_sources(name, np.arange(len(inputs))))


def _check_size(size: int, name: str) -> None:
    if size > limits.MAX_ARRAY_BYTES:
        raise DataError(f"{name} is over the limit of {limits.MAX_ARRAY_BYTES >> 30} GiB an array.")


@contextlib.contextmanager
def _loaded(path: Path) -> Iterator[Any]:
    kind = "a NumPy file of numbers or strings. It may be truncated, or hold pickled objects"
    with on_disk(path)() as stream, faults_explained(path.name, kind):
        try:
            yield np.load(stream, allow_pickle=False)
        except MemoryError as error:  # A damaged header may claim any size.
            raise ValueError(error) from error


def open_npy(path: Path) -> Source:
    def read(options: ReadOptions) -> Examples:
        _check_size(path.stat().st_size, path.name)
        with _loaded(path) as inputs:
            return array_examples(inputs, None, path.name, options)

    return {None: read}


def _role(member: str) -> _Role | None:
    """The split, and "x" or "y", that a name such as x_train or trainLabels stands for."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", member).lower()
    words = [word for word in re.split(r"[\W_]+|(?<=^[xy])(?=[tv])", name) if word]
    split = next(filter(None, map(split_named, words)), None)
    rest = "_".join(word for word in words if not split_named(word))
    if rest in INPUT_WORDS or rest == "arr_0":
        return split, "x"
    return (split, "y") if rest in LABEL_WORDS or rest == "arr_1" else None


def by_split(arrays: dict[_Role, _Array]) -> dict[_Role, _Array]:
    """Those that name no split are for training, unless others are: then they may be the whole."""
    named = {role: array for role, array in arrays.items() if role[0]}
    return {("train", part): array for (split, part), array in arrays.items() if not split} | named


def open_npz(path: Path) -> Source:
    with _loaded(path) as archive:
        members = archive.files
        _check_size(max((each.file_size for each in archive.zip.infolist()), default=0), path.name)
    roles: dict[_Role, str] = {}
    for member in members:
        role = _role(member)
        if role and roles.setdefault(role, member) != member:
            raise DataError(f"{path.name} has both {roles[role]} and {member}. Keep only one.")
    if (None, "x") in roles and any(split for split, _ in roles):
        roles = by_split(roles)
    if not roles and len(members) == 1:
        roles = {(None, "x"): members[0]}
    source = {
        split: functools.partial(_read_npz, path, member, roles.get((split, "y")))
        for (split, part), member in roles.items()
        if part == "x"
    }
    if not source:
        names = listing(members) or "nothing"
        raise DataError(
            f"{path.name} holds {names}. Name the arrays x and y, or x_train, y_train, x_test "
            "and y_test."
        )
    return source


def _read_npz(path: Path, inputs: str, labels: str | None, options: ReadOptions) -> Examples:
    with _loaded(path) as archive:
        x, y = np.asarray(archive[inputs]), None if labels is None else np.asarray(archive[labels])
    # Each split counts its rows from zero, so the array's name tells them apart.
    is_split = (_role(inputs) or (None,))[0] is not None
    name = f"{path.name}/{inputs}" if is_split else path.name
    return array_examples(x, y, name, options)
