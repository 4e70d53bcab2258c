"""Finds wrong labels, duplicates, and leaks between splits. It trains no network.

Usage: tfboundary audit --data=SOURCE
"""

import json

from absl import flags

import tfboundary
from tfboundary.commands import common_flags, console, printing
from tfboundary.recipes.settings import Settings

_DATA = common_flags.data("All its splits are read. Without labels, it is searched for copies.")
_TEST_DATA = flags.DEFINE_string("test_data", None, "Test rows from elsewhere, to check for leaks.")
common_flags.reading()
_SETTINGS = common_flags.declared(Settings, "preset", "encoder")
_JSON = common_flags.json()


def main() -> None:
    reading, test_data = common_flags.reading_options(), _TEST_DATA.value or None
    found = tfboundary.audit(_DATA.value, test_data=test_data, **_SETTINGS(), **reading)
    print(json.dumps(found) if _JSON.value else printing.audit_text(found))


if __name__ == "__main__":
    console.run(main)
