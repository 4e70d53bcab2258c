"""Finds rows that are copies of one another, also pictures that were resized or saved again."""

import dataclasses
import hashlib
import logging

import numpy as np
from scipy import sparse, spatial

from tfboundary.data.examples import Examples, bytes_of, chunks
from tfboundary.data.kinds import kind_of

_LOG = logging.getLogger("tfboundary")
# Between unit sketches: a JPEG of quality 30 moves 0.03, and another shot of a scene 0.25 or more.
_RADIUS = 0.2
_SEARCH_WIDTH, _SEARCH_SAMPLE, _CANDIDATES = 24, 500, 4
# With fewer distinct rows than this, or than this share, repeats are the nature of the data.
_FEWEST_DISTINCT, _SMALLEST_DISTINCT_SHARE = 10, 0.1
_MANY = 0.05


def copies(*parts: Examples) -> np.ndarray:
    """A number for each row of `parts`, one after another, that only copies of one input share."""
    kind, digests, sketches = kind_of(parts[0].spec), [], []
    for chunk in (chunk for part in parts for chunk in chunks(part.inputs)):
        digests += [hashlib.blake2b(bytes_of(row), digest_size=16).digest() for row in chunk]
        if (own := kind.sketches(chunk)) is not None:
            sketches.append(own)
    _, distinct, groups = np.unique(digests, return_index=True, return_inverse=True)
    return _close_groups(np.concatenate(sketches)[distinct])[groups] if sketches else groups


def with_copies_grouped(examples: Examples) -> Examples:
    """`examples`, with `groups` that keep copies on one side of a split. Says if they are many."""
    rows, groups = len(examples), copies(examples)
    distinct = len(np.unique(groups))
    if distinct == rows or distinct < max(_FEWEST_DISTINCT, _SMALLEST_DISTINCT_SHARE * rows):
        return examples
    if rows - distinct >= _MANY * rows:
        _LOG.info(
            "%d of the %d rows are copies or near-copies of others. Each is held out only "
            "together with its original.",
            *(rows - distinct, rows),
        )
    return dataclasses.replace(examples, groups=joined(groups, examples.groups))


def joined(groups: np.ndarray, others: np.ndarray | None) -> np.ndarray:
    """Groups in which rows are together if they are so in either."""
    if others is None:
        return groups
    firsts = []
    for names in (groups, others):
        _, first, inverse = np.unique(names, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    return linked(len(groups), *firsts)[firsts[0]]


def linked(rows: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each row's group, when row `left[i]` is tied to row `right[i]`."""
    ties = sparse.coo_array((np.ones(len(left), bool), (left, right)), (rows, rows))
    return sparse.csgraph.connected_components(ties, directed=False)[1]


def _close_groups(sketches: np.ndarray) -> np.ndarray:
    # Projecting only shortens distances, so a tree on the main axes proposes every close pair.
    rows = np.flatnonzero(sketches.any(axis=1))
    sample = sketches[:: len(sketches) // _SEARCH_SAMPLE + 1]
    points = (sketches @ np.linalg.svd(sample, full_matrices=False)[2][:_SEARCH_WIDTH].T)[rows]
    nearest = spatial.KDTree(points).query(points, _CANDIDATES, distance_upper_bound=_RADIUS)[1]
    left, rank = np.nonzero((nearest < len(rows)) & (nearest != np.arange(len(rows))[:, None]))
    left, right = rows[left], rows[nearest[left, rank]]
    close = np.linalg.norm(sketches[left] - sketches[right], axis=1) <= _RADIUS
    return linked(len(sketches), left[close], right[close])
