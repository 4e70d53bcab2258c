"""Trains on bundled digits, exports, and explains a few answers of the exported file.

Usage: tfboundary demo --out=DIR
"""

from absl import flags

from tfboundary.commands import console

_OUT = flags.DEFINE_string("out", "tfboundary-demo", "The folder to write to.")


def main() -> None:
    from tfboundary.commands.demo import run_demo

    for text in run_demo(_OUT.value):
        print(text, end="\n\n", flush=True)


if __name__ == "__main__":
    console.run(main)
