"""The few private names of Keras and TensorFlow that have no public stand-in.

`setup.py` bounds both libraries. Before raising a bound, run the test that each name points to.
"""

import ast
import importlib.metadata
import re

import keras

from tests.helpers import ROOT

RELIED_ON = {
    "_get_variable_index": "training/test_fused_adam.py",
    "_momentums": "training/test_fused_adam.py",
    "_velocities": "training/test_fused_adam.py",
    "_initial_epoch": "training/test_changing_weights.py",
    "_maybe_symbolic_build": "training/test_replicas.py",
    "_value": "training/test_unusual_use.py",
    "_flatten_layers": "export/test_export.py",
}
OF_NAMED_TUPLES = {"_replace", "_asdict", "_fields"}


def names_in(tree):
    """The names that a file reads from objects, and those that it gives to its own."""
    used, own = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            is_own = ast.unparse(node.value) in ("self", "cls")
            (own if is_own else used).add(node.attr)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr"):
            used.add(str(getattr(node.args[1], "value", "")))
    return used, own


def test_the_code_that_meets_keras_uses_no_other_private_name():
    files = [(path, path.read_text("utf-8")) for path in (ROOT / "tfboundary").rglob("*.py")]
    names = {path: names_in(ast.parse(text)) for path, text in files}
    ours = set().union(*(own for _, own in names.values()))
    meeting = [path for path, text in files if re.search(r"keras|tensorflow|tf\.data", text)]
    used = {name for path in meeting for name in names[path][0] if re.match("_[a-z]", name)}
    assert used - ours - OF_NAMED_TUPLES <= RELIED_ON.keys()
    assert all((ROOT / "tests" / test).exists() for test in RELIED_ON.values())


def test_each_is_still_there():
    model, adam = (
        keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]),
        keras.optimizers.Adam(),
    )
    adam.build(model.weights)
    owners = [adam, model, model.weights[0]]
    assert [name for name in RELIED_ON if not any(hasattr(each, name) for each in owners)] == []


def test_both_libraries_are_bounded():
    setup = (ROOT / "setup.py").read_text("utf-8")
    for name in "keras", "tensorflow":
        major, minor = map(int, importlib.metadata.version(name).split(".")[:2])
        bound = re.search(rf'"{name}>=[\d.]+,<(\d+)\.(\d+)"', setup)
        assert (major, minor) < (int(bound[1]), int(bound[2]))
