"""Serves a site to this machine alone."""

import contextlib
import functools
import http.server
from typing import ClassVar

from tfboundary.errors import BoundaryError
from tfboundary.paths import PathLike

DEFAULT_PORT = 8642


class _Handler(http.server.SimpleHTTPRequestHandler):
    # Windows takes these from its registry, where they are often wrong, and a browser is strict.
    extensions_map: ClassVar = {".js": "text/javascript", ".wasm": "application/wasm"}  # type: ignore[misc]

    def end_headers(self) -> None:
        # A file's time is sent to the second, so a cached copy could pass for one written since.
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # A tab was closed.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass


def open_server(folder: PathLike, port: int) -> http.server.ThreadingHTTPServer:
    """Takes the port, or any free one for 0. The caller serves, and closes it."""
    handler = functools.partial(_Handler, directory=str(folder))
    try:
        return http.server.ThreadingHTTPServer(("127.0.0.1", port), handler)
    except (OSError, OverflowError) as error:
        raise BoundaryError(f"Cannot serve on port {port}: {error}. Choose another.") from None
