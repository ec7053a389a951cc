"""Finding a batch's txids and scripts in the tables: a merge join, in partitions on workers.

A key match only gives a guess, which is then compared in full. The few guesses that fail go the
slow way, through every row under their key.
"""

from collections.abc import Iterator
from copy import copy
from functools import partial

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Hashes, Numbers, Scripts
from hacktrace.bitcoin.script_batches import equal, packed
from hacktrace.compiled import kernel
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.store import Store
from hacktrace.ledger.index.tables import ROW, ROW_BITS
from hacktrace.workers import Workers

_PARTITION = 150_000


def join_txids(store: Store, txids: Hashes, workers: Workers) -> Numbers:
    """`tables.find_txids`, for millions."""
    entries = tables.sorted_entries(tables.txid_keys(txids))
    rows = _guesses(store, "txids", entries, len(txids), workers)
    parts = ((rows[part], txids[part]) for part in _partitions(len(rows)))
    right = np.concatenate(list(workers.map(partial(_check_txids, store), parts)))
    wrong = np.flatnonzero(~right & (rows >= 0))
    rows[wrong] = tables.find_txids(store, txids[wrong])
    return rows


def join_scripts(store: Store, scripts: Scripts, entries: Numbers, workers: Workers) -> Numbers:
    """`tables.find_scripts` of the scripts that `entries` lists, and -1 for the others."""
    rows = _guesses(store, "owners", entries, len(scripts), workers)
    guessed = np.flatnonzero(rows >= 0)
    chosen = (guessed[part] for part in _partitions(len(guessed)))
    parts = ((rows[some], packed(scripts[some])) for some in chosen)
    wrong = guessed[~np.concatenate(list(workers.map(partial(_check_scripts, store), parts)))]
    rows[wrong] = tables.find_scripts(store, scripts.pick(wrong))
    return rows


def _partitions(count: int) -> Iterator[slice]:
    return (slice(at, at + _PARTITION) for at in range(0, max(count, 1), _PARTITION))


def _guesses(store: Store, table: str, entries: Numbers, count: int, workers: Workers) -> Numbers:
    rows = np.full(count, -1, np.int64)
    probe = partial(_probe, copy(store), table)  # A copy, so that the runs are unmapped after it.
    parts = [entries[part] for part in _partitions(len(entries))]
    for part, found in zip(parts, workers.map(probe, parts), strict=True):
        rows[part & ROW] = found
    return rows


def _probe(store: Store, table: str, wanted: Numbers) -> Numbers:
    """One range of keys, which reads only that range of each run."""
    found = np.full(len(wanted), -1, np.int64)
    for run in reversed(store.manifest.runs[table]):
        _merge_join(store.entries(run), run.first_row, wanted, found)
    return found


def _check_txids(store: Store, part: tuple[Numbers, Hashes]) -> NDArray[np.bool_]:
    return tables.same_hashes(store["txid"].take(part[0], axis=0), part[1])


def _check_scripts(store: Store, part: tuple[Numbers, Scripts]) -> NDArray[np.bool_]:
    return equal(store.scripts(part[0]), part[1])


@kernel
def _merge_join(entries: Numbers, first_row: int, wanted: Numbers, found: Numbers) -> None:
    """Give each key that has no row yet the last row under it in this run."""
    passed = 0
    for at in range(len(wanted)):
        if found[at] >= 0:
            continue
        highest, step = wanted[at] | ROW, 1
        while passed + step <= len(entries) and entries[passed + step - 1] <= highest:
            passed += step
            step *= 2
        while step > 1:
            step //= 2
            if passed + step <= len(entries) and entries[passed + step - 1] <= highest:
                passed += step
        if passed and entries[passed - 1] >> ROW_BITS == highest >> ROW_BITS:
            found[at] = first_row + (entries[passed - 1] & ROW)
