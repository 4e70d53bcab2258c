"""A program written against a release keeps working, so a line of interface.txt may only grow."""

from pathlib import Path

from tests.helpers import python


def test_the_public_names_signatures_and_flags_are_those_listed():
    listed = Path(__file__).with_name("interface.txt").read_text(encoding="utf-8")
    found = python("-m", "tests.promises.list_interface")
    assert found.stdout.splitlines() == listed.splitlines(), found.stderr
