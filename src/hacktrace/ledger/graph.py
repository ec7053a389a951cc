"""The columns that the tracing engine runs on, whichever ledger filled them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

NOBODY = 0xFFFFFFFF
"""In a uint32 column: no spender, or no known owner."""
UNKNOWN_VALUE = -1
PAGE_BITS = 12
"""An index keeps a checksum for each page of a column, which has so many bits of rows."""


class TransactionGraph(NamedTuple):
    """Read-only arrays. Transactions are numbered so that a parent precedes its children.

    The index maps them from disk, so a reader touches only the rows that it needs. Its columns
    check each page when it is first indexed, and are no arrays in other respects. Owners are
    numbered scripts, with P2PK and P2PKH of one key as one owner.
    """

    first_input: NDArray[np.int64]
    """Transaction t has the inputs first_input[t] up to first_input[t + 1]; a coinbase has none."""
    first_output: NDArray[np.int64]
    coinjoin: NDArray[np.uint8]
    """For each transaction, 0 or the code of its `bitcoin.coinjoin` kind."""
    spent_output: NDArray[np.int64]
    """For each input, the output that it spends; if that is outside, -1 minus its outside row."""
    value: NDArray[np.int64]
    owner: NDArray[np.uint32]
    spender: NDArray[np.uint32]
    """For each output, the spending transaction. Any number past the last one means unspent."""
    outside_value: NDArray[np.int64]
    """For each spent output of a transaction that is not here, its value or UNKNOWN_VALUE."""
    outside_owner: NDArray[np.uint32]


def of_spent(spent: NDArray[np.int64], inside: Any, outside: Any) -> NDArray[Any]:
    """For rows of `spent_output`, the entries of an output column and its outside twin."""
    if not len(outside):
        return np.asarray(inside[spent])
    here = spent >= 0
    found = np.empty(len(spent), inside[:0].dtype)
    found[here], found[~here] = inside[spent[here]], outside[-1 - spent[~here]]
    return found
