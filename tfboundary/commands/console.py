"""Runs an absl binary: short help, one line for a failure, and users' text that stays text."""

import contextlib
import glob
import logging
import os
import re
import sys
import textwrap
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import NoReturn, TextIO

from absl import flags

from tfboundary.errors import BoundaryError

USAGE_ERROR, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
# The first group is what lines and progress bars need. The rest could steer the terminal.
_CONTROL = re.compile(
    r"(\A\r|\A(?:\x1b\[A)+\Z|\r?\n|\t)|[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)


def run(main: Callable[..., None], takes_inputs: bool = False) -> NoReturn:
    """Parses the flags and calls `main`, with the other arguments if it takes inputs.

    The docstring of `main`'s module is the help, and the flags defined so far are its own.
    """
    options = sys.argv[1 : sys.argv.index("--") if "--" in sys.argv else None]
    with guarded():
        if {"-h", "-help", "--help", "--helpfull"} & set(options):
            print(_help(main.__globals__["__doc__"]))
            sys.exit(0)
        inputs = _parse()
        require(
            takes_inputs or not inputs,
            f"Unexpected argument {''.join(inputs[:1])!r}. Flags look like --name=value.",
        )
        # `bazel run` starts in a folder of its own, where the user's paths would mean nothing.
        os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
        _log_to_stderr()
        main([name for each in inputs for name in _expanded(each)]) if takes_inputs else main()
    sys.exit(0)


def require(holds: object, message: str) -> None:
    """Ends the command as wrongly typed, unless this holds."""
    if not holds:
        fail(f"{message}\nPass --help to see the flags.", USAGE_ERROR)


def given(*names: str) -> list[str]:
    """Those of these flags that were typed."""
    return [f"--{name}" for name in names if flags.FLAGS[name].present]


def _parse() -> list[str]:
    """Sets the flags, and returns the other arguments."""
    try:
        inputs = flags.FLAGS(sys.argv)[1:]
    except flags.Error as error:
        missing = re.findall(r"Flag (--\w+) must have a value other than None", str(error))
        require(False, f"This command needs {' and '.join(missing)}." if missing else str(error))
    for flag in (flags.FLAGS[name] for name in flags.FLAGS):
        # absl would keep the last value alone.
        is_kept = flag.present < 2 or isinstance(flag, flags.MultiFlag)
        require(is_kept, f"--{flag.name} is given more than once, and takes one value.")
    return inputs


def _expanded(argument: str) -> list[str]:
    """The files that a pattern such as *.jpg stands for, which Windows' shells leave to us."""
    path = os.path.expanduser(argument)
    found = [] if os.path.lexists(path) else glob.glob(path.replace("[", "[[]"))
    return sorted(found) or [argument]


def _log_to_stderr() -> None:
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    logger = logging.getLogger("tfboundary")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _help(description: str) -> str:
    lines = [description.strip(), "", "Flags:"]
    for module, defined in flags.FLAGS.flags_by_module_dict().items():
        for flag in () if module.startswith("absl.") else defined:
            default = "" if flag.default in (None, False, []) else f" Default: {flag.default}."
            lines.append(f"  --{flag.name}")
            # absl appends its own remark to a flag that may be repeated.
            text = flag.help.partition(";\n")[0] + default
            lines += [" " * 6 + line for line in textwrap.wrap(text, 90)]
    return "\n".join(lines)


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
