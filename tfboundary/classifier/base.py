"""What the Keras model and the runtime both do, given a way to embed and to vote."""

import difflib
import logging

import numpy as np

from tfboundary import data
from tfboundary.classifier import calibration, enrolment
from tfboundary.classifier.copies import stored_copies, warn_of_copies
from tfboundary.classifier.engine import Engine, check_finite
from tfboundary.classifier.explanation import Explanations, explain_row, with_nearest_rival
from tfboundary.data import class_names
from tfboundary.data.examples import Examples, chunks
from tfboundary.data.inputs import with_labels
from tfboundary.data.spec import InputSpec
from tfboundary.errors import BoundaryError, StoreError
from tfboundary.neighbors.selection import choose_budget, select_examples
from tfboundary.store.labels import Label, as_labels, as_spelled_in, class_indices
from tfboundary.store.pictures import without_input
from tfboundary.store.store import StoredExample, input_digest

_LOG = logging.getLogger("tfboundary")


class ExampleClassifier:
    """Explains, enrolls, forgets and calibrates. A subclass supplies the engine."""

    _engine: Engine

    @property
    def classes(self) -> np.ndarray:
        """The labels, integers or strings, in the order of `predict`'s columns."""
        with self._engine.using_store() as store:
            return store.classes.copy()

    @property
    def spec(self) -> InputSpec:
        """What one input looks like. Pass it to `tfboundary.data.load` to read files alike."""
        with self._engine.using_store() as store:
            return store.spec

    @property
    def examples(self) -> tuple[StoredExample, ...]:
        """The stored examples, by ascending id."""
        with self._engine.using_store() as store:
            return store.examples

    @property
    def threshold(self) -> float | None:
        """The distance beyond which an input is unknown, or None if it has not been set."""
        with self._engine.using_store() as store:
            return store.rule.threshold

    def embed(self, x: object) -> np.ndarray:
        """Returns the [n, width] embeddings of the inputs."""
        with self._engine.using_store() as store:
            return self._engine.embed_rows(data.prepare(x, store.spec).inputs)

    def explain(self, x: object) -> Explanations:
        """Classifies each input, and gives the stored examples behind the answer.

        Args:
            x: A batch of inputs, image files, a data frame, a batched `tf.data` dataset, or
                `tfboundary.data.Examples`.
        """
        explanations = Explanations()
        with self._engine.using_store() as store:
            queries = data.prepare(x, store.spec)
            sources = [None] * len(queries) if queries.sources is None else queries.sources.tolist()
            for inputs in chunks(queries.inputs):
                votes, done = self._engine.vote_batch(inputs), len(explanations)
                check_finite(votes.distances[:, :1], done)
                answers = [
                    explain_row(store, votes, row, query, sources[done + row])
                    for row, query in enumerate(inputs)
                ]
                unopposed = [row for row, answer in enumerate(answers) if not answer.runner_up]
                if unopposed:
                    embeddings = self._engine.embed_batch(inputs[unopposed])
                    for row, embedding in zip(unopposed, embeddings, strict=True):
                        answers[row] = with_nearest_rival(answers[row], store, embedding)
                explanations.extend(answers)
        return explanations

    def enroll(
        self,
        x: object,
        y: object = None,
        *,
        ids: object = None,
        replace: bool = False,
        max_examples: int | None = None,
        keep_inputs: bool = True,
        check_data: object = None,
    ) -> enrolment.Enrolment:
        """Stores new examples, of known or new classes, with no gradient step.

        Args:
            x: The inputs, in any form that `explain` takes.
            y: Their labels, or one label for them all, unless `x` carries them.
            ids: Ids of your own for them. By default they get the next unused ones.
            replace: Whether they take the place of all that is stored, classes included. This
                unsets the threshold until `calibrate` is called.
            max_examples: Stores only the best selection of this many. By default all are stored,
                or with `replace` three a class and at least 30.
            keep_inputs: If false, only a thumbnail is kept, so they cannot be embedded again.
            check_data: Other labelled rows, as `Examples` or a tuple `(x, y)`, on which to count
                the answers that this mends and breaks.

        Returns:
            The ids of the examples stored: a list, with the counts `checked`, `mended` and
            `broken` as attributes.
        """
        with self._engine.using_store() as store:
            new, ids = with_labels(x, y, store.spec, ids)
            labels = as_labels([y] * len(new) if np.isscalar(y) else new.labels, len(new))
            new_ids, before = store.new_ids(len(new), ids), None
            if check_data is not None:
                pair = check_data if isinstance(check_data, tuple) else (check_data, None)
                check = with_labels(pair[0], pair[1], store.spec)[0]
                before = enrolment.answered_rightly(self._engine, check)
            labels = as_spelled_in(store.classes[: 0 if replace else None], labels)
            embeddings = self._engine.embed_rows(new.inputs)
            rows = np.arange(len(new))
            if replace or max_examples is not None:
                names, groups = np.unique(labels, return_inverse=True)
                rows = select_examples(embeddings, groups, choose_budget(max_examples, len(names)))
            arrivals = stored_examples(new, rows, labels, new_ids, embeddings[rows], enrolled=True)
            kept = () if replace else store.examples
            stored = arrivals if keep_inputs else [without_input(e, store.spec) for e in arrivals]
            if replace:
                store = store.replaced_by(stored, embeddings)
                _LOG.info("The stored set is new, so the unknown threshold is unset.")
            else:
                store = store.added(stored)
            self._engine.install(store.replace(next_id=max(store.next_id, int(new_ids.max()) + 1)))
            warn_of_copies(arrivals, kept)
            enrolment.warn_of_crowding(store, labels)
            if before is None:
                return enrolment.Enrolment(new_ids[rows].tolist())
            after = enrolment.answered_rightly(self._engine, check)
            return enrolment.checked(new_ids[rows].tolist(), before, after)

    def forget(self, ids: object = None, labels: object = None) -> list[int]:
        """Removes stored examples for good. The encoder is not untrained.

        Args:
            ids: The ids of examples to remove.
            labels: Classes to remove, with all their examples.

        Returns:
            The ids removed.
        """
        if ids is None and labels is None:
            raise BoundaryError("Say what to forget: pass ids or labels.")
        with self._engine.using_store() as store:
            gone = set() if ids is None else set(np.asarray(_listed(ids)).ravel().tolist())
            if missing := gone - set(store.ids.tolist()):
                raise StoreError(
                    f"No stored example has the id {missing.pop()!r}. inspect lists the ids."
                )
            if labels is not None:
                names = as_labels(class_names.numbered(_listed(labels), store.spec))
                places = class_indices(names, store.classes)
                if (places < 0).any():
                    raise _no_such_class(names[places.argmin()].item(), store.classes)
                gone |= set(store.ids[np.isin(store.class_indices, places)].tolist())
            self._engine.install(store.without(gone))
        return sorted(gone)

    def carry_over(self, old: "ExampleClassifier") -> list[int]:
        """Enrolls the examples that were enrolled in `old`, embedding their raw inputs anew.

        Returns:
            Their ids here, in the order of their old ids. Any that are here already are skipped,
            as are any that a Keras model has forgotten, unless it is private.
        """
        with old._engine.using_store() as previous:
            enrolled = previous.replace(examples=tuple(e for e in previous.examples if e.enrolled))
        if not enrolled.examples:
            return []
        carried = Examples(
            enrolled.raw_inputs("Carrying examples over", "Enroll them from their source."),
            enrolled.classes[enrolled.class_indices],
            enrolled.spec,
            np.array([example.source for example in enrolled.examples], object),
        )
        with self._engine.using_store() as store:
            new, rows = with_labels(carried, None, store.spec)[0], np.arange(len(carried))
            labels = as_spelled_in(store.classes, as_labels(new.labels))
            embeddings = self._engine.embed_rows(new.inputs)
            arrivals = stored_examples(new, rows, labels, rows, embeddings, enrolled=True)
            copies = stored_copies(arrivals, [e for e in store.examples if e.enrolled])
            wanted = [
                str(each.label) not in held
                and input_digest(np.asarray(each.input)) not in store.forgotten_inputs
                for each, held in zip(arrivals, copies, strict=True)
            ]
            return self.enroll(new.take(wanted)) if any(wanted) else []

    def calibrate(
        self,
        x: object,
        y: object = None,
        *,
        accept: float | None = None,
        precision: float | None = None,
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
        with self._engine.using_store() as store:
            held_out = with_labels(x, y, store.spec)[0]
            truth = class_indices(as_labels(held_out.labels, len(held_out)), store.classes)
            votes = self._engine.vote_rows(held_out.inputs)
            self._engine.install(calibration.calibrated(store, votes, truth, accept, precision))

    def strip(self) -> None:
        """Drops the stored examples' raw inputs, thumbnails and source names, now and later.

        The model stays private when it enrolls, trains, is saved or is exported. Answers do not
        change. What needs the raw inputs, such as quantising, is then refused.
        """
        with self._engine.using_store() as store:
            self._engine.install(store.stripped())


def engine_of(classifier: ExampleClassifier) -> Engine:
    """For our own packages: as an attribute, it would be a promise to users."""
    return classifier._engine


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
    sources = [None if source is None else str(source) for source in sources]
    inputs, embeddings = np.array(examples.inputs[rows]), np.array(embeddings, np.float32)
    inputs.flags.writeable = embeddings.flags.writeable = False
    return [
        StoredExample(int(ids[row]), labels[row].item(), embedding, source, enrolled, raw)
        for row, embedding, source, raw in zip(rows, embeddings, sources, inputs, strict=True)
    ]


def _no_such_class(label: Label, classes: np.ndarray) -> StoreError:
    names = [str(name) for name in classes.tolist()]
    near = difflib.get_close_matches(str(label), names, 5, cutoff=0)
    return StoreError(f"The model has no class {label!r}. The nearest are {', '.join(near)}.")


def _listed(values: object) -> object:
    return list(values) if isinstance(values, set | frozenset | range) else values
