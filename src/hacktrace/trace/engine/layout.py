"""The numbers that the kernels and their callers agree on.

The kernels work on int64 tables. A row is an input, an output or a fee, with these columns.
"""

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
SEED = 4  # never a deposit
SERVICE = 8  # a service's wallet, for whatever reason
SUSPECT = 16  # it behaves like a service
COLLECTOR = 32  # it is paid by sweeps alone
FLAG_BITS = 6

# How many strangers' coins make a sweep. A thief adds a few clean coins of their own, not many.
STRANGERS_IN_A_SWEEP = 8
STRANGERS_INTO_A_SERVICE = 3
