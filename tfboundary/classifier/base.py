"""What the Keras model and the runtime both do, given a way to embed and to vote."""

import dataclasses
import logging

import numpy as np

from tfboundary import data
from tfboundary.classifier import calibration, enrolment, explanation
from tfboundary.classifier.comparison import rows_of
from tfboundary.classifier.engine import Engine, check_finite, check_taught
from tfboundary.classifier.explanation import Explanations
from tfboundary.classifier.where import NO_MAP
from tfboundary.data import class_names
from tfboundary.data.examples import Examples, chunk_rows
from tfboundary.data.inputs import labelled, with_labels
from tfboundary.data.kinds import kind_of
from tfboundary.data.labels import Label, as_labels, as_spelled_in, class_indices
from tfboundary.data.spec import InputSpec
from tfboundary.errors import BoundaryError, StoreError
from tfboundary.store.history import input_digest, row_digests
from tfboundary.store.pictures import without_input
from tfboundary.store.store import Store, StoredExample

_LOG = logging.getLogger("tfboundary")
_DISTANCES_AT_ONCE = 1 << 22


class ExampleClassifier:
    """Explains, enrolls, forgets and calibrates. A subclass supplies the engine."""

    _engine: Engine

    @property
    def classes(self) -> np.ndarray:
        """The labels, integers or strings, in the order of `predict`'s columns.

        A forgotten class leaves None, so that the others keep their places.
        """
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

    @property
    def has_map(self) -> bool:
        """Whether `explain` can say where in a picture its scores come from."""
        with self._engine.using_store() as store:
            return kind_of(store.spec).is_picture and self._engine.pooling() is not None

    def embed(self, x: object) -> np.ndarray:
        """Returns the [n, width] embeddings of the inputs."""
        with self._engine.using_store() as store:
            return self._engine.embed_rows(data.prepare(x, store.spec).inputs)

    def explain(self, x: object, *, where: bool = False) -> Explanations:
        """Classifies each input, and gives the stored examples behind the answer.

        Args:
            x: A batch of inputs, image files, a data frame, a batched `tf.data` dataset, or
                `tfboundary.data.Examples`.
            where: Whether each answer also gets maps of the picture. That runs the network again.

        Raises:
            BoundaryError: Maps are asked for, and `has_map` is false.
        """
        explanations = Explanations()
        with self._engine.using_store() as store:
            check_taught(store)
            if where and not self.has_map:
                raise BoundaryError(NO_MAP)
            pooling = self._engine.pooling() if where else None
            queries = data.prepare(x, store.spec)
            sources = [None] * len(queries) if queries.sources is None else queries.sources.tolist()
            step = max(1, min(chunk_rows(store.spec.shape), _DISTANCES_AT_ONCE // len(store)))
            for start in range(0, len(queries), step):
                rows = slice(start, start + step)
                embeddings = self._engine.embed_batch(inputs := queries.inputs[rows])
                check_finite(embeddings, start)
                explanations += explanation.explain(
                    store, inputs, embeddings, sources[rows], pooling
                )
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

        An input is stored once. One that is stored under another label is moved to this one.

        Args:
            x: The inputs, in any form that `explain` takes.
            y: Their labels, or one label for them all, unless `x` carries them.
            ids: Ids of your own for them. By default they get the next unused ones.
            replace: Whether they take the place of all that is stored, classes included. Unless
                the model has the centre rule, this unsets the threshold until it is calibrated.
            max_examples: Stores only the best selection of this many. By default all are stored,
                or with `replace` three a class and at least 30.
            keep_inputs: If false, only a thumbnail is kept, so they cannot be embedded again.
            check_data: Other labelled rows, as `Examples` or a tuple `(x, y)`, on which to count
                the answers that this mends and breaks.

        Returns:
            The ids of the examples that are new: a list, with the counts `checked`, `mended` and
            `broken` as attributes.
        """
        with self._engine.using_store() as store:
            new, ids = with_labels(x, y, store.spec, ids)
            if tokenizer := self._engine.tokenizer:
                tokenizer.require_legible(new)
            labels = as_labels([new.labels] * len(new) if np.isscalar(y) else new.labels, len(new))
            new_ids, check = store.new_ids(len(new), ids), None
            if check_data is not None:
                others = labelled(check_data, store.spec, "check_data")
                check = enrolment.Check(self._engine, others)
            labels = as_spelled_in(store.classes[: 0 if replace else None], labels)
            embeddings = self._engine.embed_rows(new.inputs)
            # An input counts once, under the label that it was last given.
            digests = row_digests(new.inputs)
            rows = distinct = np.sort(len(new) - 1 - np.unique(digests[::-1], True)[1])
            if replace or max_examples is not None:
                rows = rows[enrolment.selected(store, embeddings[rows], labels[rows], max_examples)]
            arrivals = stored_examples(new, rows, labels, new_ids, embeddings[rows], enrolled=True)
            store = store.replace(next_id=max(store.next_id, int(new_ids.max()) + 1))
            arrivals, moved = (
                (arrivals, []) if replace else enrolment.without_duplicates(arrivals, store)
            )
            stored = arrivals if keep_inputs else [without_input(e, store.spec) for e in arrivals]
            if replace:
                rest = np.setdiff1d(distinct, rows)
                store = store.replaced_by(stored, embeddings[rest], labels[rest])
                if not store.private:
                    store = store.replace(history=store.history.trained_on(digests, digests))
                if store.rule.threshold is None:
                    _LOG.info("The stored set is new, so the unknown threshold is unset.")
            self._engine.install(store if replace else self._edited(store, stored, moved))
            result = enrolment.Enrolment(example.id for example in stored)
            if check:
                result.checked = len(others)
                result.mended, result.broken = map(len, rows_of(check.change()))
            return result

    def _edited(self, store: Store, arrivals: list[StoredExample], moved: list[int]) -> Store:
        store = store.added(arrivals, self._engine.columns) if arrivals else store
        return store.without(moved) if moved else store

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
                    raise _no_such_class(names.tolist()[places.argmin()], store.classes)
                gone |= set(store.ids[np.isin(store.class_indices, places)].tolist())
            self._engine.install(store.without(gone))
        return sorted(gone)

    def carry_over(self, old: "ExampleClassifier") -> list[int]:
        """Enrolls the examples that were enrolled in `old`, embedding their raw inputs anew.

        Returns:
            Their ids here, in the order of their old ids. Any that are here already are skipped,
            as are any that this model has forgotten, unless it is private.
        """
        with old._engine.using_store() as previous:
            enrolled = previous.replace(examples=tuple(e for e in previous.examples if e.enrolled))
        if not enrolled.examples:
            return []
        enrolled = enrolment.recoded(enrolled, self.spec)
        given = [example.label for example in enrolled.examples]
        carried = Examples(
            enrolled.raw_inputs("Carrying examples over", "Enroll them from their source."),
            as_labels(class_names.translated(given, enrolled.spec, self.spec, self.classes)),
            enrolled.spec,
            np.array([example.source for example in enrolled.examples], object),
        )
        with self._engine.using_store() as store:
            new, rows = with_labels(carried, None, store.spec)[0], np.arange(len(carried))
            labels = as_spelled_in(store.classes, as_labels(new.labels))
            embeddings = self._engine.embed_rows(new.inputs)
            made = stored_examples(new, rows, labels, rows, embeddings, enrolled=True)
            # A file keeps a photo as a JPEG, so only the old digest is that of the original.
            arrivals = [
                dataclasses.replace(each, digest=original.digest or each.digest)
                for each, original in zip(made, enrolled.examples, strict=True)
            ]
            arrivals = [each for each in arrivals if each.digest not in store.forgotten_inputs]
            arrivals, moved = (
                enrolment.without_duplicates(arrivals, store) if arrivals else ([], [])
            )
            ids = store.new_ids(len(arrivals)).tolist()
            arrivals = [dataclasses.replace(e, id=n) for e, n in zip(arrivals, ids, strict=True)]
            self._engine.install(self._edited(store, arrivals, moved))
            return ids

    def calibrate(
        self,
        x: object,
        y: object = None,
        *,
        accept: float | None = None,
        precision: float | None = None,
    ) -> None:
        """Fits the probabilities and the unknown threshold to rows that were not trained on.

        Given its own training rows, the model goes by the held-out answers that it carries.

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
            check_taught(store)
            given = labelled((x, y), store.spec)
            held_out, answers = calibration.held_out_part(store, given), store.history.answers
            if held_out is None and answers:
                _LOG.info("The model was trained on these rows, so its held-out answers are used.")
                self._engine.install(calibration.with_threshold(store, answers, accept, precision))
                return
            if held_out is None:
                _LOG.warning(
                    "The model was trained on these rows, so many new inputs will be unknown. "
                    "Calibrate on rows that were held out."
                )
            held_out = held_out or given
            truth = class_indices(as_labels(held_out.labels), store.classes)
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
    columns = ids[rows].tolist(), labels[rows].tolist(), embeddings, sources, inputs
    return [
        StoredExample(number, label, embedding, source, enrolled, raw, digest=input_digest(raw))
        for number, label, embedding, source, raw in zip(*columns, strict=True)
    ]


def _no_such_class(label: Label, classes: np.ndarray) -> StoreError:
    import difflib

    names = [str(name) for name in classes.tolist() if name is not None]
    near = difflib.get_close_matches(str(label), names, 5, cutoff=0)
    return StoreError(f"The model has no class {label!r}. The nearest are {', '.join(near)}.")


def _listed(values: object) -> object:
    return list(values) if isinstance(values, set | frozenset | range) else values
