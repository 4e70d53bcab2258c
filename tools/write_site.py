"""Writes a static site that classifies from the camera, shows why, and learns new classes.

Usage: tfboundary site --model=FILE --out=DIR --serve
"""

from absl import flags

import tfboundary
from tfboundary.commands import common_flags, console, files
from tfboundary.web.server import DEFAULT_PORT

_MODEL = common_flags.model()
_OUT = flags.DEFINE_string("out", None, "A new folder, or that of an earlier site.", required=True)
_SERVE = flags.DEFINE_bool("serve", False, "Then serve it on localhost, until Ctrl-C.")
_PORT = flags.DEFINE_integer("port", DEFAULT_PORT, "The port to serve on, or 0 for any.", 0, 65535)
_CAPACITY = flags.DEFINE_integer(
    "capacity",
    None,
    "Room for this many examples in all. By default the file's own, or 200 more than are stored.",
)
_PRIVATE = common_flags.private()
_LITERT = flags.DEFINE_string(
    "litert", None, "A node_modules folder with LiteRT.js, which is otherwise fetched from npm."
)


def main() -> None:
    tfboundary.write_site(
        files.open_model(_MODEL.value),
        _OUT.value,
        capacity=_CAPACITY.value,
        private=_PRIVATE.value,
        litert=_LITERT.value,
        serve=_SERVE.value,
        port=_PORT.value,
    )


if __name__ == "__main__":
    console.run(main)
