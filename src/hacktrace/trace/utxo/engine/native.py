"""The walk as machine code. Importing this module loads numba."""

import inspect
import zlib
from collections.abc import Callable
from typing import Any

import numba.extending

from hacktrace.runtime.compiled import kernel
from hacktrace.trace.utxo import policies
from hacktrace.trace.utxo.engine import heap, layout, spending, walk

_MODULES = heap, layout, policies, spending, walk
# They allocate nothing, and so need no reference counts.
_allow_in_kernels: Any = numba.extending.register_jitable(_nrt=False)

for module in _MODULES:
    for _, function in inspect.getmembers(module, inspect.isfunction):
        if function.__module__ == module.__name__:
            _allow_in_kernels(function)


def _compile(checksum: int) -> Callable[..., tuple[int, int]]:
    """The cache watches only this file and the closure, so the sources' checksum goes in that."""

    def native(graph: Any, entries: Any, flags: Any, limits: Any, buffers: Any) -> tuple[int, int]:
        _ = checksum
        return walk.walk(graph, entries, flags, limits, buffers)

    return kernel(native)


native_walk = _compile(zlib.crc32("".join(map(inspect.getsource, _MODULES)).encode()))
