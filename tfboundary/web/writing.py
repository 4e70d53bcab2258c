"""From a model of any form to a folder that any web server can serve."""

import contextlib
import dataclasses
import hashlib
import json
import logging
import tempfile
from pathlib import Path

from tfboundary import paths
from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.data.kinds import kind_of
from tfboundary.errors import BoundaryError
from tfboundary.litert import assembly
from tfboundary.litert.layout import Layout
from tfboundary.litert.session import Session
from tfboundary.runtime.classifier import succeeding
from tfboundary.runtime.file_engine import FileEngine
from tfboundary.store.store import Store
from tfboundary.web import libraries
from tfboundary.web.server import DEFAULT_PORT, open_server

_LOG = logging.getLogger("tfboundary")
_STATIC = Path(__file__).parent / "static"
KINDS = ("image", "sound", "text")
_SPARE_ROOM, _UNTAUGHT_ROOM = 200, 1000
# The most that some hosts, such as Cloudflare Pages, take in one file.
_HOST_LIMIT_BYTES = 25 << 20
# It is written first, and so marks a folder as ours to overwrite.
_MARK = "tfboundary/index.js"
_MODEL = "model.tflite"
_SERVICE_WORKER, _UNFILLED = "offline.js", b"const SITE = {};"


def write_site(
    model: ExampleClassifier | None,
    out: paths.PathLike,
    *,
    kind: str | None = None,
    preset: str | None = None,
    capacity: int | None = None,
    private: bool = False,
    litert: paths.PathLike | None = None,
    serve: bool = False,
    port: int = DEFAULT_PORT,
) -> None:
    """Writes a static site that classifies photos, sounds or text, shows why, and learns.

    Args:
        model: A `BoundaryModel`, or a `runtime.Classifier` of any target. A tree or a forest
            answers on the page, but cannot be taught there. With None, the site starts from a
            pretrained network that has been taught nothing.
        out: A folder that is new, empty, or holds an earlier site. Examples that were enrolled in
            that site's model are carried over.
        kind: What an untaught model takes: "image", which is the default, "sound" or "text".
        preset: The preset of `train` whose network an untaught model has.
        capacity: Room for this many examples in all. By default the file's own capacity, or else
            200 more than are stored, or 1,000 for an untaught model.
        private: Keeps the stored examples' pictures and source names out of the site.
        litert: A `node_modules` folder that holds LiteRT.js, and Tokenizers.js for text. By
            default they are fetched from npm, once. Either way they are checked against pins.
        serve: Whether to go on to serve the site on localhost, until interrupted.
        port: The port to serve on, or 0 for any that is free.

    Raises:
        BoundaryError: The model takes another kind of input, `out` holds something else, or a
            library cannot be had. Nothing is written.

    >>> tfb.write_site(model, "site", serve=True)  # doctest: +SKIP
    Wrote site: 30 stored examples of 10 classes, with room for 200 more
    Serving on http://localhost:8642/ until Ctrl-C
    """
    if not isinstance(model, ExampleClassifier | None):
        raise BoundaryError(
            f"A site needs a BoundaryModel or a runtime.Classifier, not a {type(model).__name__}."
        )
    if model is not None and (kind or preset):
        raise BoundaryError("kind and preset choose an untaught model, so give them or a model.")
    if kind not in (None, *KINDS):
        raise BoundaryError(f"kind is one of {', '.join(KINDS)}, found {kind!r}.")
    folder = _own_folder(out)
    with open_server(folder, port) if serve else contextlib.nullcontext() as server:
        if model is None:
            from tfboundary.recipes.untaught import untaught

            model = untaught(kind or "image", preset or "default")
        with engine_of(model).using_store() as store:
            _require_known_kind(store)
            if capacity is None and store.rule.index == "set":
                usual = len(store) + _SPARE_ROOM if len(store) else _UNTAUGHT_ROOM
                capacity = getattr(model, "capacity", None) or usual
            Layout(capacity=capacity, target="web").check(store)
        scripts = libraries.site_files(libraries.LITERT, litert)
        if kind_of(store.spec).is_text:
            scripts |= libraries.site_files(libraries.TOKENIZERS, litert)
        with succeeding(folder / _MODEL, _for_the_web(model, capacity, private)) as session:
            files = _files(session.content, scripts)
            paths.check_room(folder / _MARK, sum(map(len, files.values())))
            for name, content in files.items():
                paths.write_atomically(folder / name, content)
        _report(session, out)
        if server:
            print(f"Serving on http://localhost:{server.server_port}/ until Ctrl-C", flush=True)
            with contextlib.suppress(KeyboardInterrupt):
                server.serve_forever()


def _own_folder(out: paths.PathLike) -> Path:
    folder = paths.local(out)
    with paths.os_errors("write", out):
        is_used = folder.exists() and any(each.name[0] != "." for each in folder.iterdir())
    if is_used and not (folder / _MARK).exists():
        raise BoundaryError(
            f"{out} holds other files, which a site might overwrite. Name a new or empty folder."
        )
    return folder


def _require_known_kind(store: Store) -> None:
    spec = store.spec
    if not kind_of(spec).takes_photos and spec.kind not in ("sound", "text"):
        raise BoundaryError(
            f"The page classifies photos, sounds and text, and this model takes {spec.kind} inputs "
            f"of {spec.dtype} and shape {spec.shape}. Train on one of those or on uint8 pictures, "
            "or run this model in your own page with `tfboundary export --target=web`."
        )


def _for_the_web(model: ExampleClassifier, capacity: int | None, private: bool) -> Session:
    """The same encoder and examples under the head that a browser can run."""
    engine = engine_of(model)
    if isinstance(engine, FileEngine):
        session = engine.session
    else:
        from tfboundary.export import export_tflite

        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "model.tflite")
            export_tflite(model, path, target="web", capacity=capacity)  # type: ignore[arg-type]
            session = Session(path.read_bytes())
    old = session.layout
    layout = dataclasses.replace(
        old, target="web", static=False, capacity=capacity, private=private or old.private
    )
    encoder = assembly.encoder_of(session.content, old.encoder)
    return Session(assembly.assemble(encoder, layout, session.store))


def _files(model: bytes, scripts: dict[str, bytes]) -> dict[str, bytes]:
    """The site by path, in the order to write it."""
    static = sorted(_STATIC.rglob("[a-z]*.*"), key=lambda path: (path != _STATIC / _MARK, path))
    files = {path.relative_to(_STATIC).as_posix(): path.read_bytes() for path in static}
    files |= scripts | {_MODEL: model}
    # A browser copies the site anew when this script changes, so it comes last.
    script = files.pop(_SERVICE_WORKER)
    digests = {path: hashlib.sha256(content).hexdigest()[:16] for path, content in files.items()}
    listing = f"const SITE = {json.dumps(digests, indent=2)};"
    return files | {_SERVICE_WORKER: script.replace(_UNFILLED, listing.encode())}


def _report(session: Session, out: paths.PathLike) -> None:
    store, layout = session.store, session.layout
    room = f", with room for {layout.capacity - len(store)} more" if layout.capacity else ""
    classes = sum(label is not None for label in store.classes)
    print(f"Wrote {out}: {len(store)} stored examples of {classes} classes{room}")
    if not layout.capacity:
        _LOG.warning(
            "A %s answers on the page but cannot be taught there. For that, train with "
            "--index=set.",
            store.rule.index,
        )
    if store.rule.threshold is None:
        _LOG.warning("The model has no threshold, so nothing is unknown. calibrate sets one.")
    if len(session.content) > _HOST_LIMIT_BYTES:
        _LOG.warning(
            "The model is %.0f MiB, and some hosts take only %d MiB a file. %s",
            *(len(session.content) / 2**20, _HOST_LIMIT_BYTES >> 20),
            "Start from a file exported with --quantize=dynamic."
            if layout.quantization in ("none", "float16")
            else "A smaller preset has a smaller network.",
        )
    if len(store) and not layout.private:
        _LOG.info("Whoever opens the site sees the stored examples. --private leaves them out.")
