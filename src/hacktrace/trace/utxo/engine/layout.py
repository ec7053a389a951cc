"""What the walk and its callers agree on.

It works on int64 tables. A row is an input, an output or a fee, with these columns.
"""

from typing import NamedTuple

from hacktrace.trace.utxo.engine.heap import Integers

HAIRCUT, FIFO, LIFO, TIHO, LIBR, LOWER, UPPER = range(7)
PARTS = 7
VALUE, TRANSACTION, ESTIMATED, OUTPUT, OWNER, HOPS, FLAGS, FATE, STRANGERS = range(PARTS, 16)
WIDTH = STRANGERS + 1
FEE_WIDTH = ESTIMATED + 1

# Fates. From MOVED on, the fate rests on what the spending transaction looks like.
UNTOUCHED, UNSPENT, ENDED, STOPPED, DUST, UNSEEN = range(6)
MOVED, MIXED, SWEPT, SUSPECTED, DILUTED, UNKNOWN_INPUTS = range(6, 12)

# Flags on an owner, an output or a transaction.
END = 1  # the trace ends here
THROUGH = 2  # the analyst says to go on
OWN = 4  # the thief's, so never a deposit; a spend that is no sweep
SERVICE = 8  # a service's wallet, for whatever reason
SUSPECT = 16  # it behaves like a service
COLLECTOR = 32  # it is paid by sweeps alone
PASSING = 64  # coins only pass through it, so it is no place to sweep into
HOT = 128  # a service gathers its coins here, so it is no customer's deposit address
REFUNDED = 256  # a swap that the vault paid back
MEMO = 512  # a memo alone says that it is swapped
FLAG_BITS = 10

# How many strangers' coins make a sweep. A thief adds a few clean coins of their own, not many.
STRANGERS_INTO_A_SERVICE = 3
STRANGERS_IN_A_SWEEP = 8
STRANGERS_WHATEVER_THE_RECEIVER = 20
SPRINKLED = 1_000  # no deposit, but the dust that onlookers send to a thief's old addresses

NO_LIMIT = 2**62

# Places in `Buffers.tally`.
FOLLOWED, ARRIVED, MIX_EDGES, USED, ENTRY = range(5)

# The rows of `Buffers.checked`, and the columns of the graph that each stands for.
TRANSACTIONS, INPUTS, OUTPUTS, OUTSIDE = range(4)
COLUMN_GROUPS = (
    ("first_input", "first_output", "coinjoin"),
    ("spent_output",),
    ("value", "owner", "spender"),
    ("outside_value", "outside_owner"),
)


class Flags(NamedTuple):
    """Each is sorted, and an entry is a number shifted left by FLAG_BITS, plus its flags."""

    owners: Integers
    outputs: Integers
    transactions: Integers
    refunded: Integers
    """Plain numbers: the outputs that are REFUNDED."""
    refund_transactions: Integers
    refund_outputs: Integers


class Limits(NamedTuple):
    dust: int
    dilution: float
    diluted_below: int
    """This much or more is followed however diluted it is."""
    transactions: int
    hops: int
    needs_order: bool
    strangers: int
    """Fewer make no sweep, unless it goes into a service."""
    services_from: int = 0
    """Before this transaction there were no services, so nothing is taken for a sweep."""


class Buffers(NamedTuple):
    """Space for the walk. All before `mixed` are as long as `rows`, and start as zeros."""

    rows: Integers
    """All outputs of each transaction that was followed or holds an entry, in chain order."""
    fees: Integers
    """A row for each transaction that was followed."""
    inputs: Integers
    """Those of the current transaction."""
    waiting: Integers
    """A heap of rows, by the transaction that spends them."""
    arrived: Integers
    """The rows that the current transaction spends."""
    numbers: Integers
    """Their OUTPUT."""
    sorting: Integers
    """A heap for finding what repeats among its inputs or outputs."""
    mixes: Integers
    """The first output and the end of each CoinJoin that the trace entered."""
    mixed: Integers
    """One row: what went into CoinJoins and has not been claimed."""
    tally: Integers
    checked: Integers
    """For each group of columns, whether each page may be read."""
