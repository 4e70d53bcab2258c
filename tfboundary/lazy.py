"""Imports that wait until they are needed, so that heavy libraries load only then."""

import importlib
import sys
from collections.abc import Callable, Collection, Mapping
from types import ModuleType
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


def module_names(package: ModuleType) -> list[str]:
    """The files of a package that is a registry, without importing them."""
    import pkgutil

    return sorted(module.name for module in pkgutil.iter_modules(package.__path__))


def module_named(package: ModuleType, name: str) -> ModuleType:
    return importlib.import_module(f"{package.__name__}.{name}")
