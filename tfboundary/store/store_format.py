"""A store as JSON and raw arrays: the one format inside `.keras`, `.weights.h5` and `.tflite`."""

import dataclasses
import json
import math
import re
from typing import Any

import numpy as np

from tfboundary.data.kinds import kind_of
from tfboundary.data.labels import as_classes
from tfboundary.data.spec import InputSpec
from tfboundary.errors import FileFormatError, StoreError
from tfboundary.store import pictures
from tfboundary.store.centres import Centres
from tfboundary.store.history import Answers, History, input_digest
from tfboundary.store.links import Links
from tfboundary.store.store import INDEXES, Rule, Store, StoredExample

FORMAT_VERSION = 3
ALIGNMENT = 16
_DIGEST = re.compile("[0-9a-f]{16}")


def encode(store: Store) -> tuple[bytes, bytes]:
    """Returns a UTF-8 JSON description, and the little-endian arrays that it points into.

    Raises:
        StoreError: `decode` would refuse them.
    """
    arrays = bytearray()

    def put(array: np.ndarray | str | None) -> dict[str, Any] | str | None:
        if array is None or isinstance(array, str):
            return array
        place = {"offset": len(arrays), "dtype": array.dtype.name, "shape": array.shape}
        arrays.extend(array.astype(array.dtype.newbyteorder("<")).tobytes())
        return place

    def put_rows(rows: np.ndarray) -> dict[str, Any]:
        """Aligned and after their length, so that a `.tflite` graph can read them in place."""
        values, scales = compact(rows) if store.centres else (rows, None)
        arrays.extend(bytes(-(len(arrays) + 4) % ALIGNMENT) + values.nbytes.to_bytes(4, "little"))
        place = put(values)
        assert isinstance(place, dict)
        return place if scales is None else {**place, "scales": put(scales)}

    links, centres, history = store.links, store.centres, store.history
    own = np.array([each.embedding for each in store.examples], np.float32)
    description = {
        "format_version": FORMAT_VERSION,
        "classes": store.classes.tolist(),
        "input": store.spec.to_json(),
        "rule": dataclasses.asdict(store.rule),
        "encoder_fingerprint": store.fingerprint,
        "embeddings": put_rows(own.reshape(store.embeddings.shape)),
        "centres": centres
        and {
            "means": put_rows(centres.means),
            "counts": centres.counts.tolist(),
            "spread": centres.spread,
            "length": centres.length,
            "one_class": centres.one_class,
        },
        "training": {
            "digests": put(history.digests),
            "source": history.source,
            "answers": history.answers and list(map(put, history.answers)),
            "curves": history.curves,
        },
        "examples": [
            {
                "id": example.id,
                "class": class_index,
                "source": example.source,
                "enrolled": example.enrolled,
                "input": None if example.jpeg else put(example.input),
                "thumbnail": None if example.jpeg else put(example.thumbnail),
                "jpeg": put(np.frombuffer(example.jpeg, np.uint8)) if example.jpeg else None,
                "digest": example.digest,
            }
            for example, class_index in zip(
                store.examples, store.class_indices.tolist(), strict=True
            )
        ],
        "links": links and {"examples": put(links.examples), "parents": put(links.parents)},
        "next_id": store.next_id,
        "forgotten_ids": sorted(store.forgotten_ids),
        "forgotten_inputs": sorted(store.forgotten_inputs),
        "numbered_data": store.numbered_data,
        "private": store.private,
    }
    text = json.dumps(description, separators=(",", ":"), ensure_ascii=False)
    # File names can hold lone surrogates, which this writes as JSON escapes.
    parts = text.encode("utf-8", "backslashreplace"), bytes(arrays)
    try:
        decode(*parts)
    except FileFormatError as error:
        raise StoreError(f"Nothing was written, as it could not be read again. {error}") from None
    return parts


def rounded(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 codes, and the scale of each row."""
    scales = np.abs(rows).max(axis=1) / np.float32(127)
    return np.rint(rows / np.where(scales, scales, 1)[:, None]).astype(np.int8), scales


def compact(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """`rounded` if that loses nothing, as for a quantised encoder's rows. Otherwise no scales."""
    codes, scales = rounded(rows)
    is_exact = (np.abs(codes * scales[:, None] - rows) <= 1e-4 * scales[:, None]).all()
    return (codes, scales) if rows.size and is_exact else (rows, None)


def decode(description: bytes, arrays: bytes) -> Store:
    """Reads what `encode` wrote.

    Raises:
        FileFormatError: It is damaged, or from a newer release.
    """
    try:
        fields = json.loads(description)
        if (version := _typed(fields["format_version"], int)) > FORMAT_VERSION:
            raise FileFormatError(
                f"The stored examples are in format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade tfboundary."
            )
        return _read_store(fields, arrays)
    except FileFormatError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as e:
        raise _damaged(f"{e} is missing" if isinstance(e, KeyError) else e) from None


def _read_store(fields: dict[str, Any], arrays: bytes) -> Store:
    spec = InputSpec.from_json(fields["input"])
    classes = as_classes(_typed(fields["classes"], list))
    names = classes.tolist()
    named = [name for name in names if name is not None]
    _require(len(set(named)) == len(named), "a class is listed twice")
    embeddings = _read_rows(fields["embeddings"], arrays)
    centres = _read_centres(fields.get("centres"), arrays, len(names), embeddings.shape[1])
    _require(len(embeddings) or centres, "there are no embeddings")
    examples = tuple(
        _read_example(entry, embedding, names, spec, arrays)
        for entry, embedding in zip(fields["examples"], embeddings, strict=True)
    )
    rule = _read_rule(fields["rule"])
    is_centred = rule.index == "set" and rule.look_columns <= embeddings.shape[1]
    _require(centres is None or is_centred, "the centres do not suit the rule")
    store = Store(
        spec=spec,
        classes=classes,
        examples=examples,
        fingerprint=_typed(fields["encoder_fingerprint"], str),
        rule=rule,
        links=_read_links(fields["links"], arrays, len(examples), rule),
        centres=centres,
        history=_read_history(fields.get("training"), arrays),
        next_id=_typed(fields["next_id"], int),
        forgotten_ids=frozenset(_typed(each, int) for each in fields["forgotten_ids"]),
        forgotten_inputs=frozenset(_typed(each, str) for each in fields["forgotten_inputs"]),
        numbered_data={key: _typed(first, int) for key, first in fields["numbered_data"].items()},
        file_version=fields["format_version"],
        private=_typed(fields.get("private", False), bool),
    )
    _require((np.diff([-1, *store.ids, np.int64(store.next_id)]) > 0).all(), "ids are out of order")
    if centres:
        is_counted = centres.counts[store.class_indices] > 0
        _require((is_counted | store.is_enrolled).all(), "a trained class has no centre")
    # Version 1 has no flag, but only stripping left it without any input or thumbnail.
    is_bare = all(each.input is None and each.thumbnail is None for each in examples)
    return store.stripped() if store.file_version == 1 and is_bare else store


def _read_example(
    entry: dict[str, Any], embedding: np.ndarray, names: list[Any], spec: InputSpec, arrays: bytes
) -> StoredExample:
    _require(_typed(entry["class"], int) >= 0, "a class index is negative")
    _require(names[entry["class"]] is not None, "an example has no class")
    raw = thumbnail = jpeg = None
    if entry.get("jpeg") is not None:
        jpeg = _read_array(entry["jpeg"], arrays, "uint8").tobytes()
    if kind_of(spec).is_text:
        raw = _typed(entry["input"], str, type(None))
    elif entry["input"] is not None:
        raw = _read_array(entry["input"], arrays, spec.dtype)
        _require(raw.shape == spec.shape, "an input has the wrong shape")
    if entry["thumbnail"] is not None:
        thumbnail = _read_array(entry["thumbnail"], arrays, "uint8")
        is_picture = thumbnail.ndim in (2, 3) and thumbnail.shape[2:] in ((), (1,), (3,))
        _require(is_picture and thumbnail.size > 0, "a thumbnail is not a picture")
    example = StoredExample(
        id=_typed(entry["id"], int),
        label=names[entry["class"]],
        embedding=embedding,
        source=_typed(entry["source"], str, type(None)),
        enrolled=_typed(entry["enrolled"], bool),
        input=raw,
        thumbnail=thumbnail,
        jpeg=jpeg,
        digest=_typed(entry.get("digest"), str, type(None)),
    )
    _require(example.digest is None or _DIGEST.fullmatch(example.digest), "a digest is malformed")
    if "digest" not in entry and raw is not None:
        example = dataclasses.replace(example, digest=input_digest(raw))
    return pictures.decoded(example, spec)


def _read_rows(place: dict[str, Any], arrays: bytes) -> np.ndarray:
    rows = _read_array(place, arrays, "int8" if "scales" in place else "float32")
    _require(rows.ndim == 2 and rows.shape[1] > 0, "there are no embeddings")
    if "scales" in place:
        rows = rows * _read_array(place["scales"], arrays, "float32").reshape(len(rows), 1)
    _require(np.isfinite(rows).all(), "an embedding is not finite")
    return rows


def _read_centres(
    fields: dict[str, Any] | None, arrays: bytes, classes: int, width: int
) -> Centres | None:
    if fields is None:
        return None
    means = _read_rows(fields["means"], arrays)
    counts = np.array([_typed(count, int) for count in fields["counts"]], np.int64)
    _require(means.shape == (len(counts), width) and len(counts) <= classes, "a centre is astray")
    _require((counts >= 0).all() and 0 < fields["spread"] < math.inf, "a centre is out of range")
    _require(0 < fields["length"] <= 1, "a centre is out of range")
    is_counted = np.pad(counts > 0, (0, classes - len(counts)))
    spread, length = float(fields["spread"]), float(fields["length"])
    one_class = _typed(fields.get("one_class", False), bool)
    return Centres(means, counts, spread, length, one_class).only(is_counted)


def _read_history(fields: dict[str, Any] | None, arrays: bytes) -> History:
    if fields is None:
        return History()
    answers = None
    if fields["answers"] is not None:
        places = zip(fields["answers"], ("float32", "bool"), strict=True)
        nearest, right = answers = Answers(*(_read_array(p, arrays, kind) for p, kind in places))
        is_whole = nearest.shape == right.shape == (max(right.size, 1),)
        _require(is_whole and np.isfinite(nearest).all(), "the held-out answers are ragged")
    digests = _read_array(fields["digests"], arrays, "uint64").ravel()
    history = History(digests, _typed(fields["source"], str, type(None)), answers)
    return history.with_curves(fields.get("curves", {}))


def _read_rule(fields: dict[str, Any]) -> Rule:
    fields = {"look_columns": 0, "stretch": 1.0} | fields  # Version 1 lacks these.
    rule = Rule(**{field.name: fields[field.name] for field in dataclasses.fields(Rule)})
    _require(rule.index in INDEXES and _typed(rule.neighbors, int) > 0, "the rule is unknown")
    _require(0 < rule.temperature < math.inf and 0 < rule.accept <= 1, "the rule is out of range")
    _require(rule.precision is None or 0 < rule.precision <= 1, "the rule is out of range")
    looks, stretch = _typed(rule.look_columns, int), _typed(rule.stretch, float)
    _require(looks >= 0 and 1 <= stretch <= 100, "the rule is out of range")
    _require(rule.threshold is None or 0 <= rule.threshold < math.inf, "the threshold is invalid")
    return rule


def _read_links(
    fields: dict[str, Any] | None, arrays: bytes, stored: int, rule: Rule
) -> Links | None:
    _require((fields is None) == (rule.index == "set"), "the links do not suit the index")
    if fields is None:
        return None
    examples, parents = (_read_array(fields[k], arrays, "int32") for k in ("examples", "parents"))
    _require(examples.shape == parents.shape == (parents.size,), "the links are ragged")
    _require(examples.min() >= 0 and examples.max() < stored, "a node has no example")
    _require(((parents >= -1) & (parents < np.arange(len(parents)))).all(), "links form a cycle")
    links = Links(examples, parents)
    _require(rule.index == "forest" or len(links.roots) == 1, "a tree has several roots")
    return links


def _read_array(place: dict[str, Any], arrays: bytes, dtype: str) -> np.ndarray:
    shape = [_typed(size, int) for size in place["shape"]]
    _require(place["dtype"] == dtype and min(shape, default=0) >= 0, "an array has the wrong type")
    little_endian = np.dtype(dtype).newbyteorder("<")
    return np.frombuffer(arrays, little_endian, math.prod(shape), place["offset"]).reshape(shape)


def _typed(value: object, *types: type) -> Any:
    _require(type(value) in types, f"expected {types[0].__name__}, found {type(value).__name__}")
    return value


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise _damaged(fault)


def _damaged(fault: object) -> FileFormatError:
    return FileFormatError(f"The stored examples are damaged: {fault}.")
