"""Copying and comparing many scripts at once."""

from typing import Any

import numpy as np
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Bytes, Numbers, Scripts, offsets
from hacktrace.runtime.compiled import kernel

_compare = types.ExternalFunction("memcmp", types.intc(types.uintp, types.uintp, types.uintp))


def packed(scripts: Scripts) -> Scripts:
    """The same scripts, which must be known, end to end in a buffer of their own."""
    starts = offsets(scripts.lengths)
    data = np.empty(starts[-1], np.uint8)
    _copy_each(data, starts, scripts.data, scripts.starts)
    return Scripts(data, starts[:-1], scripts.lengths)


def equal(left: Scripts, right: Scripts) -> NDArray[np.bool_]:
    same: NDArray[np.bool_] = left.lengths == right.lengths
    lefts, rights = (scripts.starts + scripts.data.ctypes.data for scripts in (left, right))
    _compare_each(lefts, rights, left.lengths, same)
    return same


def _copy_bytes(typing: Any, target: Any, to: Any, source: Any, start: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointers = []
        for at in (0, 2):
            array = context.make_array(signature.args[at])(context, builder, arguments[at])
            pointers.append(
                cgutils.pointer_add(builder, array.data, arguments[at + 1], cgutils.voidptr_t)
            )
            if config.BOUNDSCHECK:
                room = builder.add(builder.mul(array.nitems, array.itemsize), cgutils.intp_t(1))
                cgutils.do_boundscheck(
                    context, builder, builder.add(arguments[at + 1], arguments[4]), room
                )
        cgutils.raw_memmove(builder, *pointers, arguments[4], 1)

    return types.void(target, types.intp, source, types.intp, types.intp), emit


copy_bytes = intrinsic(_copy_bytes)
"""For kernels: memmove(target + to, source + start, size), which heeds NUMBA_BOUNDSCHECK."""


@kernel
def _copy_each(target: Bytes, target_starts: Numbers, source: Bytes, starts: Numbers) -> None:
    for at in range(len(starts)):
        to = target_starts[at]
        copy_bytes(target, to, source, starts[at], target_starts[at + 1] - to)


@kernel
def _compare_each(left: Numbers, right: Numbers, lengths: Numbers, same: NDArray[np.bool_]) -> None:
    for at in range(len(same)):
        if same[at]:
            same[at] = _compare(left[at], right[at], lengths[at]) == 0
