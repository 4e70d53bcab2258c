"""Classification by a few real examples.

Usage: tfboundary COMMAND [FLAGS]

Commands:
  demo       Train, export and explain on bundled digits, in about a minute
  audit      Find wrong labels, duplicates and leaks in your data
  train      Train a model on photos, a table or arrays
  evaluate   Measure a model's error and calibration
  export     Turn a .keras model into one .tflite file
  classify   Classify inputs, and show the examples behind each answer
  enroll     Add examples or classes, with no training
  forget     Remove examples or classes
  calibrate  Set the confidence and the unknown threshold from held-out rows
  report     Write an HTML page about a model
  site       Write a page that classifies and learns from the camera
  inspect    List what a model holds
  reproduce  Rerun the experiments of the paper
  benchmark  Measure accuracy and speed against baselines

tfboundary COMMAND --help lists a command's flags.
"""

import atexit
import gc
import runpy
import sys

import tfboundary
from tfboundary.commands import console

COMMANDS = [line.split()[0] for line in __doc__.splitlines() if line.startswith("  ")]
# A script named inspect.py or site.py would shadow the standard library's for its neighbours.
SCRIPTS = {"inspect": "inspect_model", "site": "write_site"}
_OBJECTS_A_COLLECTION = 50_000


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if command in COMMANDS:
        del sys.argv[1]
        # Imports make a great many objects that are never garbage. At Python's usual threshold,
        # and once more at exit, looking them over takes a fifth of a short command's time.
        gc.set_threshold(_OBJECTS_A_COLLECTION)
        atexit.register(gc.freeze)
        module = f"{__package__ or 'tfboundary.tools'}.{SCRIPTS.get(command, command)}"
        runpy.run_module(module, run_name="__main__")
        return
    with console.guarded():
        if command in ("-h", "--help", "help"):
            print(__doc__.strip())
        elif command == "--version":
            print(tfboundary.__version__)
        else:
            import difflib

            likely = ", ".join(difflib.get_close_matches(command, COMMANDS, 1) or COMMANDS)
            console.fail(f"There is no command {command!r}. Try {likely}.", console.USAGE_ERROR)


if __name__ == "__main__":
    main()
