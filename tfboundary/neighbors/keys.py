"""Keys: a float32 squared distance in the high half of an int64, and an index in the low half.

Non-negative floats sort as their bits do, so the lowest key is the nearest candidate, ties going to
the lower index, and a search needs no unpredictable branch.
"""

import numpy as np

from tfboundary.neighbors.compiling import inlined

INDEX_BITS = 0xFFFFFFFF
NO_KEY = 0x7F800000 << 32  # An infinite distance.


def key_rows(keys: np.ndarray) -> np.ndarray:
    return keys & INDEX_BITS


def key_distances(keys: np.ndarray, metric: str) -> np.ndarray:
    squared = (keys >> 32).astype(np.int32).view(np.float32).astype(np.float64)
    # Between unit vectors, |a - b|² = 2 (1 - cos).
    return squared / 2 if metric == "cosine" else np.sqrt(squared)


@inlined
def offer(best: np.ndarray, query: int, key: int) -> None:
    """Puts `key` in the sorted list `best[query]`, if it is low enough and not yet there."""
    last = best.shape[1] - 1
    if key >= best[query, last]:
        return
    place = last
    while place > 0 and best[query, place - 1] >= key:
        place -= 1
    if best[query, place] == key:
        return
    for moved in range(last, place, -1):
        best[query, moved] = best[query, moved - 1]
    best[query, place] = key
