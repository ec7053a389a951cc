"""The walk as machine code. Importing this module loads numba."""

import inspect
from typing import Any

import numba.extending

from hacktrace.compiled import kernel
from hacktrace.trace import policies
from hacktrace.trace.engine import heap, spending, walk

_allow_in_kernels: Any = numba.extending.register_jitable(_nrt=False)

for module in (heap, policies, spending, walk):
    for _, function in inspect.getmembers(module, inspect.isfunction):
        if function.__module__ == module.__name__:
            _allow_in_kernels(function)

native_walk = kernel(walk.walk)
