"""The outputs that pay an owner.

Owners are numbered as they appear, so the output that introduces one is a new highest owner in
its block, and can be found by reading that block. Only the other outputs need a table.
"""

import numpy as np

from hacktrace.bitcoin.columns import Numbers
from hacktrace.ledger.index.store import Store


def later_payments(owners: Numbers, block_outputs: Numbers, block_owners: Numbers) -> Numbers:
    """The positions of the outputs that introduce nobody, given where each block's outputs start
    and end, and how many owners came before each block."""
    highest = np.empty_like(owners)
    highest[1:] = owners[:-1]
    paying = np.diff(block_outputs) > 0
    highest[block_outputs[:-1][paying]] = block_owners[paying] - 1
    return np.flatnonzero(owners <= np.maximum.accumulate(highest))


def first_payments(store: Store, owners: Numbers) -> Numbers:
    """The output that introduced each owner, or -1 if it was first seen spending."""
    outputs = np.full(len(owners), -1, np.int64)
    order = np.argsort(owners)
    blocks = np.searchsorted(store["first_owner"], owners[order], "right") - 1
    distinct, starts = np.unique(blocks, return_index=True)
    for block, group in zip(distinct.tolist(), np.split(order, starts[1:]), strict=False):
        start, end = store["first_output"][store["first_transaction"][block : block + 2]]
        highest = np.maximum.accumulate(store["owner"][start:end])
        wanted = owners[group].astype(np.uint32)
        places = np.searchsorted(highest, wanted)
        found = np.searchsorted(highest, wanted, "right") > places
        outputs[group[found]] = start + places[found]
    return outputs
