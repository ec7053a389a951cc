"""How loops over bytes and graphs are compiled. Importing this module loads numba."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, keep the result on disk, and release the GIL while running.

    A kernel checks no bounds, and its cache notices a change to its own file alone.
    """
    return cast("Callable[P, R]", numba.njit(cache=True, nogil=True)(function))
