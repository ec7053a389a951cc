"""How loops over bytes and graphs are compiled. Importing this module loads numba."""

import inspect
import zlib
from collections.abc import Callable
from types import ModuleType
from typing import Any, cast

import numba
import numba.extending

# They allocate nothing, and so need no reference counts.
_allow_in_kernels: Any = numba.extending.register_jitable(_nrt=False, forceinline=True)


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, keep the result on disk, and release the GIL while running.

    A kernel checks no bounds, and its cache notices a change to its own file alone.
    """
    try:
        compiled = numba.njit(cache=True, nogil=True)(function)
    except RuntimeError:  # No folder can be written to, so each process compiles its own.
        compiled = numba.njit(nogil=True)(function)
    return cast("Callable[P, R]", compiled)


def kernel_from[**P, R](entry: Callable[P, R], *modules: ModuleType) -> Callable[P, R]:
    """A kernel of plain functions, which can also run as they are, without loading numba."""
    for module in modules:
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                _allow_in_kernels(function)
    # The cache watches only this file and the closure, so the sources' checksum goes in that.
    checksum = zlib.crc32("".join(map(inspect.getsource, modules)).encode())
    call: Any = entry

    def native(*arguments: Any) -> Any:
        _ = checksum
        return call(*arguments)

    native.__qualname__ = entry.__qualname__
    return cast("Callable[P, R]", kernel(native))
