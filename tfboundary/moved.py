"""Keeps released module paths importable, since pickles and `.keras` files name them."""

import importlib
import importlib.machinery
import sys
import types

_PACKAGE = "tfboundary."
# From a released module that defined a class that users can pickle or save, to its home today.
MOVED = {
    "core": "classifier",
    "core.explanation": "classifier.explanation",
    "core.links": "store.links",
    "core.store": "store.store",
    "export._report": "export.report",
    "neighbors._classifiers": "neighbors.classifiers",
    "neighbors._forests": "neighbors.forests",
    "neighbors._set": "neighbors.flat_set",
    "neighbors._table": "neighbors.stored_rows",
    "neighbors._trees": "neighbors.trees",
    "runtime._classifier": "runtime.classifier",
    "training.checkpoint": "recipes.checkpoint",
    "training.recipe": "recipes.recipe",
    "training.settings": "recipes.settings",
}


class Forwarder:
    """An import hook that answers for an old path with the names of the new module."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if not name.startswith(_PACKAGE) or name.removeprefix(_PACKAGE) not in MOVED:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        home = importlib.import_module(_PACKAGE + MOVED[module.__name__.removeprefix(_PACKAGE)])
        vars(module).update({k: v for k, v in vars(home).items() if not k.startswith("__")})


def install() -> None:
    sys.meta_path.append(Forwarder())
