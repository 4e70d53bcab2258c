"""What the Keras model and the runtime both do, given a way to embed and to vote."""

import contextlib
import difflib
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfboundary import data
from tfboundary.core import calibration
from tfboundary.core.copies import warn_of_copies
from tfboundary.core.explanation import Explanations, explain_row, with_nearest_rival
from tfboundary.core.labels import as_labels, class_indices
from tfboundary.core.store import Store, StoredExample
from tfboundary.core.votes import Votes
from tfboundary.data.examples import Examples, Rows
from tfboundary.data.inputs import with_labels
from tfboundary.data.spec import InputSpec
from tfboundary.errors import BoundaryError, DataError, StoreError
from tfboundary.neighbors.selection import choose_budget, select_examples

_LOG = logging.getLogger("tfboundary")
_CHUNK_VALUES = 1 << 21


class ExampleClassifier:
    """Explains, enrolls, forgets and calibrates. Subclasses supply the four private hooks."""

    def _using_store(self) -> contextlib.AbstractContextManager[Store]:
        """Gives the store, in step with the encoder, and keeps other threads from changing it."""
        raise NotImplementedError

    def _install_store(self, store: Store) -> None:
        """Makes `store` the one that votes, or raises and changes nothing."""
        raise NotImplementedError

    def _embed_batch(self, inputs: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _vote_batch(self, inputs: np.ndarray) -> Votes:
        raise NotImplementedError

    @property
    def classes(self) -> np.ndarray:
        """The labels, integers or strings, in the order of `predict`'s columns."""
        with self._using_store() as store:
            return store.classes.copy()

    @property
    def spec(self) -> InputSpec:
        """What one input looks like. Pass it to `tfboundary.data.load` to read files alike."""
        with self._using_store() as store:
            return store.spec

    @property
    def examples(self) -> tuple[StoredExample, ...]:
        """The stored examples, by ascending id."""
        with self._using_store() as store:
            return store.examples

    @property
    def threshold(self) -> float | None:
        """The distance beyond which an input is unknown, or None if it has not been set."""
        with self._using_store() as store:
            return store.rule.threshold

    def embed(self, x: Any) -> np.ndarray:
        """Returns the [n, width] embeddings of the inputs."""
        with self._using_store() as store:
            return self._embed_rows(data.prepare(x, store.spec).inputs)

    def explain(self, x: Any) -> Explanations:
        """Classifies each input, and gives the stored examples behind the answer.

        Args:
            x: A batch of inputs, image files, a data frame, a batched `tf.data` dataset, or
                `tfboundary.data.Examples`.
        """
        explanations = Explanations()
        with self._using_store() as store:
            queries = data.prepare(x, store.spec)
            sources = [None] * len(queries) if queries.sources is None else queries.sources.tolist()
            for inputs in chunks(queries.inputs):
                votes, done = self._vote_batch(inputs), len(explanations)
                check_finite(votes.distances[:, :1], done)
                answers = [
                    explain_row(store, votes, row, query, sources[done + row])
                    for row, query in enumerate(inputs)
                ]
                unopposed = [row for row, answer in enumerate(answers) if not answer.runner_up]
                if unopposed:
                    embeddings = self._embed_batch(inputs[unopposed])
                    for row, embedding in zip(unopposed, embeddings, strict=True):
                        answers[row] = with_nearest_rival(answers[row], store, embedding)
                explanations.extend(answers)
        return explanations

    def enroll(
        self,
        x: Any,
        y: Any = None,
        *,
        ids: Any = None,
        replace: bool = False,
        max_examples: int | None = None,
    ) -> list[int]:
        """Stores new examples, of known or new classes, with no gradient step.

        Args:
            x: The inputs, in any form that `explain` takes.
            y: Their labels, unless `x` carries them.
            ids: Ids of your own for them. By default they get the next unused ones.
            replace: Whether they take the place of all that is stored, classes included. This
                unsets the threshold until `calibrate` is called.
            max_examples: Stores only the best selection of this many. By default all are stored,
                or with `replace` three a class and at least 30.

        Returns:
            The ids of the examples stored.
        """
        with self._using_store() as store:
            new, ids = with_labels(x, y, store.spec, ids)
            labels, new_ids = as_labels(new.labels, len(new)), store.new_ids(len(new), ids)
            embeddings = self._embed_rows(new.inputs)
            rows = np.arange(len(new))
            if replace or max_examples is not None:
                names, groups = np.unique(labels, return_inverse=True)
                rows = select_examples(embeddings, groups, choose_budget(max_examples, len(names)))
            arrivals = stored_examples(new, rows, labels, new_ids, embeddings[rows], enrolled=True)
            kept = () if replace else store.examples
            if replace:
                store = store.replaced_by(arrivals, embeddings)
                _LOG.info("The stored set is new, so the unknown threshold is unset.")
            else:
                store = store.added(arrivals)
            self._install_store(store.replace(next_id=max(store.next_id, int(new_ids.max()) + 1)))
        warn_of_copies(arrivals, kept)
        return new_ids[rows].tolist()

    def forget(self, ids: Any = None, labels: Any = None) -> list[int]:
        """Removes stored examples for good. The encoder is not untrained.

        Args:
            ids: The ids of examples to remove.
            labels: Classes to remove, with all their examples.

        Returns:
            The ids removed.
        """
        if ids is None and labels is None:
            raise BoundaryError("Say what to forget: pass ids or labels.")
        with self._using_store() as store:
            gone = set() if ids is None else set(np.ravel(_listed(ids)).tolist())
            if missing := gone - set(store.ids.tolist()):
                raise StoreError(
                    f"No stored example has the id {missing.pop()!r}. inspect lists the ids."
                )
            if labels is not None:
                names = as_labels(_listed(labels))
                places = class_indices(names, store.classes)
                if (places < 0).any():
                    raise _no_such_class(names[places.argmin()].item(), store.classes)
                gone |= set(store.ids[np.isin(store.class_indices, places)].tolist())
            self._install_store(store.without(gone))
        return sorted(gone)

    def carry_over(self, old: "ExampleClassifier") -> list[int]:
        """Enrolls the examples that were enrolled in `old`, embedding their raw inputs anew.

        Returns:
            Their ids here, in the order of their old ids. Any that are here already are skipped.
        """
        present = {_content(e) for e in self.examples if e.enrolled and e.input is not None}
        with old._using_store() as previous:
            new = (e for e in previous.examples if e.enrolled and _content(e) not in present)
            enrolled = previous.replace(examples=tuple(new))
        if not enrolled.examples:
            return []
        return self.enroll(
            Examples(
                enrolled.raw_inputs("Carrying examples over", "Enroll them from their source."),
                as_labels([example.label for example in enrolled.examples]),
                enrolled.spec,
                np.array([example.source for example in enrolled.examples], object),
            )
        )

    def calibrate(
        self, x: Any, y: Any = None, *, accept: float | None = None, precision: float | None = None
    ) -> None:
        """Fits the probabilities and the unknown threshold to rows that were not trained on.

        Args:
            x: Held-out inputs, in any form that `explain` takes.
            y: Their labels, unless `x` carries them.
            accept: The share of known inputs to accept.
            precision: Instead, the share of accepted inputs that must be answered rightly. With
                neither, the last target holds, which at first is to accept 0.95.

        Raises:
            BoundaryError: No threshold reaches that precision. Nothing is changed.
        """
        with self._using_store() as store:
            held_out = with_labels(x, y, store.spec)[0]
            truth = class_indices(as_labels(held_out.labels, len(held_out)), store.classes)
            votes = self._vote_rows(held_out.inputs)
            self._install_store(calibration.calibrated(store, votes, truth, accept, precision))

    def strip(self) -> None:
        """Drops the stored examples' raw inputs, thumbnails and source names.

        Answers do not change. What needs the raw inputs, such as quantising, is then refused.
        """
        with self._using_store() as store:
            self._install_store(store.stripped())

    def _file_facts(self) -> dict[str, Any]:
        """What there is to say of the model beyond its store."""
        return {}

    def _poll(self, x: Any) -> tuple[Store, Votes]:
        """The votes on the inputs, with the store that cast them."""
        with self._using_store() as store:
            return store, self._vote_rows(data.prepare(x, store.spec).inputs)

    def _vote_rows(self, inputs: Rows) -> Votes:
        votes = Votes.concatenate([self._vote_batch(chunk) for chunk in chunks(inputs)])
        check_finite(votes.distances[:, :1])
        return votes

    def _embed_rows(self, inputs: Rows) -> np.ndarray:
        embeddings = np.concatenate([self._embed_batch(chunk) for chunk in chunks(inputs)])
        check_finite(embeddings)
        return embeddings


def chunk_rows(shape: tuple[int, ...]) -> int:
    """A batch size at which an encoder's activations stay in modest memory."""
    return int(np.clip(_CHUNK_VALUES // np.prod(shape), 1, 512))


def chunks(inputs: Rows) -> Iterator[np.ndarray]:
    step = chunk_rows(inputs.shape[1:])
    for start in range(0, len(inputs), step):
        yield inputs[start : start + step]


def stored_examples(
    examples: Examples,
    rows: np.ndarray,
    labels: np.ndarray,
    ids: np.ndarray,
    embeddings: np.ndarray,
    enrolled: bool,
) -> list[StoredExample]:
    """Copies out some rows. `labels` and `ids` cover all of `examples`, `embeddings` the rows."""
    sources = [None] * len(rows) if examples.sources is None else examples.sources[rows].tolist()
    inputs, embeddings = np.array(examples.inputs[rows]), np.array(embeddings, np.float32)
    inputs.flags.writeable = embeddings.flags.writeable = False
    return [
        StoredExample(int(ids[row]), labels[row].item(), embedding, source, enrolled, raw)
        for row, embedding, source, raw in zip(rows, embeddings, sources, inputs, strict=True)
    ]


def _no_such_class(label: Any, classes: np.ndarray) -> StoreError:
    names = [str(name) for name in classes.tolist()]
    near = difflib.get_close_matches(str(label), names, 5, cutoff=0)
    return StoreError(f"The model has no class {label!r}. The nearest are {', '.join(near)}.")


def _content(example: StoredExample) -> tuple[str, bytes | None]:
    return str(example.label), None if example.input is None else example.input.tobytes()


def _listed(values: Any) -> Any:
    return list(values) if isinstance(values, set | frozenset | range) else values


def check_finite(values: np.ndarray, first_row: int = 0) -> None:
    finite = np.isfinite(values).all(axis=1)
    if not finite.all():
        raise DataError(
            f"The encoder gives NaN or infinity for input {first_row + finite.argmin()}. Its "
            "values are too large or missing, or training has diverged."
        )
