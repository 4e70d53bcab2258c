"""A command's output and its end: users' text stays text, and a failure is one line."""

import contextlib
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import NoReturn, TextIO

from tfboundary.errors import BoundaryError

USAGE_ERROR, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
# The first group is what lines and progress bars need. The rest could steer the terminal.
_CONTROL = re.compile(
    r"(\A\r|\A(?:\x1b\[A)+\Z|\r?\n|\t)|[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    """Runs a command with both streams made safe, and ends the process if it fails."""
    stdout = _Stream(sys.stdout, _lose_output)
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(_Stream(sys.stderr)):
        try:
            try:
                yield
            finally:
                stdout.flush()
        except BoundaryError as error:
            fail(str(error))
        except KeyboardInterrupt:
            fail("Interrupted.", _INTERRUPTED)
        except Exception as error:
            # TensorFlow's own error is known by name, since it may not be installed.
            if isinstance(error, MemoryError) or type(error).__name__ == "ResourceExhaustedError":
                fail("Out of memory. Use smaller pictures, batches or embeddings, or fewer rows.")
            traceback.print_exc()
            sys.exit(1)


def fail(message: str, status: int = 1) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(status)


def _lose_output(error: OSError) -> None:
    if isinstance(error, BrokenPipeError):
        sys.exit(_PIPE_CLOSED)
    fail(f"Cannot write the output: {error.strerror}.")


class _Stream:
    """Spells out control characters, and goes quiet once the stream behind it has failed."""

    def __init__(self, stream: TextIO | None, on_error: Callable[[OSError], None] | None = None):
        # Left closed, the descriptor would be given to the next file that is opened.
        self._stream = stream or open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115
        self._on_error = on_error
        if hasattr(self._stream, "reconfigure"):
            self._stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> object:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._watched():
            self._stream.write(_CONTROL.sub(lambda found: found[1] or ascii(found[0])[1:-1], text))
        return len(text)

    def flush(self) -> None:
        with self._watched():
            self._stream.flush()

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if self._on_error:
                self._on_error(error)
