"""Runs independent calls to compiled code on threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from joblib import effective_n_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")

# With fewer rows than this, starting a thread costs more than it saves.
MIN_ROWS_A_THREAD = 128
_SCRATCH_CELLS = 1 << 18


def run_each(
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """Returns `work(item)` for each item, in order."""
    threads = min(_thread_count(n_jobs), len(items))
    if threads <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def map_rows(
    work: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, n_jobs: int | None, cells: int
) -> np.ndarray:
    """Applies `work` to slices of `rows` and joins the results.

    Slices are short enough to bound the scratch memory of work that needs `cells` values a row.
    """
    share = -(-len(rows) // _thread_count(n_jobs))
    step = max(MIN_ROWS_A_THREAD, min(share, _SCRATCH_CELLS // cells))
    if step >= len(rows):
        return work(rows)
    slices = [rows[start : start + step] for start in range(0, len(rows), step)]
    return np.concatenate(run_each(work, slices, n_jobs))


def _thread_count(n_jobs: int | None) -> int:
    return 1 if n_jobs is None else effective_n_jobs(n_jobs)
