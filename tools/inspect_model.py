"""Lists a model's input, classes, stored examples and unknown threshold.

Usage: tfboundary inspect --model=FILE
"""

import json

from tfboundary.classifier import summary
from tfboundary.commands import common_flags, console, files

_MODEL = common_flags.model()
_JSON = common_flags.json()


def main() -> None:
    model = files.open_model(_MODEL.value)
    if _JSON.value:
        print(json.dumps(summary.facts(model)))
    else:
        model.summary(print_fn=print)  # Keras's own printing is in colour.


if __name__ == "__main__":
    console.run(main)
