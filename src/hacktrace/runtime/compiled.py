"""How loops over bytes and graphs are compiled. Importing this module loads numba."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")

# On its first call numba would import scipy.linalg only to see whether BLAS is there, which takes
# a quarter of a second. No kernel uses BLAS, so it is hidden for that one look.
_BLAS = "scipy.linalg.cython_blas"
if _BLAS not in sys.modules:
    sys.modules[_BLAS] = None  # type: ignore[assignment]
    try:
        import_module("numba.np.arraymath")
    finally:
        del sys.modules[_BLAS]


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, keep the result on disk, and release the GIL while running.

    A kernel checks no bounds, and its cache notices a change to its own file alone.
    """
    return cast("Callable[P, R]", numba.njit(cache=True, nogil=True)(function))
