"""How loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy"}


def compiled(function: F) -> F:
    """Compile with no checks of bounds or division, so that loops can be vectorised."""
    return cast(F, numba.njit(**_OPTIONS)(function))


def inlined(function: F) -> F:
    """Compile into each caller, which must be in the same file for its cache to notice edits."""
    return cast(F, numba.njit(inline="always", **_OPTIONS)(function))
