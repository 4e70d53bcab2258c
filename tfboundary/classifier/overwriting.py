"""What every writer of a model asks first: would replacing this file lose someone's work?

A `save` refuses if it would. `train`, `export` and `site` make a new model, so they first carry
over what the file was taught, and refuse only what cannot be carried.
"""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Set
from pathlib import Path

import numpy as np

from tfboundary import paths
from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.enrolment import coinciding, recoded
from tfboundary.data.class_names import translated
from tfboundary.data.reading import listing
from tfboundary.errors import BoundaryError
from tfboundary.paths import PathLike
from tfboundary.store import store_format
from tfboundary.store.history import input_digest
from tfboundary.store.store import Store, StoredExample

_LOG = logging.getLogger("tfboundary")
_WAYS_OUT = "write to another name, or delete the file if they are not wanted"
_Mark = tuple[int, str, int]


class ModelOrigin(paths.Origin):
    """Also knows which examples a model has held, since those are its own to drop."""

    def __init__(self) -> None:
        super().__init__()
        self._held: set[_Mark] = set()
        self._nameless: tuple[float, Store] | None = None

    def loaded(self, store: Store | None, from_noted_file: bool = True) -> None:
        """Keras's own loader does not say which file it reads, so then the time must do."""
        self._held = _marks(store)
        self._nameless = None if from_noted_file or store is None else (time.time(), store)

    @contextlib.contextmanager
    def saving(
        self,
        store: Store | None,
        path: PathLike,
        read: Callable[[], Store | None],
        file: Path | None = None,
    ) -> Iterator[None]:
        """Guards the writing of `store` to `path`, which the caller has locked.

        Args:
            store: What is written.
            path: Where.
            read: Gives the store that is there now, if any.
            file: The local file that holds it, if that is not `path`.
        """
        with self.replacing(path, file):
            if (there := read()) is not None:
                if self._is_newer(there, file or paths.real(path)) and not self.knows(path):
                    raise paths.changed_since_loading(path)
                if lost := [e for e in only_in(there, store) if _mark(e) not in self._held]:
                    raise BoundaryError(
                        f"{_holding(path, lost)} Take them along with `enroll --carry_over={path}`"
                        f" or the method carry_over, {_WAYS_OUT}."
                    )
            yield
        self._held |= _marks(store)

    def _is_newer(self, there: Store, file: Path) -> bool:
        if self._nameless is None or file.stat().st_mtime < self._nameless[0]:
            return False
        return store_format.encode(there) != store_format.encode(self._nameless[1])


def only_in(old: Store, new: Store | None) -> list[StoredExample]:
    """What `old` was taught, less what `new` holds under that label or has itself dropped."""
    old = old if new is None else recoded(old, new.spec)
    enrolled = [example for example in old.examples if example.enrolled]
    if new is None or not enrolled:
        return enrolled
    held = {(d, str(example.label)) for example in new.examples for d in digests_of(example)}
    # Two copies of a model give out the same ids, so an id alone does not tell an example.
    dropped = new.forgotten_inputs.union(*(digests_of(e) for e in new.examples if e.enrolled))
    labels = map(str, translated([e.label for e in enrolled], old.spec, new.spec, new.classes))
    return [
        example
        for example, label, twins in zip(
            enrolled, labels, coinciding(enrolled, new.examples), strict=True
        )
        if held.isdisjoint((digest, label) for digest in digests_of(example))
        and not (example.id in new.forgotten_ids and dropped & digests_of(example))
        and not any(str(twin.label) == label for twin in twins)
    ]


def forgotten_in(old: Store, new: Store) -> list[int]:
    """The ids of the examples of `new` that `old`, an earlier export of it, has forgotten."""

    def is_gone(example: StoredExample) -> bool:
        by_id, by_input = example.id in old.forgotten_ids, example.digest in old.forgotten_inputs
        if example.enrolled:  # It may have been enrolled again since.
            return by_id and by_input
        return by_input or (by_id and old.fingerprint == new.fingerprint)

    return [example.id for example in recoded(new, old.spec).examples if is_gone(example)]


@contextlib.contextmanager
def carrying(old: Store, labels: np.ndarray, path: PathLike) -> Iterator[None]:
    """Refuses, with the ways out, if what `old` was taught does not suit a model of `labels`."""
    enrolled = tuple(example for example in old.examples if example.enrolled)
    trained = {str(example.label) for example in old.examples if not example.enrolled}
    try:
        if trained and trained.isdisjoint(map(str, labels.tolist())):
            raise BoundaryError("That model is for other classes.")
        if any(example.input is None for example in enrolled):
            raise BoundaryError("Their inputs were not kept.")
        yield
    except BoundaryError as error:
        raise BoundaryError(
            f"{_holding(path, list(enrolled))} They cannot be carried over. {error} To go on, "
            f"{_WAYS_OUT}."
        ) from None


def take_over(model: ExampleClassifier, old: ExampleClassifier, path: PathLike) -> ModelOrigin:
    """Enrolls in `model` what only `old` was taught, and gives the origin with which to save it.

    `old` is the model in `path`, opened for this alone.
    """
    with engine_of(old).using_store() as there, engine_of(model).using_store() as store:
        lost = only_in(there, store)
    if lost:
        if known := {e.id for e in there.examples if e.enrolled} - {e.id for e in lost}:
            old.forget(known)
        with engine_of(old).using_store() as rest, carrying(rest, model.classes, path):
            note_forgotten(model, but=set().union(*map(digests_of, lost)))
            ids = model.carry_over(old)
        _LOG.info("Kept the %d examples that were enrolled in %s.", len(ids), path)
    (origin := ModelOrigin()).loaded(there)
    return origin


def note_forgotten(
    model: ExampleClassifier, more: Set[str] = frozenset(), but: Set[str] = frozenset()
) -> None:
    """Changes which inputs a model keeps out. Those that it holds are never among them."""
    with engine_of(model).using_store() as store:
        held = {example.digest for example in store.examples}
        forgotten = store.forgotten_inputs.union(more).difference(but, held)
        if forgotten != store.forgotten_inputs and not store.private:
            engine_of(model).install(store.replace(forgotten_inputs=forgotten))


def _holding(path: PathLike, examples: list[StoredExample]) -> str:
    labels = list(dict.fromkeys(repr(example.label) for example in examples))
    named = listing(labels, 5)
    return f"Writing {path} would lose the {len(examples)} examples enrolled in it, of {named}."


def digests_of(example: StoredExample) -> set[str]:
    """That of the input as it was given, and as it is kept, which may be as a JPEG."""
    kept = None if example.input is None else input_digest(example.input)
    return {digest for digest in (example.digest, kept) if digest}


def _mark(example: StoredExample) -> _Mark:
    return example.id, str(example.label), hash(example.embedding.tobytes())


def _marks(store: Store | None) -> set[_Mark]:
    return {_mark(each) for each in (store.examples if store else ()) if each.enrolled}
