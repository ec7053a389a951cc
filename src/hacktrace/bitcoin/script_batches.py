"""Copying and comparing many scripts at once."""

import numpy as np
from numba import types
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Bytes, Numbers, Scripts, offsets
from hacktrace.compiled import kernel

_POINTERS = (types.voidptr, types.voidptr, types.uintp)
_copy = types.ExternalFunction("memmove", types.voidptr(*_POINTERS))
_compare = types.ExternalFunction("memcmp", types.intc(*_POINTERS))


def packed(scripts: Scripts) -> Scripts:
    """The same scripts, which must be known, end to end in a buffer of their own."""
    starts = offsets(scripts.lengths)
    data = np.empty(starts[-1], np.uint8)
    _copy_each(data.ctypes.data, starts, scripts.data.ctypes.data, scripts.starts)
    return Scripts(data, starts[:-1], scripts.lengths)


def equal(left: Scripts, right: Scripts) -> NDArray[np.bool_]:
    same: NDArray[np.bool_] = left.lengths == right.lengths
    _compare_each(
        _addresses(left.data, left.starts), _addresses(right.data, right.starts), left.lengths, same
    )
    return same


def _addresses(data: Bytes, starts: Numbers) -> Numbers:
    return starts + data.ctypes.data


@kernel
def _copy_each(target: int, target_starts: Numbers, source: int, source_starts: Numbers) -> None:
    for at in range(len(source_starts)):
        length = target_starts[at + 1] - target_starts[at]
        _copy(np.uintp(target + target_starts[at]), np.uintp(source + source_starts[at]), length)


@kernel
def _compare_each(left: Numbers, right: Numbers, lengths: Numbers, same: NDArray[np.bool_]) -> None:
    for at in range(len(same)):
        if same[at]:
            same[at] = _compare(np.uintp(left[at]), np.uintp(right[at]), lengths[at]) == 0
