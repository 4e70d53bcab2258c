"""libsvm files: a label, then index:value pairs, with zeros left out."""

import io
import logging
import math
import re
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from tfboundary.data.arrays.npz import array_examples
from tfboundary.data.examples import Examples
from tfboundary.data.reading import Options, row_sources
from tfboundary.data.spec import Column, InputSpec
from tfboundary.data.tables.cells import check_table_size
from tfboundary.errors import DataError

_log = logging.getLogger("tfboundary")
_PAIRS = re.compile(r"([-+.\deE]+\s+)?(qid:\d+\s+)?\d+:[^\s:,;]+(\s+\d+:|$)")
_SNIFFED_LINES = 20


def _content(line: str) -> str:
    return line.partition("#")[0].strip(" \t\r\n\x1a")


def is_libsvm(start: str) -> bool:
    """Tells by content, since these files are published without an ending."""
    lines = [_content(line) for line in start.splitlines()]
    # A row of zeros is a label alone.
    telling = [line for line in lines if re.search(r"[\s:]", line)][:_SNIFFED_LINES]
    return 2 * sum(bool(_PAIRS.match(line)) for line in telling) > len(telling)


def read_libsvm(file: TextIO, path: Path, options: Options) -> Examples:
    lines = {n: content for n, line in enumerate(file, 1) if (content := _content(line))}
    has_labels = not all(":" in line.split(maxsplit=1)[0] for line in lines.values())
    if not has_labels:
        if options.require_labels:
            raise DataError(f"{path.name} has no labels. Start each line with one.")
        lines = {number: f"0 {line}" for number, line in lines.items()}
    matrix, labels = _parse(lines, path.name)
    check_table_size(len(labels), matrix.shape[1], path.name)
    first = 0 if (matrix.indices == 0).any() else 1
    spec = options.spec
    if spec is None:
        columns = tuple(Column(str(index)) for index in range(first, matrix.shape[1]))
        spec = InputSpec("table", (len(columns),), "float32", columns)
    rows = _dense(matrix, _indices(spec, first, path.name), path.name).reshape(-1, *spec.shape)
    checked = array_examples(rows, labels, path.name, Options(spec))
    sources = row_sources(path.name, lines)
    return Examples(checked.inputs, checked.labels if has_labels else None, spec, sources)


def _parse(lines: dict[int, str], name: str) -> tuple[Any, np.ndarray]:
    try:
        from sklearn.datasets import load_svmlight_file
    except ImportError as error:
        raise DataError("Reading libsvm needs scikit-learn: pip install scikit-learn") from error

    def parse(numbers: list[int]) -> tuple[Any, np.ndarray]:
        content = "\n".join(lines[number] for number in numbers).encode()
        return load_svmlight_file(io.BytesIO(content), dtype=np.float32, zero_based=True)

    suspects = list(lines)
    try:
        return parse(suspects)
    except (ValueError, OverflowError) as error:
        # scikit-learn does not say where, so halve until one line is left.
        while len(suspects) > 1:
            half = len(suspects) // 2
            try:
                parse(suspects[:half])
                suspects = suspects[half:]
            except (ValueError, OverflowError):
                suspects = suspects[:half]
        raise DataError(
            f"{name}, line {suspects[0]}, is not valid libsvm ({error}). A line is a numeric "
            "label, then index:value pairs with rising indices."
        ) from error


def _indices(spec: InputSpec, first: int, name: str) -> np.ndarray:
    """The libsvm index of each of the model's features."""
    if any(column.vocabulary is not None for column in spec.columns):
        raise DataError(f"The model takes text columns, which {name} cannot hold. Pass a CSV file.")
    if spec.columns and all(re.fullmatch(r"[0-9]{1,9}", c.name) for c in spec.columns):
        return np.array([int(column.name) for column in spec.columns])
    return first + np.arange(math.prod(spec.shape))


def _dense(matrix: Any, indices: np.ndarray, name: str) -> np.ndarray:
    check_table_size(matrix.shape[0], len(indices), name)
    is_unknown = ~np.isin(matrix.indices, indices)
    if is_unknown.any():
        problem = (
            f"{name} uses feature {matrix.indices[is_unknown].max()}, but the model's features "
            f"are {indices.min()} to {indices.max()}"
        )
        # In sparse data, a rare feature may well be absent from the training file.
        if is_unknown.mean() > 0.05:
            raise DataError(f"{problem}. Pass a file with the features that it was trained on.")
        _log.warning("%s. Others are ignored.", problem)
    matrix.resize(matrix.shape[0], max(matrix.shape[1], indices.max() + 1))
    return matrix[:, indices].toarray()
