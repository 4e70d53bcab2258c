"""Public names that import their module on first use, so heavy libraries load only if needed."""

import importlib
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any


def lazy_exports(
    package: str, homes: Mapping[str, str], subpackages: Collection[str] = ()
) -> Callable[[str], Any]:
    """Returns a module `__getattr__` that fetches each name from its home module."""

    def fetch(name: str) -> Any:
        if name in subpackages:
            return importlib.import_module(f"{package}.{name}")
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(importlib.import_module(homes[name], package), name)
        setattr(sys.modules[package], name, value)
        return value

    return fetch
