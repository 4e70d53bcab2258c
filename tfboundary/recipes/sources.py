"""Reads the split that suits a use, from one source or a list of them."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tfboundary import data
from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.data import Examples, InputSpec
from tfboundary.data.reading import UnlabelledError
from tfboundary.data.windows import without_pauses
from tfboundary.data.words import SPLITS
from tfboundary.errors import DataError
from tfboundary.recipes import joining
from tfboundary.recipes.devices import start_tensorflow
from tfboundary.recipes.taught import Taught, is_model
from tfboundary.store.history import input_digests

if TYPE_CHECKING:
    from tfboundary.recipes.settings import Settings

_LOG = logging.getLogger("tfboundary")

# The splits that suit each use, best first.
TRAIN, TEST, HELD_OUT = ("train",), ("test", "validation"), ("validation", "test")
# The keywords of `data.load` that every use of a source offers.
READING = ("label_column", "label_pattern", "text_column", "skip_unreadable")
# The class of training rows that have no labels, and the label column of a table that has none.
_GOOD, _NO_COLUMN = "good", "none"


def splits_of(source: Any) -> tuple[str, ...]:
    """The splits that a source has, or that any of a list has."""
    if isinstance(source, list):
        return tuple(split for split in SPLITS if having(source, split))
    if isinstance(source, str) and source.startswith("tfds:"):
        start_tensorflow()
    return () if isinstance(source, Examples) or is_model(source) else tuple(data.splits(source))


def having(sources: object, split: str) -> list[Any]:
    listed = sources if isinstance(sources, list) else [sources]
    return [source for source in listed if split in splits_of(source)]


def split_to_use(source: object, wanted: tuple[str, ...]) -> str | None:
    """The first of `wanted` that the source has, or None if it has no splits."""
    present = splits_of(source)
    return next((name for name in wanted if name in present), wanted[0]) if present else None


def read(sources: Any, splits: tuple[str, ...], spec: InputSpec | None, **options: Any) -> Examples:
    """Loads from each source the first of `splits` that it has, or all of it if it has none.

    A source may also be a DataFrame, `Examples` or a model file.
    """
    return _read(*_parted(sources), splits, spec, options)


def read_splits(
    sources: object,
    test_sources: object,
    settings: "Settings",
    keep_unlabelled: bool = False,
    **options: Any,
) -> dict[str, Examples]:
    """The "train" rows, then the "validation" and "test" rows where there are any.

    Unless `keep_unlabelled`, training rows without labels are one class, and others are not used.
    """
    plain, models = _parted(sources)
    sizes = {"image_size": settings.image_size, "window": settings.window}
    column = options.get("label_column")
    try:
        training = _read(plain, models, TRAIN, None, sizes | options)
    except UnlabelledError as error:
        is_mixed = len(plain) > 1 and not keep_unlabelled  # The others may have classes.
        if is_mixed or options.get("label_pattern") or column not in (None, _NO_COLUMN):
            raise
        training = _as_unlabelled(plain, TRAIN, None, sizes | options)
        if not keep_unlabelled:
            if column is None:
                _LOG.warning("%s\nAs they are, they count as one class, %r.", error, _GOOD)
            training, options = _all_as(_GOOD, training), options | {"label_column": None}
        training = _read([training], models, TRAIN, None, sizes | options)
    splits, spec = {"train": training}, training.spec
    others = {split: having(plain, split) for split in HELD_OUT}
    for split, given in (others | ({} if test_sources is None else {"test": test_sources})).items():
        if isinstance(given, list) and not given:
            continue
        wanted = TEST if given is test_sources else (split,)
        try:
            splits[split] = _read(*_parted(given), wanted, spec, options, models)
        except UnlabelledError:
            if keep_unlabelled:
                splits[split] = _as_unlabelled(_listed(given), wanted, spec, options)
            elif given is test_sources:
                raise
            else:
                _LOG.info("The %s split has no labels, so it is not used.", split)
    return splits


def read_held_out(sources: Any, model: ExampleClassifier, **options: Any) -> Examples:
    """Rows to calibrate on. For a model of one class, those of an unlabelled source are good."""
    with engine_of(model).using_store() as store:
        good, listed = store.good_class, _listed(sources)
    try:
        return read(sources, HELD_OUT, store.spec, **options)
    except UnlabelledError:
        if good is None or len(listed) > 1:
            raise
        return _all_as(store.classes[good], _as_unlabelled(listed, HELD_OUT, store.spec, options))


def _as_unlabelled(
    sources: list[Any], splits: tuple[str, ...], spec: InputSpec | None, options: dict[str, Any]
) -> Examples:
    """With every row of each source, even one that another has too."""
    parts: list[Examples] = []
    for source in sources:
        rows = _read_one(source, splits, spec, options | {"require_labels": False})
        parts.append(dataclasses.replace(without_pauses(rows), labels=None))
        spec = rows.spec
    return joining.joined(parts, list(map(_short_name, sources))) if parts[1:] else parts[0]


def _all_as(label: object, rows: Examples) -> Examples:
    return dataclasses.replace(rows, labels=np.full(len(rows), label))


def keep_taught(model: ExampleClassifier, sources: object) -> None:
    """Makes what the models among `sources` were taught hold in a model trained on them all."""
    for taught in _parted(sources)[1]:
        taught.pass_on(model)


def _listed(sources: object) -> list[Any]:
    return sources if isinstance(sources, list) and sources else [sources]


def _parted(sources: object) -> tuple[list[Any], list[Taught]]:
    listed = _listed(sources)
    return [s for s in listed if not is_model(s)], [Taught(s) for s in listed if is_model(s)]


def _read(
    plain: list[Any],
    models: list[Taught],
    splits: tuple[str, ...],
    spec: InputSpec | None,
    options: dict[str, Any],
    trained_with: Sequence[Taught] = (),
) -> Examples:
    """An input is read once: from the last model that holds it, or else from the last source.

    What a model has forgotten is left out, as is what those of `trained_with` hold. Equal rows of
    tables may be different cases, so only models overrule them.
    """
    first = _read_one(plain[0], splits, spec, options) if plain else None
    if first is not None and len(plain) == 1 and not (models or trained_with):
        return first
    spec = spec or _shared_spec(first, plain[1:], models, splits, options)
    options = {**options, "image_size": None, "window": None}
    parts: dict[int, tuple[object, Examples]] = {}
    settled, later = set[str](), set[str]()
    for place, taught in reversed(list(enumerate(models, len(plain)))):
        if taught.enrolled:
            rows = taught.examples(spec)
            parts[place] = taught.path, rows.take([settled.isdisjoint(d) for d in taught.digests])
        _LOG.info("Read %d enrolled examples from %s.", len(taught.enrolled), taught.path)
        settled |= taught.settled
    for place, source in reversed(list(enumerate(plain))):
        is_read = place == 0 and first is not None and first.spec == spec
        rows = first if first and is_read else _read_one(source, splits, spec, options)
        own = input_digests(rows.inputs)
        is_overruled = np.array([digest in later for digest in own])
        for taught in (*models, *trained_with):
            # A digest is of the input in the form that its model takes.
            alike = rows if taught.spec == spec else _read_one(source, splits, taught.spec, options)
            if len(alike) != len(rows):
                raise DataError(
                    f"The examples in {taught.path} have another length. Drop --window."
                )
            found = own if alike is rows else input_digests(alike.inputs)
            is_overruled |= [digest in taught.settled for digest in found]
        if is_overruled.any():
            _LOG.info(
                "Left out %d rows of %s, which another source has too, or has forgotten.",
                *(is_overruled.sum(), _name(source)),
            )
        parts[place] = source, rows.take(~is_overruled)
        later.update(() if spec.columns else own)
    if not (kept := [parts[place] for place in sorted(parts) if len(parts[place][1])]):
        raise DataError("These sources leave no rows. A model gives only its enrolled examples.")
    return joining.joined([rows for _, rows in kept], [_short_name(source) for source, _ in kept])


def _shared_spec(
    first: Examples | None,
    others: list[Any],
    models: list[Taught],
    splits: tuple[str, ...],
    options: dict[str, Any],
) -> InputSpec:
    """The first source's, with every table's words. A model's examples keep their size."""
    if first is None:
        return models[0].spec
    spec, is_sized = first.spec, options.get("image_size") or options.get("window")
    if models and models[0].spec.kind == spec.kind and not (spec.columns or is_sized):
        return dataclasses.replace(models[0].spec, class_names=spec.class_names)
    if any(column.vocabulary for column in spec.columns):
        for source in others:
            with contextlib.suppress(DataError):  # It may still be read as the first was.
                spec = joining.with_words_of(spec, _read_one(source, splits, None, options).spec)
        for taught in models:
            spec = joining.with_words_of(spec, taught.spec)
    return spec


def _read_one(
    source: Any, splits: tuple[str, ...], spec: InputSpec | None, options: dict[str, Any]
) -> Examples:
    if isinstance(source, Examples):
        checked = data.prepare(source, spec or source.spec)
        labels = np.array(source.labels) if isinstance(source.labels, list) else source.labels
        return dataclasses.replace(source, inputs=checked.inputs, labels=labels, spec=checked.spec)
    split = split_to_use(source, splits)
    try:
        examples = data.load(source, split, spec=spec, **{"progress": True, **options})
    except UnlabelledError:  # As a competition's test split is.
        if others := tuple(s for s in splits if s != split and s in splits_of(source)):
            return _read_one(source, others[:1], spec, options)
        raise
    name = _name(source)
    _LOG.info(
        "Read %d rows from %s.", len(examples), f"the {split} split of {name}" if split else name
    )
    return examples


def _name(source: object) -> str:
    is_path = isinstance(source, str | os.PathLike)
    return str(source) if is_path else f"a {type(source).__name__}"


def _short_name(source: object) -> str:
    return os.path.basename(os.path.abspath(_name(source)))
