"""A model's answers as a CSV file for a spreadsheet."""

import collections
import csv
import os
import re
from typing import Any

import numpy as np

from tfboundary import data
from tfboundary.classifier.base import ExampleClassifier
from tfboundary.data.examples import Examples, batches, name_of
from tfboundary.data.kinds import kind_of
from tfboundary.paths import PathLike, atomic_path, check_output

_ANSWER = ("label", "confidence", "unknown", "nearest_source")
_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_NUMBER = re.compile(r"\s*[-+][\d.,]*(?:[eE][-+]?\d+)?\s*%?\s*")


def write_csv(model: ExampleClassifier, inputs: object, path: PathLike) -> int:
    """Classifies inputs into a CSV file, as `classify --csv` does, and returns how many.

    A row has the input's name, a table's own columns, and then `label`, `confidence`, `unknown` and
    `nearest_source`, and for text `nearest_text`. Where a table has one of those names, ours gains
    the prefix `predicted_`.

    Args:
        model: A `BoundaryModel` or a `runtime.Classifier`.
        inputs: A source as for `tfboundary.data.load`, anything that `explain` takes, or a list of
            `Examples`.
        path: The file, whose name ends in .csv.

    >>> tfb.report.write_csv(model, x[:3], "answers.csv")
    3
    """
    check_output(path, ".csv", [inputs])
    parts = _parts(model, inputs)
    own = list(dict.fromkeys(key for part in parts for key in _cells(part)))
    quotes = ("nearest_text",) * kind_of(model.spec).is_text
    taken = {header.strip().casefold() for header, _ in own}
    header = [_unused("input", "model_", taken), *(name for name, _ in own)]
    header += [_unused(name, "predicted_", taken) for name in (*_ANSWER, *quotes)]
    # Without the byte-order mark, Excel misreads all that is not ASCII.
    with (
        atomic_path(path) as scratch,
        open(scratch, "w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_as_text, header))
        for part in parts:
            cells = _cells(part)
            answers = (answer for batch in batches(part) for answer in model.explain(batch))
            for row, answer in enumerate(answers):
                nearest = next(n for n in answer.neighbors if n.label == answer.label)
                values = [
                    name_of(part, row),
                    *(cells[key][row] if key in cells else "" for key in own),
                    *(answer.label, f"{answer.confidence:.6f}", answer.unknown),
                    nearest.source or f"example {nearest.id}",
                    *(nearest.example.input or "" for _ in quotes),
                ]
                writer.writerow(map(_as_text, values))
    return sum(map(len, parts))


def _parts(model: ExampleClassifier, inputs: object) -> list[Examples]:
    listed: list[Any] = inputs if isinstance(inputs, list) else [inputs]
    if listed and all(isinstance(each, Examples) for each in listed):
        return listed
    if isinstance(inputs, str | os.PathLike) or hasattr(inputs, "columns"):
        split = next((s for s in ("test", "validation") if s in data.splits(inputs)), None)
        return [data.load(inputs, split, spec=model.spec, require_labels=False, keep_cells=True)]
    return [data.prepare(inputs, model.spec)]


def _cells(examples: Examples) -> dict[tuple[str, int], np.ndarray]:
    """A table's columns by their header, and by how many before them have the same."""
    seen, columns = collections.Counter[str](), {}
    own = [("text", examples.inputs[:])] if kind_of(examples.spec).is_text else []
    for header, column in examples.cells or own:
        columns[header, seen[header]] = column
        seen[header] += 1
    return columns


def _unused(name: str, prefix: str, taken: set[str]) -> str:
    return _unused(prefix + name, prefix, taken) if name in taken else name


def _as_text(value: object) -> str:
    """Marks with an apostrophe what a spreadsheet would run as a formula."""
    text = str(value)
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
