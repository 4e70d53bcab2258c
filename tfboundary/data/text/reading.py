"""Reads texts, from files that hold one each or from a table's column of them."""

import functools
import io
import logging
import statistics
import unicodedata
from collections.abc import Sequence
from typing import IO

import numpy as np

from tfboundary.data.each_file import read_each
from tfboundary.data.examples import Examples
from tfboundary.data.limits import MAX_TEXT_CHARACTERS
from tfboundary.data.reading import File, ReadOptions, label_array, listing, open_text
from tfboundary.data.tables import features
from tfboundary.data.tables.cells import TextTable
from tfboundary.data.tables.label_column import choices, named_as_labels
from tfboundary.data.text.kind import Text, checked, text_spec, tidied
from tfboundary.data.words import name_key
from tfboundary.errors import DataError

_LOG = logging.getLogger("tfboundary")
_TEXT_NAMES = frozenset(
    ["text", "sentence", "message", "body", "content", "utterance", "query", "question", "review"]
)
_TOPIC_NAMES = frozenset(["category", "intent", "topic", "sentiment"])
_SAMPLED_VALUES = 200
_SENTENCE_WORDS, _PHRASE_WORDS = 3, 1.5
# Beside more useful columns than this, sentences are taken for notes on the rows.
_MOST_NUMBERS, _MOST_COLUMNS = 1, 6


def read(files: Sequence[File], options: ReadOptions) -> Examples:
    decoded = [file._replace(open=functools.partial(_decoded, file)) for file in files]
    found = read_each(decoded, lambda text: tidied(text.read()), options, "texts")
    names, labels, texts = zip(
        *((file.name, file.label, text) for file, text in found), strict=True
    )
    spec = options.spec or text_spec()
    return Examples(np.array(texts, object), label_array(labels), spec, np.array(names))


def _decoded(file: File) -> IO:
    with file.open() as stream, open_text(stream, file.name) as text:
        return io.StringIO(text.read(MAX_TEXT_CHARACTERS + 1))


def find_text(table: TextTable, options: ReadOptions) -> int | None:
    """The column to classify, or None if the table's examples are rows of values."""
    spec = options.spec
    if spec and not Text.describes(spec):
        return None
    if options.text_column:
        if (column := table.find(options.text_column)) is None:
            raise DataError(choices(table, f"has no column {options.text_column!r}", "text_column"))
    elif spec:
        column = _for_model(table, spec.text_column, options.label_column or spec.label_column)
    else:
        column = None if options.text_column == "" else _inferred(table, options.label_column)
    topics = [c for c, name in enumerate(table.headers) if name_key(name) in _TOPIC_NAMES]
    if column is not None and table.declared_label is None and len(topics) == 1:
        table.declared_label = topics[0]
    return column


def without_long_texts(table: TextTable, column: int) -> TextTable:
    cells = table.typed(column)
    is_long = np.array([len(value) > MAX_TEXT_CHARACTERS for value in cells.values])[cells.codes]
    if is_long.all() or not is_long.any():
        return table
    lines = listing(table.lines[is_long])
    _LOG.warning("%s: skipped the texts that are too long, on line %s.", table.name, lines)
    return table.take(~is_long)


def texts_in(table: TextTable, column: int) -> np.ndarray:
    names = [f"The text in {table.name}, line {line}," for line in table.lines]
    return checked(table.typed(column).tolist(), names)


def warn_of_unused(table: TextTable, text: int, label: int | None) -> None:
    others = (column for column in range(len(table.names)) if column not in (text, label))
    useful = [c for c in others if not features.why_useless(table, c) or _is_prose(table, c)]
    if useful:
        _LOG.warning(
            "%s: classifying the text in %r, without %s. Set text_column to choose another, or to "
            '"" to learn from the other columns instead.',
            *(table.name, table.names[text], listing(repr(table.names[c]) for c in useful)),
        )


def _for_model(table: TextTable, trained_on: str | None, label: str | None) -> int:
    if trained_on and (column := table.find(trained_on)) is not None:
        return column
    free = [c for c in _unlabelled(table, label) if table.names[c] != features.LABEL_SOURCE]
    found = free if len(free) == 1 else [c for c in free if _is_prose(table, c)]
    if len(found) != 1 or not features.is_text(table, found[0]):
        problem = f"has no column {trained_on!r}, which held the text in training"
        raise DataError(
            choices(table, problem if trained_on else "does not show its text", "text_column")
        )
    if trained_on and table.headers[found[0]]:
        message = "%s has no column %r, so the text is taken from %r."
        _LOG.warning(message, table.name, trained_on, table.names[found[0]])
    return found[0]


def _inferred(table: TextTable, label: str | None) -> int | None:
    free = _unlabelled(table, label)
    worded = [c for c in free if c not in table.plain and _words(table, c) >= _PHRASE_WORDS]
    named = [c for c in worded if name_key(table.headers[c]) in _TEXT_NAMES]
    varied = [c for c in worded if _is_varied(table, c) and not features.measures(table, c)]
    if not (named or varied):
        return None
    best = max(named or varied, key=lambda column: _words(table, column))
    useful = [c for c in free if c not in (best, *varied) and not features.why_useless(table, c)]
    spare = len(free) == len(table.names)  # One of them is then the label.
    if len(useful) <= spare or (named and _is_prose(table, best)):
        return best
    if not (sentences := [column for column in varied if _is_prose(table, column)]):
        return None
    best = max(sentences, key=lambda column: _words(table, column))
    numbers = sum(not features.is_text(table, column) for column in useful)
    cells = table.some_cells(best)
    is_sparse = "" in cells.values and cells.counts[cells.values.index("")] > len(cells.codes) / 4
    if numbers <= _MOST_NUMBERS and len(useful) <= _MOST_COLUMNS and not is_sparse:
        return best
    message = "%s: learning from its other columns, not the text in %r. For that, set text_column."
    _LOG.warning(message, table.name, table.names[best])
    return None


def _unlabelled(table: TextTable, label: str | None) -> list[int]:
    every = list(range(len(table.names)))
    taken = [table.find(label)] if label else named_as_labels(table, every)
    return [column for column in every if column not in taken]


def _is_varied(table: TextTable, column: int) -> bool:
    cells = table.some_cells(column)
    filled = cells.counts[list(map(bool, cells.values))]
    return 2 * len(filled) > filled.sum() and not features.ID_HEADER.fullmatch(table.names[column])


def _is_prose(table: TextTable, column: int) -> bool:
    """Names and addresses have several words too, but give each a capital."""
    return column not in table.plain and _words(table, column, titles=False) >= _SENTENCE_WORDS


def _words(table: TextTable, column: int, titles: bool = True) -> float:
    """The mean number in a cell. In a script without case or spaces, three letters make one."""

    def count(value: str) -> float:
        words = [word for word in value.split() if any(map(str.isalpha, word))]
        caseless = sum(unicodedata.category(letter) == "Lo" for letter in value[:200])
        return max(sum(titles or not word.istitle() for word in words), caseless / 3)

    values = list(filter(None, table.some_cells(column).values[:_SAMPLED_VALUES]))
    return statistics.fmean(map(count, values or [""]))
