"""Chooses a few real rows that cover each class and classify the others well."""

from collections.abc import Iterator

import numpy as np

from tfboundary.errors import BoundaryError

# Halving the spread left uncovered within classes is worth half this much error.
_COVERAGE_WEIGHT = 0.1
_EXCHANGE_PASSES = 2
_COVERED_ROWS = 500
# A chunk's rows are counted in a byte, which is several times as fast as in a wider number.
_CHUNK_DISTANCES, _CHUNK_ROWS = 1 << 18, (64, 255)
# A search's time grows with the square of its budget, so beyond both of these it is split.
_MOST_CLASSES, _LARGEST_BUDGET = 64, 1_000


def choose_budget(max_examples: int | None, classes: int, each: int = 3) -> int:
    """The number of examples to store: as asked, or so many a class and at least thirty."""
    if max_examples is None:
        return max(30, each * classes)
    if max_examples < classes:
        raise BoundaryError(
            f"max_examples is {max_examples}, but each of the {classes} classes needs a stored "
            f"example. Raise it to at least {classes}."
        )
    return max_examples


def sample_by_class(classes: np.ndarray, size: int, random: "np.random.Generator") -> np.ndarray:
    """About `size` sorted row numbers, in the classes' proportions, with a few of every class."""
    if len(classes) <= size:
        return np.arange(len(classes))
    counts = np.bincount(classes)
    least = np.clip(size // (2 * np.count_nonzero(counts)), 1, 16)
    quotas = np.maximum(np.ceil(counts * size / len(classes)), least)
    order = np.lexsort((random.random(len(classes)), classes))
    ranks = np.arange(len(order)) - (np.cumsum(counts) - counts)[classes[order]]
    return np.sort(order[ranks < quotas[classes[order]]])


def select_examples(
    embeddings: np.ndarray,
    classes: np.ndarray,
    budget: int,
    judges: int = 16_000,
    offered: np.ndarray | None = None,
) -> np.ndarray:
    """Returns the sorted row numbers of at most `budget` rows, at least one of each class.

    The aim is a low nearest-example error plus a low squared distance from each row to the nearest
    example of its own class. It starts from the classes' medoids, adds the best row until the
    budget is spent, and then offers each example's place to a better row. Hundreds of classes
    are searched in groups of neighbours.

    Args:
        embeddings: [n, width].
        classes: [n] class indices.
        budget: At least the number of classes.
        judges: The size of the sample on which the aim is measured.
        offered: [n] whether each row may be chosen. Some of every class must be.
    """
    offered = np.ones(len(classes), bool) if offered is None else offered
    if budget >= offered.sum():
        return np.flatnonzero(offered)
    if budget > _LARGEST_BUDGET and len(np.unique(classes)) > _MOST_CLASSES:
        return _select_by_halves(embeddings, classes, budget, judges, offered)
    random = np.random.default_rng(0)
    rows = sample_by_class(classes, max(judges, 4 * budget), random)
    candidates = np.flatnonzero(offered)
    candidates = candidates[sample_by_class(classes[offered], max(judges // 8, 4 * budget), random)]
    rows = np.union1d(rows, candidates)
    groups = np.unique(classes[rows], return_inverse=True)[1]
    search = _Search(embeddings[rows], groups, np.searchsorted(rows, candidates))
    while len(search.chosen) < budget:
        search.add_best()
    for _ in range(_EXCHANGE_PASSES):
        for _ in range(budget):
            search.exchange_oldest()
    return np.sort(rows[search.candidates[search.chosen]])


def covering_examples(
    embeddings: np.ndarray, classes: np.ndarray, budget: int, offered: np.ndarray | None = None
) -> np.ndarray:
    """As `select_examples`, for coverage alone and with the budget dealt evenly to the classes.

    Each pick is the row that brings its class's rows nearest to an example, so the first is the
    medoid. No class is compared with another, and the time grows in step with the rows.
    """
    offered = np.ones(len(classes), bool) if offered is None else offered
    room = np.bincount(classes[offered], minlength=classes.max() + 1)
    owners = np.repeat(np.arange(len(room)), room)
    turns = np.arange(len(owners)) - (np.cumsum(room) - room)[owners]
    shares = np.bincount(owners[np.lexsort((-room[owners], turns))[:budget]])
    random, chosen = np.random.default_rng(0), []
    for each in np.flatnonzero(shares):
        rows = random.permutation(np.flatnonzero(classes == each))
        candidates = rows[offered[rows]][: max(_COVERED_ROWS, shares[each])]
        ours, theirs = embeddings[candidates], embeddings[rows[: max(_COVERED_ROWS, shares[each])]]
        squares = np.square(ours).sum(axis=1, keepdims=True) - 2 * ours @ theirs.T
        nearest, picks = np.full(len(theirs), np.inf, np.float32), list[int]()
        for _ in range(shares[each]):
            costs = np.minimum(squares, nearest).sum(axis=1)
            costs[picks] = np.inf
            picks.append(int(costs.argmin()))
            nearest = np.minimum(nearest, squares[picks[-1]])
        chosen.append(candidates[picks])
    return np.sort(np.concatenate(chosen))


def _select_by_halves(
    embeddings: np.ndarray, classes: np.ndarray, budget: int, judges: int, offered: np.ndarray
) -> np.ndarray:
    """Splits the classes along the main axis of their centres, and the budget with them."""
    _, classes, counts = np.unique(classes, return_inverse=True, return_counts=True)
    centres = np.zeros((len(counts), embeddings.shape[1]))
    np.add.at(centres, classes, embeddings)
    centres /= counts[:, None]
    axis = np.linalg.svd(centres - centres.mean(axis=0), full_matrices=False)[2][0]
    lower = np.argsort(centres @ axis, kind="stable")[: len(counts) // 2]
    in_lower = np.isin(classes, lower)
    # Sharing by rows would let one large class starve the small ones of the other half.
    share = budget * len(lower) // len(counts)
    lower_budget = int(np.clip(share, budget - offered[~in_lower].sum(), offered[in_lower].sum()))
    chosen = []
    for mask, its_budget in ((in_lower, lower_budget), (~in_lower, budget - lower_budget)):
        rows = np.flatnonzero(mask)
        its_judges = judges * len(rows) // len(classes)
        own = select_examples(
            embeddings[rows], classes[rows], its_budget, its_judges, offered[rows]
        )
        chosen.append(rows[own])
    return np.sort(np.concatenate(chosen))


class _Search:
    """Keeps every candidate's gain up to date, revisiting only the rows that a change affects."""

    def __init__(self, points: np.ndarray, classes: np.ndarray, candidates: np.ndarray) -> None:
        candidates = candidates[np.argsort(classes[candidates], kind="stable")]
        points = points - points.mean(axis=0, dtype=np.float64)
        self.points = (points / (np.abs(points).max() or 1)).astype(np.float32)
        self.norms = np.square(self.points).sum(axis=1)
        self.classes, self.candidates = classes, candidates
        self.candidate_classes = classes[candidates]
        edges = np.searchsorted(self.candidate_classes, np.arange(classes.max() + 2))
        self.candidates_by_class = list(map(slice, edges[:-1], edges[1:]))
        # With these last columns, one product gives squared distances.
        ones = np.ones_like(self.norms)
        self.row_factors = np.c_[self.points, self.norms, ones]
        self.candidate_factors = np.c_[-2 * self.points, ones, self.norms][candidates].T.copy()
        self.chosen = [self._medoid(each) for each in range(classes.max() + 1)]
        self.nearest = np.zeros(len(points), np.float32)  # Squared, as are all distances here.
        self.nearest_own = np.zeros(len(points), np.float32)
        self.right = np.zeros(len(points), bool)
        self.farthest = 4 * self.norms.max()
        to_medoids = self.points - self.points[candidates[self.chosen]][classes]
        spread = float(np.square(to_medoids).sum(axis=1).mean())
        self.coverage_weight = _COVERAGE_WEIGHT / max(spread, 1e-12)
        self.gains = np.zeros(len(candidates))
        for rows, distances in self._distances(np.arange(len(points))):
            self._measure(rows, distances)
            self.gains += self._gains(rows, distances)

    def add_best(self) -> None:
        self._change(best := self._best(), [*self.chosen, best])

    def exchange_oldest(self) -> None:
        oldest, *others = self.chosen
        before = self.gains.copy(), self.nearest.copy(), self.nearest_own.copy(), self.right.copy()
        its_class = self.candidate_classes[oldest]
        self._change(oldest, others)
        best = self._best(None if its_class in self.candidate_classes[others] else its_class)
        if best == oldest:  # As it mostly is.
            self.gains, self.nearest, self.nearest_own, self.right = before
            self.chosen = [*others, best]
        else:
            self._change(best, [*others, best])

    def _best(self, of_class: int | None = None) -> int:
        gains = self.gains.copy()
        gains[self.chosen] = -np.inf
        if of_class is not None:
            gains[self.candidate_classes != of_class] = -np.inf
        return int(gains.argmax())

    def _change(self, candidate: int, chosen: list[int]) -> None:
        """Takes up `chosen`, which differs from the present choice by `candidate`."""
        point = self.candidates[candidate]
        distances = self.norms + self.norms[point] - 2 * (self.points @ self.points[point])
        reach = np.where(self.classes == self.classes[point], self.nearest_own, self.nearest)
        # The slack covers rounding, which differs between a vector and a matrix product.
        affected = np.flatnonzero(distances <= reach + 1e-5 * (self.norms + self.norms[point]))
        self.chosen = chosen
        for rows, to_candidates in self._distances(affected):
            self.gains -= self._gains(rows, to_candidates)
            self._measure(rows, to_candidates)
            self.gains += self._gains(rows, to_candidates)

    def _measure(self, rows: np.ndarray, distances: np.ndarray) -> None:
        places = np.array(self.chosen, int)
        to_chosen = distances[:, places]
        own = self.classes[rows, None] == self.candidate_classes[places]
        self.nearest[rows] = to_chosen.min(axis=1, initial=self.farthest)
        self.nearest_own[rows] = to_chosen.min(axis=1, initial=self.farthest, where=own)
        self.right[rows] = own.any(axis=1) & (self.nearest_own[rows] <= self.nearest[rows])

    def _gains(self, rows: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """What adding each candidate would gain on these rows."""
        taken = (distances < self.nearest[rows, None]).view(np.uint8)
        gains = -taken[self.right[rows]].sum(axis=0, dtype=np.uint8).astype(np.float64)
        classes, starts = np.unique(self.classes[rows], return_index=True)
        for each, part in zip(classes, map(slice, starts, [*starts[1:], None]), strict=True):
            # A row that its own class takes is right: no loss if it was, a gain if it was not.
            own = self.candidates_by_class[each]
            closer = np.maximum(self.nearest_own[rows[part], None] - distances[part, own], 0)
            gains[own] += taken[part, own].sum(axis=0, dtype=np.uint8)
            gains[own] += self.coverage_weight * closer.sum(axis=0, dtype=np.float64)
        return gains

    def _medoid(self, of_class: int) -> int:
        own = self.candidates_by_class[of_class]
        centre = self.points[self.classes == of_class].mean(axis=0)
        gaps = self.points[self.candidates[own]] - centre
        return int(own.start + np.square(gaps).sum(axis=1).argmin())

    def _distances(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Chunks of the rows, sorted by class, each with its distances to every candidate."""
        rows = rows[np.argsort(self.classes[rows])]
        step = int(np.clip(_CHUNK_DISTANCES // len(self.candidates), *_CHUNK_ROWS))
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            yield chunk, self.row_factors[chunk] @ self.candidate_factors
