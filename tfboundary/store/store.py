"""The stored examples: an immutable value, so that a failed edit changes nothing."""

import dataclasses
import functools
from collections.abc import Collection, Sequence
from typing import Any, Literal

import numpy as np

from tfboundary.data.class_names import unnamed
from tfboundary.data.examples import Rows
from tfboundary.data.labels import Label, as_labels, class_indices, extend_classes, vacated
from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError, StoreError
from tfboundary.store.centres import Centres, Measure
from tfboundary.store.growth import Growth
from tfboundary.store.history import History, as_numbers, row_digests
from tfboundary.store.links import Links, nearest_rows

Index = Literal["set", "tree", "forest"]
INDEXES = ("set", "tree", "forest")


@dataclasses.dataclass(frozen=True, eq=False)
class StoredExample:
    """A real example that a model classifies by.

    Attributes:
        id: Its number, never given to another example.
        label: Its class.
        embedding: Where the model's encoder puts it.
        source: The file name or row that it came from, unless that was stripped.
        enrolled: Whether it was added by `enroll` rather than selected by `fit`.
        input: The raw input, if kept: an array, or a `str` of text. Needed to embed it again.
        thumbnail: A small copy of a picture whose raw input was not kept.
        jpeg: The form in which a `.tflite` file holds that input or thumbnail, if it is compressed.
            Without Pillow, only this is read.
        digest: Recognises the input as it was given, unless that was stripped.

    >>> stored = model.examples[0]
    >>> np.array_equal(stored.input, x[stored.id]), stored.enrolled
    (True, False)
    """

    id: int
    label: Label
    embedding: np.ndarray = dataclasses.field(repr=False)
    source: str | None = None
    enrolled: bool = False
    input: np.ndarray | None = dataclasses.field(default=None, repr=False)
    thumbnail: np.ndarray | None = dataclasses.field(default=None, repr=False)
    jpeg: bytes | None = dataclasses.field(default=None, repr=False)
    digest: str | None = dataclasses.field(default=None, repr=False)


@dataclasses.dataclass(frozen=True)
class Rule:
    """How stored examples vote.

    Attributes:
        index: Whether a query scans the whole set, or descends a tree or each tree of a forest.
        neighbors: How many classes have a voter, in a set or a tree.
        temperature: T in the weights softmax(-distance / T). A forest does not use it.
        threshold: A query whose nearest voter is farther is unknown. None: nothing is unknown.
        accept: The share of known inputs that the next calibration accepts, unless told.
        precision: If set, the share of accepted inputs that it must answer rightly instead.
        look_columns: How many of an embedding's last columns say what an input looks like.
        stretch: Multiplies those columns of an example that is enrolled in a trained class. Only
            models from format version 2 have one.
    """

    index: Index = "set"
    neighbors: int = 5
    temperature: float = 1.0
    threshold: float | None = None
    accept: float = 0.95
    precision: float | None = None
    look_columns: int = 0
    stretch: float = 1.0

    def is_beyond(self, distances: float | np.ndarray) -> np.ndarray:
        """Whether these distances to a nearest voter mean unknown."""
        return np.asarray(distances, np.float32) > np.float32(
            np.inf if self.threshold is None else self.threshold
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Store:
    """Everything but the encoder that a model needs in order to answer.

    Attributes:
        spec: What one input looks like.
        classes: The labels, in the order of the probabilities. None is a forgotten class.
        examples: By ascending id, so that taking the first of equals takes the lower id.
        fingerprint: Identifies the encoder weights that made the embeddings.
        rule: How the examples vote.
        links: The trees, unless the index is a set.
        centres: Those of the trained classes, under the centre rule. Otherwise None.
        history: Recognises the training rows, and has the answers on held-out ones.
        next_id: Above every id given so far.
        forgotten_ids: Ids that must not be stored again.
        forgotten_inputs: Digests of inputs that must not be selected again.
        numbered_data: For the digest of each data set trained on, the id of its first row.
        private: Whether it was stripped, and so strips whatever is added.
        file_version: The format of the file that it was read from, if any.
    """

    spec: InputSpec
    classes: np.ndarray
    examples: tuple[StoredExample, ...]
    fingerprint: str
    rule: Rule = Rule()
    links: Links | None = None
    centres: Centres | None = None
    history: History = dataclasses.field(default_factory=History)
    next_id: int = 0
    forgotten_ids: frozenset[int] = frozenset()
    forgotten_inputs: frozenset[str] = frozenset()
    numbered_data: dict[str, int] = dataclasses.field(default_factory=dict)
    private: bool = False
    file_version: int | None = None

    def __len__(self) -> int:
        return len(self.examples)

    @functools.cached_property
    def ids(self) -> np.ndarray:
        return np.array([example.id for example in self.examples], np.int64)

    @functools.cached_property
    def embeddings(self) -> np.ndarray:
        """Where the examples vote from: their own embeddings, with any stretch or length."""
        own = np.array([example.embedding for example in self.examples], np.float32)
        if self.rule.stretch > 1:
            own[self.is_enrolled] *= self.stretches[self.class_indices[self.is_enrolled]]
        if self.centres:
            own = own.reshape(-1, self.centres.means.shape[1])
            own[~self.is_enrolled] *= self.centres.lengths[self.class_indices[~self.is_enrolled]]
        return own

    @property
    def stretches(self) -> np.ndarray:
        """[classes, width] what multiplies an embedding that is enrolled in each class."""
        is_trained = np.bincount(self.class_indices, ~self.is_enrolled, len(self.classes)) > 0
        is_look = np.arange(len(self.examples[0].embedding))[::-1] < self.rule.look_columns
        return np.where(is_trained[:, None] & is_look, self.rule.stretch, 1).astype(np.float32)

    @functools.cached_property
    def is_enrolled(self) -> np.ndarray:
        return np.array([example.enrolled for example in self.examples], bool)

    @functools.cached_property
    def measure(self) -> Measure | None:
        """The centre rule's tables. Without them, distances are plain Euclidean ones."""
        if self.centres is None:
            return None
        return Measure.of(
            self.embeddings,
            self.class_indices,
            self.is_enrolled,
            self.centres,
            self.rule.look_columns,
        )

    @functools.cached_property
    def class_indices(self) -> np.ndarray:
        labels = as_labels([example.label for example in self.examples])
        return class_indices(labels, self.classes)

    @property
    def good_class(self) -> int | None:
        """The place of the class that was trained alone, or that alone has a threshold about it."""
        if self.centres and self.centres.one_class and self.centres.counts.any():
            return int(self.centres.counts.argmax())
        return 0 if len(self.classes) == 1 and len(self) and self.rule.threshold else None

    @property
    def voters(self) -> int:
        """How many voters a query can have."""
        if self.rule.index == "forest" and self.links is not None:
            return len(self.links.roots)
        # `np.unique` would import `numpy.ma`, which is a twentieth of a cold start.
        return min(self.rule.neighbors, int(np.count_nonzero(np.bincount(self.class_indices))))

    def replace(self, **changes: Any) -> "Store":
        return dataclasses.replace(self, **changes)

    def with_rule(self, **changes: Any) -> "Store":
        return self.replace(rule=dataclasses.replace(self.rule, **changes))

    def recognise(self, inputs: Rows) -> tuple[np.ndarray, float]:
        """Which rows are known to have been trained on or taught, and about what share was."""
        digests = row_digests(inputs)
        is_stored = np.isin(digests, as_numbers(e.digest for e in self.examples if e.digest))
        is_trained_on, share = self.history.recognise(digests)
        is_known = is_stored | is_trained_on
        return is_known, max(share, float(is_known.mean()))

    def new_ids(self, count: int, ids: object = None) -> np.ndarray:
        """The next unused ids, or the caller's own once they are checked."""
        if ids is None:
            return np.arange(self.next_id, self.next_id + count, dtype=np.int64)
        ids = as_ids(ids, count)
        if used := set(ids.tolist()) & (set(self.ids.tolist()) | self.forgotten_ids):
            raise DataError(f"Id {min(used)} has been used. Ids from {self.next_id} up are free.")
        return ids

    def added(self, arrivals: Sequence[StoredExample], columns: int | None = None) -> "Store":
        """Also holds these examples, and any new classes that they bring.

        Past `columns` classes, a new one takes the place of a forgotten one.
        """
        labels = as_labels([example.label for example in arrivals])
        classes = extend_classes(self.classes, labels, columns)
        places = np.concatenate([self.class_indices, class_indices(labels, classes)])
        examples = [
            example if example.label == name else dataclasses.replace(example, label=name)
            for example, name in zip(
                (*self.examples, *arrivals), classes[places].tolist(), strict=True
            )
        ]
        examples.sort(key=lambda example: example.id)
        store = self.replace(
            classes=classes,
            examples=tuple(examples),
            centres=self.centres and self.centres.only(np.ones(len(classes), bool)),
            next_id=max(self.next_id, examples[-1].id + 1),
            forgotten_inputs=self.forgotten_inputs - {example.digest for example in arrivals},
        )
        if self.private:
            store = store.stripped()
        if self.links is None:
            return store
        links = self.links.renumbered(np.searchsorted(store.ids, self.ids))
        places = np.searchsorted(store.ids, [example.id for example in arrivals])
        return store._mended(links, places)

    def replaced_by(
        self, arrivals: Sequence[StoredExample], others: np.ndarray, labels: np.ndarray
    ) -> "Store":
        """Holds these examples and their classes alone.

        The `others` are the embeddings of the rows that were not selected, which have the `labels`.
        They count towards the centres, or else shape any trees.
        """
        gone = set(map(str, self.classes)) - {str(example.label) for example in arrivals}
        store = self.replace(
            spec=unnamed(gone, self.spec),
            classes=np.zeros(0, np.int64),
            examples=(),
            links=None,
            centres=None,
            history=dataclasses.replace(self.history, answers=None),
            forgotten_ids=self.forgotten_ids | {e.id for e in self.examples if e.enrolled},
        ).added(arrivals)
        if self.centres is None:
            trees = 1 if self.links is None else len(self.links.roots)
            return store.with_rule(threshold=None).linked(trees, others)
        # The threshold is in units of each class's own spread, so it still holds.
        classes, count = class_indices(labels, store.classes), len(store.classes)
        centres = Centres.of(others, classes, count, self.centres.spread)
        one_class = self.centres.one_class and count == 1
        return store.replace(centres=dataclasses.replace(centres, one_class=one_class))

    def without(self, ids: Collection[int]) -> "Store":
        """Forgets these examples. A class that they leave empty keeps its place, but no name."""
        stays = ~np.isin(self.ids, list(ids))
        if not stays.any() and self.centres is None:
            raise StoreError(
                "That would leave no stored example. To start afresh, enroll with replace."
            )
        gone = [example for example, kept in zip(self.examples, stays, strict=True) if not kept]
        kept = tuple(e for e, kept in zip(self.examples, stays, strict=True) if kept)
        is_left = np.bincount(self.class_indices, stays, len(self.classes)) > 0
        emptied = self.class_indices[~is_left[self.class_indices]]
        # The digest of an input that has moved to another class is still in use.
        digests = {e.digest for e in gone if e.digest} - {e.digest for e in kept}
        store = self.replace(
            spec=unnamed(self.classes[emptied], self.spec),
            classes=vacated(self.classes, emptied),
            examples=kept,
            centres=self.centres and self.centres.only(is_left),
            forgotten_ids=self.forgotten_ids | {example.id for example in gone},
            forgotten_inputs=self.forgotten_inputs | digests,
        )
        if self.links is None:
            return store
        links = self.links.renumbered(np.where(stays, np.cumsum(stays) - 1, -1))
        if len(links.roots) < len(self.links.roots):
            return store.linked(len(self.links.roots))
        return store._mended(links, np.zeros(0, np.int64))

    def linked(self, trees: int, queries: np.ndarray | None = None) -> "Store":
        """With new trees, built to answer `queries` as a scan of all the examples would."""
        if self.rule.index == "set":
            return self.replace(links=None)
        queries = self.embeddings[:0] if queries is None else queries
        wanted = nearest_rows(queries, self.embeddings)
        growth = Growth(self.embeddings, self.class_indices)
        for _ in range(trees):
            # Trees of a forest differ in their share of the queries as well as in their order.
            share = growth.random.random(len(queries)) < max(1 / trees, 0.25)
            growth.plant(queries[share], wanted[share])
        return self.replace(links=growth.links())

    def raw_inputs(
        self, purpose: str, advice: str = "Start from an unstripped model."
    ) -> np.ndarray:
        """Every example's raw input, which `purpose` needs."""
        if missing := sum(example.input is None for example in self.examples):
            raise StoreError(
                f"{purpose} needs the stored examples' raw inputs, and {missing} of {len(self)} "
                f"were not kept. {advice}"
            )
        inputs = np.array([example.input for example in self.examples], self.spec.dtype)
        return inputs.reshape(-1, *self.spec.shape)

    def reembedded(self, embeddings: np.ndarray, fingerprint: str) -> "Store":
        """The same examples under another encoder, which the old threshold does not suit."""
        examples = tuple(
            dataclasses.replace(example, embedding=embedding)
            for example, embedding in zip(self.examples, embeddings, strict=True)
        )
        store = self.replace(
            examples=examples,
            fingerprint=fingerprint,
            history=dataclasses.replace(self.history, answers=None),
        ).with_rule(threshold=None)
        if self.centres is None:
            return store
        shifts = embeddings - np.array([example.embedding for example in self.examples])
        return store.replace(centres=self.centres.shifted(shifts, self.class_indices))

    def stripped(self) -> "Store":
        """Without raw inputs, thumbnails, source names or digests of single inputs, for good."""
        bare: dict[str, Any] = dict.fromkeys(
            ("source", "input", "thumbnail", "jpeg", "digest"), None
        )
        return self.replace(
            examples=tuple(dataclasses.replace(example, **bare) for example in self.examples),
            history=self.history.stripped(),
            forgotten_inputs=frozenset(),
            private=True,
        )

    def _mended(self, links: Links, arrivals: np.ndarray) -> "Store":
        """With `links`, grown to hold the arrivals and to lead every example to its class."""
        growth = Growth(self.embeddings, self.class_indices, links)
        for root in links.roots.tolist():
            growth.extend(root, arrivals)
        return self.replace(links=growth.links())


def as_ids(ids: object, count: int) -> np.ndarray:
    """Checks a caller's own ids."""
    array = np.atleast_1d(np.asarray(ids))
    if array.shape != (count,) or array.dtype.kind not in "iu":
        raise DataError(
            f"Expected {count} integer ids, one an input, found {array.dtype} of {array.shape}."
        )
    if array.min() < 0 or array.max() >= 2**62:
        raise DataError("Ids must be at least 0 and below 2**62.")
    distinct, counts = np.unique(array, return_counts=True)
    if len(distinct) < count:
        raise DataError(f"Id {distinct[counts.argmax()]} is given to more than one input.")
    return array.astype(np.int64)
