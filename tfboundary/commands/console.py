"""Runs an absl binary: short help, short errors, and no noise from TensorFlow."""

import json
import logging
import os
import sys
import textwrap
import warnings
from collections.abc import Callable
from typing import NoReturn

from absl import flags

from tfboundary.commands.terminal import USAGE_ERROR, fail, guarded


def run(main: Callable[..., None], takes_inputs: bool = False) -> NoReturn:
    """Parses the flags and calls `main`, with the other arguments if it takes inputs.

    The docstring of `main`'s module is the help, and the flags defined so far are its own.
    """
    options = sys.argv[1 : sys.argv.index("--") if "--" in sys.argv else None]
    with guarded():
        if {"-h", "-help", "--help", "--helpfull"} & set(options):
            print(_help(main.__globals__["__doc__"]))
            sys.exit(0)
        try:
            inputs = flags.FLAGS(sys.argv)[1:]
            if inputs and not takes_inputs:
                raise flags.Error(
                    f"Unexpected argument {inputs[0]!r}. Flags look like --name=value."
                )
        except flags.Error as error:
            fail(f"{error}\nPass --help to see the flags.", USAGE_ERROR)
        # `bazel run` starts in a folder of its own, where the user's paths would mean nothing.
        os.chdir(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
        _log_to_stderr()
        main(inputs) if takes_inputs else main()
    sys.exit(0)


def print_json(value: object) -> None:
    print(json.dumps(value))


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
