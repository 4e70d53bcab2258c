"""How the hot loops are compiled.

Numba renews a cached kernel only when the kernel's own file changes. After editing a helper that
another file calls, delete the `*.nbi` files in `__pycache__`.
"""

from collections.abc import Callable
from typing import Any

import numba

# Compiled code allocates nothing, so it can do without reference counts, whose atomic updates
# would make threads that share an array wait for each other.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles a function that Python calls, with a cache wherever one can be written."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return numba.njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles a helper into the kernels that call it."""
    options: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)
