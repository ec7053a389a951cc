"""Joining the owners that spend together: union by size, with links that are set only once."""

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Numbers
from hacktrace.compiled import kernel
from hacktrace.ledger.graph import NOBODY
from hacktrace.ledger.index.clusters import ANCHOR

Words = NDArray[np.uint32]


def join_clusters(
    link: Words, joins: Words, first_transaction: int, first_input: Numbers, senders: Words
) -> tuple[Words, Numbers]:
    """Update `link`. Returns the rows that follow `joins`, and how many clusters each absorbed.

    A sender of NOBODY joins nothing.
    """
    counts = np.diff(first_input)
    candidates = np.flatnonzero(counts > 1)
    added = np.empty((len(candidates), 3), np.uint32)
    anchors = np.empty(counts.max(initial=0), np.int64)
    absorbed = np.zeros(len(candidates), np.int64)
    count = _join(link, joins, candidates, first_input, senders, anchors, added, absorbed)
    added[:count, 0] += first_transaction
    return added[:count], absorbed[:count]


@kernel
def _join(
    link: Words,
    joins: Words,
    candidates: Numbers,
    first_input: Numbers,
    senders: Words,
    anchors: Numbers,
    added: Words,
    absorbed: Numbers,
) -> int:
    count, stored = 0, len(joins)
    for candidate in range(len(candidates)):
        transaction = candidates[candidate]
        known, largest = 0, -1
        for at in range(first_input[transaction], first_input[transaction + 1]):
            owner = senders[at] + 0
            if owner == NOBODY:
                continue
            while link[owner] < ANCHOR:
                join = link[owner]
                owner = (joins[join, 1] if join < stored else added[join - stored, 1]) + 0
            anchors[known] = owner
            known += 1
            # The larger cluster keeps its anchor; of two equal ones, the older anchor stays.
            if (
                largest < 0
                or link[owner] > link[largest]
                or (link[owner] == link[largest] and owner < largest)
            ):
                largest = owner
        gained = 0
        for at in range(known):
            owner = anchors[at]
            if owner != largest and link[owner] >= ANCHOR:
                gained += link[owner] - ANCHOR
                link[owner] = stored + count
                absorbed[count] += 1
        if gained:
            link[largest] += gained
            added[count, 0] = transaction
            added[count, 1] = largest
            added[count, 2] = link[largest] - ANCHOR
            count += 1
    return count
