"""Names for integer labels, as TFDS and Keras's directory datasets have. The labels stay."""

import dataclasses
import itertools
import re
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from tfboundary.data.spec import InputSpec

Labels = TypeVar("Labels")


def shown(label: object, spec: InputSpec) -> str:
    """A label as people should see it."""
    is_number = re.fullmatch(r"0|[1-9][0-9]{0,9}", text := str(label))
    return spec.class_names[int(text)] if is_number and int(text) < len(spec.class_names) else text


def unnamed(labels: Iterable[object], spec: InputSpec) -> InputSpec:
    """Without the names of these labels, which are then shown as their numbers."""
    gone = set(map(str, labels))
    names = (str(n) if str(n) in gone else name for n, name in enumerate(spec.class_names))
    return dataclasses.replace(spec, class_names=tuple(names))


def renamed(spec: InputSpec, names: tuple[str, ...]) -> InputSpec:
    """With the names that `unnamed` took away put back, where `names` has them."""
    pairs = itertools.zip_longest(spec.class_names, names)
    restored = (
        (new or old) if old in (None, str(n)) else old for n, (old, new) in enumerate(pairs)
    )
    return dataclasses.replace(spec, class_names=tuple(restored))


def numbered(labels: Labels, spec: InputSpec, are_names: bool = False) -> Labels | np.ndarray:
    """The labels with each class's name replaced by its number.

    A name such as "2" could be a label itself, so it counts only if all `are_names`.
    """
    if not spec.class_names or (array := np.asarray(labels)).dtype.kind not in "UO":
        return labels
    numbers = {name: number for number, name in enumerate(spec.class_names)}
    given = array.ravel().tolist()
    if not (are_names and numbers.keys() >= set(given)):
        numbers = {name: number for name, number in numbers.items() if not name.isdigit()}
    if numbers.keys().isdisjoint(given):
        return labels
    replaced = np.array([numbers.get(label, label) for label in given])
    return replaced.reshape(array.shape) if array.ndim else replaced[0]


def translated(
    labels: list[Any], source: InputSpec, target: InputSpec, classes: np.ndarray
) -> list[Any]:
    """One model's labels for another, which has these `classes` and may number them otherwise."""
    has_names = target.class_names or any(isinstance(name, str) for name in classes.tolist())
    if not (source.class_names and has_names):
        return labels
    numbers = {name: str(number) for number, name in enumerate(target.class_names)}
    return [numbers.get(name, name) for name in (shown(label, source) for label in labels)]
