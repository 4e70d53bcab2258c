"""libsvm files: a label, then index:value pairs, with zeros left out."""

import bisect
import dataclasses
import io
import logging
import math
import re
from typing import TYPE_CHECKING

import numpy as np

from tfboundary.data.arrays.npz import array_examples
from tfboundary.data.examples import Examples
from tfboundary.data.reading import (
    File,
    ReadOptions,
    UnlabelledError,
    library,
    open_text,
    row_sources,
)
from tfboundary.data.spec import Column, InputSpec
from tfboundary.data.tables.cells import check_size
from tfboundary.errors import DataError

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

_LOG = logging.getLogger("tfboundary")
_PAIRS = re.compile(r"([-+.\deE]+\s+)?(qid:\d+\s+)?\d+:[^\s:,;]+(\s+\d+:|$)")
_SNIFFED_LINES = 20


def _content(line: str) -> str:
    return line.partition("#")[0].strip(" \t\r\n\x1a")


def is_libsvm(file: File) -> bool:
    """Tells by the ASCII near its start, since these files are published without an ending."""
    with file.open() as stream:
        lines = stream.read(2**17).decode("ascii", "ignore").replace("\0", "").splitlines()
    # A row of zeros is a label alone.
    telling = [line for line in map(_content, lines) if re.search(r"[\s:]", line)][:_SNIFFED_LINES]
    return 2 * sum(bool(_PAIRS.match(line)) for line in telling) > len(telling)


def read_libsvm(file: File, options: ReadOptions) -> Examples:
    with file.open() as stream, open_text(stream, file.name) as text:
        lines = {n: content for n, line in enumerate(text, 1) if (content := _content(line))}
    has_labels = not all(":" in line.split(maxsplit=1)[0] for line in lines.values())
    if not has_labels:
        if options.require_labels:
            raise UnlabelledError(f"{file.name} has no labels. Start each line with one.")
        lines = {number: f"0 {line}" for number, line in lines.items()}
    matrix, labels = _parse(lines, file.name)
    check_size(len(labels), matrix.shape[1], file.name)
    first = 0 if (matrix.indices == 0).any() else 1
    columns = tuple(Column(str(index)) for index in range(first, matrix.shape[1]))
    spec = options.spec or InputSpec("table", (len(columns),), "float32", columns)
    rows = _dense(matrix, _indices(spec, first, file.name), file.name).reshape(-1, *spec.shape)
    examples = array_examples(rows, labels if has_labels else None, file.name, options, spec)
    return dataclasses.replace(examples, sources=row_sources(file.name, np.array(list(lines))))


def _parse(lines: dict[int, str], name: str) -> tuple["csr_matrix", np.ndarray]:
    load = library("sklearn.datasets", "scikit-learn", "libsvm").load_svmlight_file

    def parse(count: int) -> "tuple[csr_matrix, np.ndarray] | Exception":
        content = "\n".join(list(lines.values())[:count]).encode()
        try:
            return load(io.BytesIO(content), dtype=np.float32, zero_based=True)
        except (ValueError, OverflowError) as error:
            return error

    if not isinstance(result := parse(len(lines)), Exception):
        return result
    # scikit-learn does not say where.
    good = bisect.bisect(range(1, len(lines)), 0, key=lambda n: isinstance(parse(n), Exception))
    raise DataError(
        f"{name}, line {list(lines)[good]}, is not valid libsvm ({result}). A line is a numeric "
        "label, then index:value pairs with rising indices."
    )


def _indices(spec: InputSpec, first: int, name: str) -> np.ndarray:
    """The libsvm index of each of the model's features, which training kept as their names."""
    if any(column.vocabulary is not None for column in spec.columns):
        raise DataError(f"The model takes text columns, which {name} cannot hold. Pass a CSV file.")
    if spec.columns and all(re.fullmatch(r"[0-9]{1,9}", c.name) for c in spec.columns):
        return np.array([int(column.name) for column in spec.columns])
    return first + np.arange(math.prod(spec.shape))


def _dense(matrix: "csr_matrix", indices: np.ndarray, name: str) -> np.ndarray:
    check_size(matrix.shape[0], len(indices), name)
    unknown = matrix.indices[~np.isin(matrix.indices, indices)]
    if len(unknown):
        problem = (
            f"{name} uses feature {unknown.max()}, but the model's features are {indices.min()} to "
            f"{indices.max()}"
        )
        is_one_up = indices.min() == 0 < matrix.indices.min() and unknown.max() == len(indices)
        if unknown.min() == 0 or is_one_up:
            raise DataError(f"{problem}: one counts from zero and one does not. Renumber the file.")
        # In sparse data, a rare feature may well be absent from the training file.
        if len(unknown) > 0.05 * len(matrix.indices):
            raise DataError(f"{problem}. Pass a file with the features that it was trained on.")
        _LOG.warning("%s. Others are ignored.", problem)
    matrix.resize(matrix.shape[0], max(matrix.shape[1], indices.max() + 1))
    return matrix[:, indices].toarray()
