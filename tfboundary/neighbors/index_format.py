"""The bytes of an index file: a prefix, a JSON header, raw arrays and a checksum.

Nothing is compressed, and every array's size is checked against the bytes that are there, so
reading takes time and memory in proportion to the file. docs/indexes.md describes the layout.
"""

import dataclasses
import json
import math
import re
import struct
import sys
import zlib
from typing import Any

import numpy as np

from tfboundary.errors import DataError, FileFormatError
from tfboundary.paths import Origin, PathLike, atomic_path, local, os_errors

FORMAT_VERSION = 1
_MAGIC = b"TFBINDEX"
_PREFIX = struct.Struct("<8sII")  # Magic, format version, length of the header.
_CHECKSUM = struct.Struct("<I")
_CLASS_DTYPE = re.compile(r"\|[biu]1|<[iuf][248]|<U[1-9][0-9]{0,7}")
_MAX_COUNT = 2**31 - 2
_PLAIN = ("kind", "settings", "rows_seen", "seed", "features", "flat_targets", "first_class_wins")


class DamageError(Exception):
    """A reason why a file cannot be an index."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise DamageError(problem)


def _no_nodes() -> np.ndarray:
    return np.zeros(0, np.int32)


@dataclasses.dataclass
class Contents:
    """Everything that an index file holds."""

    kind: str
    settings: dict[str, Any]
    rows_seen: int
    features: int
    feature_names: np.ndarray | None
    points: np.ndarray
    targets: np.ndarray
    ids: np.ndarray
    classes: np.ndarray | None
    node_examples: np.ndarray = dataclasses.field(default_factory=_no_nodes)
    node_parents: np.ndarray = dataclasses.field(default_factory=_no_nodes)
    seed: int = 0
    flat_targets: bool = False
    first_class_wins: bool = False


def write_index(path: PathLike, contents: Contents, origin: Origin | None) -> None:
    classes = np.zeros(0, np.int64) if contents.classes is None else contents.classes
    as_objects, given = classes.dtype == object, classes.tolist()
    classes = classes.astype(str) if as_objects else classes
    # NumPy's text drops NULs from its end, and its longest floats differ between machines.
    class_dtype = classes.dtype.newbyteorder("<").str
    if classes.tolist() != given or not _CLASS_DTYPE.fullmatch(class_dtype):
        raise DataError("These labels cannot be saved. Use integers, or text with no NUL in it.")
    names = contents.feature_names
    header = {
        **{key: getattr(contents, key) for key in _PLAIN},
        "feature_names": None if names is None else names.tolist(),
        "examples": len(contents.ids),
        "width": contents.points.shape[1],
        "outputs": contents.targets.shape[1],
        "nodes": len(contents.node_examples),
        "classes": len(classes),
        "class_dtype": class_dtype,
        "classes_as_objects": as_objects,
    }
    text = json.dumps(header, default=lambda number: number.item()).encode()
    arrays = vars(contents) | {"classes": classes}
    parts: list[Any] = [_PREFIX.pack(_MAGIC, FORMAT_VERSION, len(text)), text]
    for name, (dtype, _) in _layout(header).items():
        parts.append(np.ascontiguousarray(arrays[name], dtype).reshape(-1).view(np.uint8))
    with atomic_path(path, origin) as scratch, open(scratch, "wb") as file:
        checksum = 0
        for part in parts:
            file.write(part)
            checksum = zlib.crc32(part, checksum)
        file.write(_CHECKSUM.pack(checksum))


def read_index(path: PathLike) -> Contents:
    """Reads fields of the right types and shapes. Whether they agree is for the caller to check."""
    header_length, body = _read_checked(path)
    header = _parse_header(bytes(body[:header_length]))
    arrays: dict[str, Any] = {}
    offset = header_length
    for name, (dtype, shape) in _layout(header).items():
        end = offset + dtype.itemsize * math.prod(shape)
        require(end <= len(body), f"the array '{name}' runs past the end")
        stored = np.frombuffer(body[offset:end], dtype).reshape(shape)
        arrays[name], offset = stored.astype(dtype.newbyteorder("=")), end
    require(offset == len(body), "there are bytes after the last array")

    classes = arrays.pop("classes")
    if classes.dtype.kind == "U":
        require((classes.view(np.uint32) <= sys.maxunicode).all(), "a class name is not text")
        classes = classes.astype(object) if header["classes_as_objects"] else classes
    names = header["feature_names"]
    return Contents(
        **arrays,
        **{key: header[key] for key in _PLAIN},
        feature_names=None if names is None else np.array(names, object),
        classes=classes if len(classes) else None,
    )


def _layout(header: dict[str, Any]) -> dict[str, tuple[np.dtype, tuple[int, ...]]]:
    examples, nodes = header["examples"], header["nodes"]
    return {
        "ids": (np.dtype("<i8"), (examples,)),
        "targets": (np.dtype("<f8"), (examples, header["outputs"])),
        "points": (np.dtype("<f4"), (examples, header["width"])),
        "node_examples": (np.dtype("<i4"), (nodes,)),
        "node_parents": (np.dtype("<i4"), (nodes,)),
        "classes": (np.dtype(header["class_dtype"]), (header["classes"],)),
    }


def _read_checked(path: PathLike) -> tuple[int, memoryview]:
    """Returns the header's length, and the bytes between the prefix and the checksum."""
    with os_errors("read", path), open(local(path), "rb") as file:
        prefix = file.read(_PREFIX.size)
        if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
            raise FileFormatError(
                f"{path} is not a tfboundary index. Give a file that an estimator saved."
            )
        rest = memoryview(file.read())
    _, version, header_length = _PREFIX.unpack(prefix)
    if version > FORMAT_VERSION:
        raise FileFormatError(
            f"{path} has index format {version}, which is newer than this release's "
            f"{FORMAT_VERSION}. Upgrade tfboundary to read it."
        )
    require(version == FORMAT_VERSION, "its format version does not exist")
    require(len(rest) >= header_length + _CHECKSUM.size, "it is cut short")
    body, (checksum,) = rest[: -_CHECKSUM.size], _CHECKSUM.unpack(rest[-_CHECKSUM.size :])
    require(zlib.crc32(body, zlib.crc32(prefix)) == checksum, "its checksum does not match")
    return header_length, body


def _parse_header(text: bytes) -> dict[str, Any]:
    try:
        header = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamageError("its header is not JSON") from error
    require(isinstance(header, dict), "its header is not a JSON object")
    header.setdefault("first_class_wins", False)
    counts = ("features", "examples", "width", "outputs", "nodes", "classes")
    for key, most in (
        dict.fromkeys(counts, _MAX_COUNT) | {"rows_seen": 2**62, "seed": 2**32 - 1}
    ).items():
        require(type(header.get(key)) is int and 0 <= header[key] <= most, f"'{key}' is invalid")
    for key, expected in {
        "kind": str,
        "settings": dict,
        "class_dtype": str,
        "classes_as_objects": bool,
        "flat_targets": bool,
        "first_class_wins": bool,
    }.items():
        require(isinstance(header.get(key), expected), f"'{key}' is invalid")
    require(_CLASS_DTYPE.fullmatch(header["class_dtype"]), "'class_dtype' is invalid")
    names = header.setdefault("feature_names", None)
    if names is not None:
        require(
            isinstance(names, list) and len(names) == header["features"], "it misnames features"
        )
        require(all(isinstance(name, str) for name in names), "a feature's name is not text")
    return header
