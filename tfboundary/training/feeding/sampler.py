"""Cuts rows into training batches. An epoch's batches depend only on the seed and its number."""

import dataclasses

import numpy as np

_GROUP = 4


def default_batch_size(rows: int, classes: int) -> int:
    """Enough rows for a useful boundary set, yet enough steps in an epoch of a small data set."""
    wanted = np.clip(max(rows // 32, 2 * classes), 64, 200)
    return min(rows, int(wanted) // _GROUP * _GROUP)


def needs_class_groups(classes: np.ndarray, boundary_size: int) -> bool:
    """Whether many queries would have no classmate among a random batch's boundary rows."""
    counts = np.bincount(classes)
    shares = counts / len(classes)
    lonely = (1 - shares) ** boundary_size
    return bool(np.mean(lonely[counts > 1]) > 0.05) if (counts > 1).any() else False


@dataclasses.dataclass(frozen=True)
class Sampler:
    """Yields full batches of row numbers, topping up the last with rows from the start.

    Attributes:
        classes: [n] each row's class index.
        batch_size: Rows in a batch.
        seed: Fixes the order.
        shuffle: False keeps the rows' own order.
        by_class: Whether rows come in groups of one class, spread along the batch so that every
            query has classmates among the first rows.
        steps: Batches in an epoch. By default, enough to show each row once.
    """

    classes: np.ndarray
    batch_size: int
    seed: int
    shuffle: bool = True
    by_class: bool = False
    steps: int | None = None

    def __len__(self) -> int:
        return self.steps or -(-len(self.classes) // self.batch_size)

    @property
    def largest_class(self) -> int | None:
        """A random batch has more rows of one class less than once in 10**9. None if not random."""
        unit = _GROUP if self.by_class else 1
        draws = -(-np.bincount(self.classes) // unit)
        usual = (self.batch_size / unit + 1) * draws.max() / draws.sum()
        # Bernstein's inequality.
        return unit * int(usual + 7 + np.sqrt(49 + 42 * usual)) if self.shuffle else None

    def batches(self, epoch: int) -> np.ndarray:
        """[steps, batch_size] row numbers."""
        random = np.random.default_rng([self.seed, epoch])
        size = len(self) * self.batch_size
        if not self.shuffle:
            start = epoch * size if self.steps else 0
            return (np.arange(start, start + size) % len(self.classes)).reshape(len(self), -1)
        passes = range(-(-size // len(self.classes)))
        if not self.by_class:
            rows = np.concatenate([random.permutation(len(self.classes)) for _ in passes])
            return rows[:size].reshape(len(self), -1)
        groups = np.concatenate([self._class_groups(random) for _ in passes])
        groups = np.resize(groups, (len(self), -(-self.batch_size // _GROUP), _GROUP))
        return groups.transpose(0, 2, 1).reshape(len(self), -1)[:, : self.batch_size]

    def _class_groups(self, random: np.random.Generator) -> np.ndarray:
        """[groups, _GROUP] in random order. A class's last group wraps round to its first rows."""
        order = np.lexsort((random.random(len(self.classes)), self.classes))
        counts = np.bincount(self.classes)
        padded = -(-counts // _GROUP) * _GROUP
        owner = np.repeat(np.arange(len(counts)), padded)
        ranks = np.arange(len(owner)) - (np.cumsum(padded) - padded)[owner]
        rows = order[(np.cumsum(counts) - counts)[owner] + ranks % counts[owner]]
        return random.permutation(rows.reshape(-1, _GROUP))
