"""Joining the owners that spend together: union by size, with links that are set only once."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Numbers
from hacktrace.ledger.graph import NOBODY
from hacktrace.ledger.index.clusters import ANCHOR
from hacktrace.runtime.compiled import kernel

Words = NDArray[np.uint32]


_AHEAD = 24


def join_clusters(
    link: Words, joins: Words, first_transaction: int, first_input: Numbers, senders: Words
) -> tuple[Words, Words]:
    """Update `link`. Returns the rows that follow `joins`, and how many clusters each absorbed.

    A sender of NOBODY joins nothing.
    """
    most = min(len(first_input), len(senders) // 2)
    added, absorbed = np.empty((most, 3), np.uint32), np.empty(most, np.uint32)
    anchors = np.empty(len(senders), np.uint32)
    count = _join(link, joins, first_transaction, first_input, senders, anchors, added, absorbed)
    return added[:count], absorbed[:count]


def _emit_prefetch(typing: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        options = [cgutils.int32_t(option) for option in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *3 * [cgutils.int32_t]])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        builder.call(prefetch, [address, *options])

    return types.void(array, types.intp), emit


_prefetch = intrinsic(_emit_prefetch)
"""Start fetching an element into the cache. A place out of bounds does no harm."""


@kernel
def _join(
    link: Words,
    joins: Words,
    first_transaction: int,
    first_input: Numbers,
    senders: Words,
    anchors: Words,
    added: Words,
    absorbed: Words,
) -> int:
    count, stored = 0, len(joins)
    for transaction in range(len(first_input) - 1):
        start, end = first_input[transaction], first_input[transaction + 1]
        if end - start < 2:
            continue
        # The larger cluster keeps its anchor; of two equal ones, the older anchor stays.
        known = best = 0
        for at in range(start, end):
            if at + _AHEAD < len(senders):
                _prefetch(link, senders[at + _AHEAD])
            owner = senders[at]
            if owner == NOBODY or (at > start and owner == senders[at - 1]):
                continue
            while link[owner] < ANCHOR:
                join = link[owner]
                owner = joins[join, 1] if join < stored else added[join - stored, 1]
            anchors[known] = owner
            known += 1
            best = max(best, (link[owner] - ANCHOR) * 2**32 + (NOBODY - owner))
        largest, size, others = NOBODY - (best & NOBODY), best >> 32, 0
        for at in range(known):
            owner = anchors[at]
            if owner != largest and link[owner] >= ANCHOR:
                size += link[owner] - ANCHOR
                link[owner] = stored + count
                others += 1
        if others:
            link[largest] = ANCHOR + size
            added[count, 0] = first_transaction + transaction
            added[count, 1] = largest
            added[count, 2] = size
            absorbed[count] = others
            count += 1
    return count
