"""Finding one range of keys in a table: a merge join, which reads only that range of each run.

A key is only a hash, so what it finds is a guess that a later step compares in full.
"""

import numpy as np

from hacktrace.bitcoin.columns import Numbers
from hacktrace.ledger.index.building.shuffle import BUCKET_BITS
from hacktrace.ledger.index.store import Store
from hacktrace.ledger.index.tables import ROW, ROW_BITS
from hacktrace.runtime.compiled import kernel

ABSENT, SEVERAL = -1, -2
_PAGES_A_GUESS = 1 << 18
"""About the bytes that checking one guess maps, if no other guess is near."""


def guess_rows(store: Store, table: str, wanted: Numbers, count: int) -> Numbers:
    """For `tables.sorted_entries` among so many positions: the one row under each position's key,
    or ABSENT, or SEVERAL."""
    rows, places = np.full(count, ABSENT), np.empty(len(wanted), np.int64)
    for run in store.manifest.runs[table]:
        entries = store.entries(run)
        _merge_join(entries.unchecked, run.first_row, wanted, places, rows)
        for shift in (0, 1):  # It reads the two entries before each place.
            entries.require_around(places - shift)
    return rows


def row_shift(rows: int) -> int:
    """By so many bits a guessed row is shifted to give its bucket."""
    return max(0, rows.bit_length() - BUCKET_BITS)


def checking_sizes(guesses: Numbers, rows: int, row_bytes: int) -> Numbers:
    """The bytes of columns that a task reads to check the guesses in each bucket."""
    return np.minimum(guesses * _PAGES_A_GUESS, row_bytes << row_shift(rows))


@kernel
def _merge_join(
    entries: Numbers, first_row: int, wanted: Numbers, places: Numbers, rows: Numbers
) -> None:
    passed = 0
    for at in range(len(wanted)):
        highest, step = wanted[at] | ROW, 1
        while passed + step <= len(entries) and entries[passed + step - 1] <= highest:
            passed += step
            step *= 2
        while step > 1:
            step //= 2
            if passed + step <= len(entries) and entries[passed + step - 1] <= highest:
                passed += step
        places[at] = passed
        if passed and (entries[passed - 1] ^ highest) >> ROW_BITS == 0:
            alone = passed == 1 or (entries[passed - 2] ^ highest) >> ROW_BITS != 0
            alone = alone and rows[wanted[at] & ROW] == ABSENT
            rows[wanted[at] & ROW] = first_row + (entries[passed - 1] & ROW) if alone else SEVERAL
