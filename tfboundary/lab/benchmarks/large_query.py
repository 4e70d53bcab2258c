"""A query of a file with many stored examples, against a bare search in the same runtime."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.data.spec import InputSpec
from tfboundary.lab.benchmarks.inputs import Row
from tfboundary.lab.benchmarks.timing import medians, ratio_row
from tfboundary.litert import assembly
from tfboundary.litert.flatbuffer import ModelBuilder, unpack
from tfboundary.litert.graph import BATCH, Graph
from tfboundary.litert.layout import Layout
from tfboundary.litert.session import open_interpreter
from tfboundary.store.store import Store, StoredExample

_STORED, _QUERIES = 10_000, 200
_WIDTHS_AND_CLASSES = (20, 10), (256, 10), (64, 1000)


def large_queries() -> Iterator[Row]:
    """On made-up clusters, behind an encoder that costs nothing."""
    for width, classes in _WIDTHS_AND_CLASSES:
        what = f"{_QUERIES} queries of {_STORED:,} examples, {width} wide, in {classes:,} classes"
        yield ratio_row(what, "A matmul and top-k", *_seconds(width, classes))


def _bare_file(stored: np.ndarray, searches: bool) -> bytes:
    """An encoder of one operator, and perhaps a matrix product and a top five after it."""
    model = ModelBuilder(schema.ModelT(buffers=[schema.BufferT()]), Layout())
    graph = Graph(model, "classify")
    result = graph.each("NEG", graph.input("inputs", (BATCH, stored.shape[1]), "float32"))
    if searches:
        factors, options = (
            [result, 2 * stored, -np.square(stored).sum(axis=1)],
            schema.FullyConnectedOptionsT(),
        )
        scores = graph.op("FULLY_CONNECTED", factors, (BATCH, len(stored)), "float32", options)
        result = graph.top(scores, 5)[1]
    graph.sign({"result": result})
    return bytes(model.pack({}))


def _seconds(width: int, classes: int) -> list[float]:
    """Of all the queries together, so that the few which need a whole scan count."""
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=_STORED + _QUERIES)
    rows = random.normal(random.normal(size=(classes, width))[labels], 0.3).astype(np.float32)
    stored, queries = rows[:_STORED], -rows[_STORED:, None]
    examples = tuple(StoredExample(n, int(labels[n]), row) for n, row in enumerate(stored))
    store = Store(
        InputSpec.of((width,), "float32"), np.arange(classes), examples, "", next_id=_STORED
    )
    ours = assembly.assemble(unpack(_bare_file(stored, False)), Layout(), store)
    runners = [
        open_interpreter(each, 1).get_signature_runner("classify")
        for each in (ours, _bare_file(stored, True))
    ]

    def ask(place: int) -> None:
        for query in queries:
            runners[place](inputs=query)

    return medians(partial(ask, 0), partial(ask, 1), calls=5)
