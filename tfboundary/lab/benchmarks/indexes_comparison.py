"""The boundary indexes beside exact search, locality-sensitive hashing and HNSW."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from tfboundary.errors import BoundaryError, DataError
from tfboundary.lab.benchmarks.indexes_timing import Row, as_points, best_times, error_percent
from tfboundary.neighbors import (
    BoundaryForestClassifier,
    BoundarySetClassifier,
    BoundaryTreeClassifier,
)

_HNSW = "FAISS HNSW"
# A baseline's table rows run from its fastest setting to its most accurate.
_HNSW_LINKS = (4, 8, 32)
_HNSW_EF_SEARCH = (1, 4, 16, 64)
_LSH_BITS = (32, 128, 512)
_EXACT_K = (1, 5)


@dataclasses.dataclass
class _Entry:
    """One row of the table: a built index, with one way to query it."""

    name: str
    setting: str
    stored: int
    build_seconds: float
    predict: Callable[[np.ndarray], np.ndarray]


def compare_indexes(
    x_train: np.ndarray,
    y_train: np.ndarray,
    x_test: np.ndarray,
    y_test: np.ndarray,
    selected: np.ndarray | None = None,
) -> list[Row]:
    """Tabulates error, size and speed, with every index on one thread.

    A query time is for labelling all of `x_test` in one call. The FAISS indexes answer with the
    label of the nearest row that they find.

    Args:
        x_train: The rows to index.
        y_train: Their labels.
        x_test: The queries.
        y_test: Their labels.
        selected: Row numbers of examples chosen beforehand, which become one more set. The time
            taken to choose them is not in its build time.

    Returns:
        A row for each index and setting. The last two columns compare it with the fastest HNSW
        setting, whose own row shows 1 and 0.
    """
    faiss = _import_faiss()
    x_train, x_test, y_train = as_points(x_train), as_points(x_test), np.asarray(y_train)
    if selected is not None and not (
        len(selected) and np.isin(selected, range(len(x_train))).all()
    ):
        raise DataError(f"selected must hold row numbers from 0 to {len(x_train) - 1}.")
    with threadpool_limits(1):
        entries = [
            *_boundary_entries(faiss, x_train, y_train, selected),
            *_exact_entries(faiss, x_train, y_train),
            *_approximate_entries(faiss, x_train, y_train),
        ]
        seconds, answers = best_times(
            {number: partial(entry.predict, x_test) for number, entry in enumerate(entries)}
        )
    errors = {number: error_percent(labels, y_test) for number, labels in answers.items()}
    hnsw = min(
        (n for n, entry in enumerate(entries) if entry.name == _HNSW), key=seconds.__getitem__
    )
    return [
        {
            "Index": entry.name,
            "Setting": entry.setting,
            "Error %": errors[number],
            "Stored examples": entry.stored,
            "Build (ms)": 1e3 * entry.build_seconds,
            "Query (µs)": 1e6 * seconds[number] / len(x_test),
            "Queries a second": round(len(x_test) / seconds[number]),
            "Speed over fastest HNSW": seconds[hnsw] / seconds[number],
            "Error minus fastest HNSW's": errors[number] - errors[hnsw],
        }
        for number, entry in enumerate(entries)
    ]


def _import_faiss() -> Any:
    try:
        import faiss
    except ImportError as error:
        raise BoundaryError("This benchmark needs FAISS: pip install faiss-cpu") from error
    return faiss


def _boundary_entries(
    faiss: Any, x: np.ndarray, y: np.ndarray, selected: np.ndarray | None
) -> Iterator[_Entry]:
    """Yields each of our indexes, and FAISS's flat scan over the same stored examples."""
    forest = BoundaryForestClassifier(50, max_children=50, random_state=0)
    plans = {
        ("Boundary set", "online"): (BoundarySetClassifier(), x, y),
        ("Boundary tree", "no child limit"): (BoundaryTreeClassifier(), x, y),
        ("Boundary forest", "50 trees, 50 children"): (forest, x, y),
    }
    if selected is not None:
        given = BoundarySetClassifier(store_all=True)
        plans["Boundary set", "selected"] = (given, x[selected], y[selected])
    for index, rows, labels in plans.values():
        index.fit(rows[:200], labels[:200])  # A slow build runs only once, so compile first.
    seconds, _ = best_times({key: partial(plan[0].fit, *plan[1:]) for key, plan in plans.items()})
    for (name, setting), (index, rows, labels) in plans.items():
        ids = index.ids_
        yield _Entry(name, setting, len(ids), seconds[name, setting], index.predict)
        yield _flat_entry(
            faiss, f"examples of the {name.lower()} ({setting})", rows[ids], labels[ids]
        )


def _exact_entries(faiss: Any, x: np.ndarray, y: np.ndarray) -> Iterator[_Entry]:
    models = {f"k={k}, brute force": KNeighborsClassifier(k, algorithm="brute") for k in _EXACT_K}
    if x.shape[1] <= 32:  # In few dimensions, a k-d tree can be far faster than a scan.
        models["k=1, k-d tree"] = KNeighborsClassifier(1, algorithm="kd_tree")
    seconds, _ = best_times({key: partial(model.fit, x, y) for key, model in models.items()})
    for setting, model in models.items():
        yield _Entry("scikit-learn k-NN", setting, len(x), seconds[setting], model.predict)
    yield _flat_entry(faiss, "all rows", x, y)


def _flat_entry(faiss: Any, setting: str, x: np.ndarray, y: np.ndarray) -> _Entry:
    seconds, built = best_times({0: lambda: _filled(faiss.IndexFlatL2(x.shape[1]), x)})
    return _Entry("FAISS flat", setting, len(x), seconds[0], partial(_search, built[0], y, None))


def _approximate_entries(faiss: Any, x: np.ndarray, y: np.ndarray) -> Iterator[_Entry]:
    def hashed(bits: int) -> Any:
        # Rotated at random and cut at each median, so that every bit halves the data.
        return _filled(faiss.IndexLSH(x.shape[1], bits, True, True), x)

    def graph(links: int) -> Any:
        return _filled(faiss.IndexHNSWFlat(x.shape[1], links), x)

    seconds, built = best_times({bits: partial(hashed, bits) for bits in _LSH_BITS})
    for bits, index in built.items():
        search = partial(_search, index, y, None)
        yield _Entry("FAISS LSH", f"{bits} bits", len(x), seconds[bits], search)

    seconds, built = best_times({links: partial(graph, links) for links in _HNSW_LINKS})
    for links, index in built.items():
        for ef in _HNSW_EF_SEARCH:
            search = partial(_search, index, y, faiss.SearchParametersHNSW(efSearch=ef))
            yield _Entry(_HNSW, f"M={links}, efSearch={ef}", len(x), seconds[links], search)


def _filled(index: Any, x: np.ndarray) -> Any:
    index.train(x)
    index.add(x)
    return index


def _search(index: Any, labels: np.ndarray, parameters: Any, queries: np.ndarray) -> np.ndarray:
    return labels.take(index.search(queries, 1, params=parameters)[1][:, 0])
