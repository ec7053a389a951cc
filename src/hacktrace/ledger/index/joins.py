"""Finding a batch's txids and scripts in the tables: a merge join, in partitions on workers.

A key match only gives a guess, which is then compared in full. The few guesses that fail go the
slow way, through every row under their key.
"""

from collections.abc import Callable
from copy import copy
from functools import partial
from operator import call
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Hashes, Numbers, Scripts
from hacktrace.bitcoin.script_batches import equal, packed
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.store import Store
from hacktrace.ledger.index.tables import ROW, ROW_BITS
from hacktrace.runtime.compiled import kernel
from hacktrace.runtime.workers import Workers

T = TypeVar("T")

_PARTITION = 150_000
_RANGE_BITS = 22
"""One task compares within a range of so many bits of rows, and so maps only that of a column."""


def join_txids(store: Store, txids: Hashes, workers: Workers) -> Numbers:
    """`tables.find_txids`, for millions."""
    entries = tables.sorted_entries(tables.txid_keys(txids))
    rows = _guesses(store, "txids", entries, len(txids), workers)
    wrong = _wrong(store, rows, lambda some: txids.take(some, axis=0), _check_txids, workers)
    rows[wrong] = tables.find_txids(store, txids[wrong])
    return rows


def join_scripts(store: Store, scripts: Scripts, entries: Numbers, workers: Workers) -> Numbers:
    """`tables.find_scripts` of the scripts that `entries` lists, and -1 for the others."""
    rows = _guesses(store, "owners", entries, len(scripts), workers)
    wrong = _wrong(store, rows, lambda some: packed(scripts[some]), _check_scripts, workers)
    rows[wrong] = tables.find_scripts(store, scripts.pick(wrong))
    return rows


def _partitions(items: Numbers) -> list[Numbers]:
    return [items[at : at + _PARTITION] for at in range(0, len(items), _PARTITION)]


def _guesses(store: Store, table: str, entries: Numbers, count: int, workers: Workers) -> Numbers:
    rows, parts = np.full(count, -1, np.int64), _partitions(entries)
    probe = partial(_probe, copy(store), table)  # A copy, so that the runs are unmapped after it.
    for part, found in zip(parts, workers.map(probe, parts), strict=True):
        rows[part & ROW] = found
    return rows


def _wrong(
    store: Store,
    rows: Numbers,
    take: Callable[[Numbers], T],
    check: Callable[[Store, Numbers, T], NDArray[np.bool_]],
    workers: Workers,
) -> Numbers:
    """The positions whose guessed row holds something else than `take` gives for them."""
    groups = ((rows >> _RANGE_BITS) + 1).astype(np.uint16)
    _, *guessed = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups)))
    parts = [part for group in guessed for part in _partitions(group)]
    tasks = (partial(check, copy(store), rows[part], take(part)) for part in parts)
    wrong = (part[~right] for part, right in zip(parts, workers.map(call, tasks), strict=True))
    return np.concatenate([rows[:0], *wrong])


def _probe(store: Store, table: str, wanted: Numbers) -> Numbers:
    """One range of keys, which reads only that range of each run."""
    found = np.full(len(wanted), -1, np.int64)
    for run in reversed(store.manifest.runs[table]):
        _merge_join(store.entries(run), run.first_row, wanted, found)
    return found


def _check_txids(store: Store, rows: Numbers, txids: Hashes) -> NDArray[np.bool_]:
    return tables.same_hashes(store["txid"].take(rows, axis=0), txids)


def _check_scripts(store: Store, rows: Numbers, scripts: Scripts) -> NDArray[np.bool_]:
    return equal(store.scripts(rows), scripts)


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
