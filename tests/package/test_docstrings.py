"""Every public name has an example in its docstring, and the examples run."""

import doctest
import importlib
import inspect

import keras
import numpy as np
import pytest

import tfboundary as tfb
from tests.helpers import small_encoder
from tests.promises.list_interface import MODULES

PUBLIC = {
    name: getattr(module, name)
    for module in (importlib.import_module(f"tfboundary{suffix}") for suffix in MODULES)
    for name in module.__all__
}


def docstrings(thing):
    """Its own, and those of a class's public members that we define."""
    ours = [base for base in getattr(thing, "__mro__", ()) if "tfboundary" in base.__module__]
    members = [member for base in ours for name, member in vars(base).items() if name[0] != "_"]
    return [inspect.cleandoc(each.__doc__ or "") for each in (thing, *members)]


EXAMPLES = {
    text: f"{name}-{number}"
    for name, thing in PUBLIC.items()
    for number, text in enumerate(text for text in docstrings(thing) if ">>>" in text)
}


def test_every_public_name_has_an_example():
    assert [name for name, thing in PUBLIC.items() if ">>>" not in (thing.__doc__ or "")] == []


@pytest.mark.parametrize("text", EXAMPLES, ids=EXAMPLES.values())
def test_an_example_runs(text, digits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"tfb": tfb, "np": np, "keras": keras, "x": digits.x, "y": digits.y}
    if "model" in text:
        scope["model"] = tfb.BoundaryModel(small_encoder())
        scope["model"].select_examples(digits.x, digits.y)
    example = doctest.DocTestParser().get_doctest(text, scope, EXAMPLES[text], None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(example).failed == 0
