"""Keeps what native libraries print off the terminal. They offer no switch for it."""

import contextlib
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator

_LOCK = threading.RLock()


@contextlib.contextmanager
def diverted(descriptor: int, receive: Callable[[bytes], object]) -> Iterator[None]:
    """Collects all that is written to a file descriptor, and hands it over once that is restored.

    Where there is no temporary folder, or the descriptor is closed, nothing is collected.
    """
    with _LOCK, contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            original = os.dup(descriptor)
            stack.callback(os.close, original)
            collected = stack.enter_context(tempfile.TemporaryFile(buffering=0))

            def restore() -> None:
                _flush()
                os.dup2(original, descriptor)
                collected.seek(0)
                receive(collected.read())

            _flush()
            os.dup2(collected.fileno(), descriptor)
            stack.callback(restore)
        yield


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
