"""Look-up tables: sorted files of entries, each a key in its high bits and a row in its low.

txids      a hash of the txid      -> the transaction
owners     a hash of the script    -> the owner
payments   the owner               -> each output that pays it, but the one that introduced it
joins      the anchor              -> each join that it survived
"""

from collections.abc import Iterator, Sequence
from functools import cache
from hashlib import shake_128
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hacktrace.bitcoin.columns import Hashes, Numbers, Scripts, ranges
from hacktrace.ledger.index.pages import Column
from hacktrace.ledger.index.store import Store
lazy from hacktrace.runtime.compiled import kernel

ROW_BITS = 26
"""Rows count from the start of their run, which leaves 37 bits for the key."""
ROW = (1 << ROW_BITS) - 1
KEY_BITS = 63 - ROW_BITS

_KEY = (1 << KEY_BITS) - 1
_WEIGHTS = np.frombuffer(shake_128(b"hacktrace").digest(8 * 256), "<i8") & _KEY | 1
_WORTH_COMPILING = 100_000


def txid_keys(txids: Hashes) -> Numbers:
    keys: Numbers = txids.view("<i8")[:, 0] * _WEIGHTS[0]
    keys >>= ROW_BITS
    keys &= _KEY
    return keys


def script_keys(scripts: Scripts, *, compiled: bool = False) -> Numbers:
    keys = np.empty(len(scripts), np.int64)
    if compiled or len(scripts) >= _WORTH_COMPILING:
        _compiled_hash()(scripts.data, scripts.starts, scripts.lengths, _WEIGHTS, keys)
    else:
        starts, lengths = scripts.starts.tolist(), scripts.lengths.tolist()
        _hash_scripts(scripts.data.data, starts, lengths, _WEIGHTS.tolist(), keys)
    return keys


def _hash_scripts(data: Any, starts: Any, lengths: Any, weights: Any, keys: Numbers) -> None:
    """A weighted sum of the bytes. It also runs uncompiled, which spares readers numba."""
    for at in range(len(starts)):
        script, key = data[starts[at] : starts[at] + lengths[at]], lengths[at]
        for place in range(len(script)):
            key += script[place] * weights[place & 255]
        keys[at] = key & _KEY


@cache
def _compiled_hash() -> Any:

    return kernel(_hash_scripts)


def entries_of(keys: Numbers, rows: Numbers) -> Numbers:
    entries = keys << ROW_BITS
    entries |= rows
    return entries


def sorted_entries(keys: Numbers) -> Numbers:
    """Each key's row is its position."""
    entries = entries_of(keys, np.arange(len(keys)))
    entries.sort()
    return entries


class Span(NamedTuple):
    """The keys that one run holds, as positions among those asked for, and their entries."""

    which: Numbers
    first_row: int
    entries: Column
    starts: Numbers
    ends: Numbers

    def rows(self, places: Numbers) -> Numbers:
        return np.asarray(self.first_row + (self.entries[places] & ROW))


def spans(store: Store, table: str, keys: Numbers) -> Iterator[Span]:
    """The oldest run comes first."""
    order = np.argsort(keys)  # Searches in rising order stay in the cache.
    lowest = keys[order] << ROW_BITS
    for run in store.manifest.runs[table]:
        entries = store.entries(run)
        found = entries.searchsorted(lowest)
        hits = np.flatnonzero(entries.unchecked.take(found, mode="clip") ^ lowest <= ROW)
        ends = entries.searchsorted(lowest[hits] | ROW, "right")
        yield Span(order[hits], run.first_row, entries, found[hits], ends)


def rows_under(
    store: Store, table: str, keys: Numbers, limits: Numbers | None = None
) -> tuple[Numbers, Numbers]:
    """Pairs of a position in `keys` and a row under that key, at most its limit for each key.
    The rows of one key come in rising order."""
    which, rows = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    allowed = np.full(len(keys), _KEY) if limits is None else limits.copy()
    for span in spans(store, table, keys):
        counts = np.minimum(span.ends - span.starts, allowed[span.which])
        allowed[span.which] -= counts
        which.append(np.repeat(span.which, counts))
        rows.append(span.rows(ranges(span.starts, span.starts + counts)))
    return np.concatenate(which), np.concatenate(rows)


def same_hashes(left: Hashes, right: Hashes) -> NDArray[np.bool_]:
    differs = left.view(np.uint64) != right.view(np.uint64)
    return np.asarray(differs.view(np.uint32)[:, 0] == 0)


def find_txids(store: Store, txids: Hashes, before: Numbers | None = None) -> Numbers:
    """Each txid's transaction, or -1. Of a repeated txid the last copy counts, as in Bitcoin Core,
    or the last one `before` a given transaction."""
    which, rows = rows_under(store, "txids", txid_keys(txids))
    right = same_hashes(store["txid"].take(rows), txids[which])
    if before is not None:
        right &= rows < before[which]
    return _latest(len(txids), which[right], rows[right])


def find_scripts(store: Store, scripts: Sequence[bytes]) -> Numbers:
    """The owner with exactly each script, or -1."""
    which, rows = rows_under(store, "owners", script_keys(Scripts.of(scripts)))
    stored = zip(which.tolist(), store.scripts(rows).pick(np.arange(len(rows))), strict=True)
    right = np.array([scripts[at] == script for at, script in stored], np.bool_)
    return _latest(len(scripts), which[right], rows[right])


def _latest(count: int, which: Numbers, rows: Numbers) -> Numbers:
    found = np.full(count, -1, np.int64)
    np.maximum.at(found, which, rows)
    return found
