"""The files of LiteRT.js that a site needs, from a folder or from npm, checked against pins."""

import hashlib
import http.client
import logging
import os
import tarfile
import urllib.request
import zlib
from pathlib import Path

from tfboundary.errors import BoundaryError
from tfboundary.paths import PathLike, local, write_atomically

VERSION = "2.5.3"
# The SHA-256 of each file, by its path below node_modules/@litertjs.
_PINS = {
    "core/dist/index.js": "e7daccc3a31eef890848a737ccb863ded5f046a6b40c3fdc0556495adeb5d9b3",
    "wasm-utils/dist/index.js": "e0e20bc28ab001ac732cf40d15b6eebd24fb0deaeb95eeba5100f51eebf015f2",
    "core/wasm/litert_wasm_internal.js": (
        "68efb69f770e3f76aff36a377de629ca496c131b86ac0f0f4b592a1543a898eb"
    ),
    "core/wasm/litert_wasm_internal.wasm": (
        "7280cf4471774867e385e6c3cd53e2b45e2975b80fea338fff4ef359b0865614"
    ),
    "core/wasm/litert_wasm_compat_internal.js": (
        "4d8f894b7883654fd6e8439730aa41e79ceaab7d19184fc4f1f0b0f1a2a2c8a5"
    ),
    "core/wasm/litert_wasm_compat_internal.wasm": (
        "5255c8ad06eabdbd2522cdebf6b22fc10faf74625c23a49b9e072570cd1fa41c"
    ),
}
_NOTICE = f"""\
LiteRT.js {VERSION} (@litertjs/core and @litertjs/wasm-utils), copyright Google LLC, under the
Apache License 2.0: https://www.apache.org/licenses/LICENSE-2.0
One line of core.js is changed, to import wasm-utils.js by its path.
"""
_ADVICE = f"Run `npm install @litertjs/core@{VERSION}`, and pass its node_modules as --litert."
_MAX_FILE_BYTES = 1 << 25
_LOG = logging.getLogger("tfboundary")


def site_files(folder: PathLike | None) -> dict[str, bytes]:
    """The runtime's files by name. Without a folder, they are fetched once and then cached."""
    found = _fetched() if folder is None else _from_folder(local(folder))
    # A worker has no import map.
    core = found.pop("core/dist/index.js").replace(b'"@litertjs/wasm-utils"', b'"./wasm-utils.js"')
    return {
        "core.js": core,
        "wasm-utils.js": found.pop("wasm-utils/dist/index.js"),
        "NOTICE.txt": _NOTICE.encode(),
        **{Path(path).name: content for path, content in found.items()},
    }


def _from_folder(folder: Path) -> dict[str, bytes]:
    # The project, its node_modules, the scope or the package itself may be named.
    scopes = (folder / "node_modules/@litertjs", folder / "@litertjs", folder, folder / "..")
    scope = next((each for each in scopes if (each / "core/dist").is_dir()), None)
    if scope is None:
        raise BoundaryError(f"There is no LiteRT.js in {folder}. {_ADVICE}")
    try:
        return {path: _checked(path, (scope / path).read_bytes(), folder) for path in _PINS}
    except OSError as error:
        raise BoundaryError(f"Cannot read {error.filename}: {error.strerror}. {_ADVICE}") from None


def _fetched() -> dict[str, bytes]:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    cache = Path(home, "tfboundary", f"litert-{VERSION}")
    try:
        return _from_folder(cache)
    except BoundaryError:
        _LOG.info("Fetching LiteRT.js %s from npm, to keep in %s.", VERSION, cache)
    found = _download("core") | _download("wasm-utils")
    try:
        for path, content in found.items():
            write_atomically(cache / path, content)
    except BoundaryError as error:
        _LOG.warning("%s LiteRT.js will be fetched again next time.", error)
    return found


def _download(package: str) -> dict[str, bytes]:
    registry = os.environ.get("npm_config_registry") or "https://registry.npmjs.org"  # noqa: SIM112
    url = f"{registry.rstrip('/')}/@litertjs/{package}/-/{package}-{VERSION}.tgz"
    found = {path: b"" for path in _PINS if path.startswith(f"{package}/")}
    try:
        with (
            urllib.request.urlopen(url, timeout=60) as response,
            tarfile.open(fileobj=response, mode="r|gz") as archive,
        ):
            for member in archive:
                path = member.name.replace("package", package, 1)
                if path in found and (stream := archive.extractfile(member)):
                    found[path] = stream.read(_MAX_FILE_BYTES)
    except (OSError, ValueError, tarfile.TarError, zlib.error, http.client.HTTPException) as error:
        raise BoundaryError(f"Cannot fetch LiteRT.js from {url}: {error}. {_ADVICE}") from None
    return {path: _checked(path, content, url) for path, content in found.items()}


def _checked(path: str, content: bytes, origin: object) -> bytes:
    if hashlib.sha256(content).hexdigest() != _PINS[path]:
        raise BoundaryError(
            f"{path} from {origin} is not that of LiteRT.js {VERSION}: its checksum is wrong. "
            + _ADVICE
        )
    return content
