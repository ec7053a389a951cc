"""An index as a ledger, and its look-ups by the thousand.

Transactions, outputs and owners are numbered as in `graph`. A look-up gives -1 for what is absent.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, filterfalse, islice
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import polars as pl

from hacktrace.bitcoin import signing
from hacktrace.bitcoin.address_batches import owner_letters, owner_names
from hacktrace.bitcoin.addresses import script_of
from hacktrace.bitcoin.columns import Numbers, hashes_from_hex, hashes_to_hex, ranges
from hacktrace.bitcoin.fingerprint import fingerprint_of
from hacktrace.bitcoin.networks import Network, network_named
from hacktrace.bitcoin.scripts import owner_script
from hacktrace.bitcoin.transaction import BlockRef, Input, Outpoint, Output, Transaction
from hacktrace.errors import InputError, StoreError
from hacktrace.ledger.graph import NOBODY, UNKNOWN_VALUE, TransactionGraph, of_spent
from hacktrace.ledger.index import tables
from hacktrace.ledger.index.clusters import Clusters
from hacktrace.ledger.index.payments import first_payments
from hacktrace.ledger.index.store import Store, open_store, require_no_reorg
from hacktrace.ledger.index.summary import summarise
from hacktrace.runtime.workers import Threads

_BATCH = 1 << 15
_TXID = re.compile(r"[0-9a-fA-F]{64}")


def open_index(folder: Path | str) -> Index:
    """The index as last committed. Open it again to see blocks that were added since."""
    store = open_store(Path(folder))
    if not len(store["block_hash"]):
        raise StoreError(f"The index {folder} holds no blocks yet. Run `hacktrace index` again.")
    return Index(store)


class Index:
    def __init__(self, store: Store) -> None:
        self._store, self.folder = store, store.folder
        self.first_height = store.manifest.first_height
        self.summary = summarise(store)
        self.graph = TransactionGraph._make(store[column] for column in TransactionGraph._fields)
        self.clusters = Clusters(store)

    @property
    def network(self) -> Network:
        return network_named(self.summary.network)

    def describe(self) -> str:
        return f"an index of {self.network} blocks {self.first_height} to {self.summary.tip_height}"

    def require_unchanged(self) -> None:
        """Call this after reading: appends never disturb a reader, but undoing a reorg does."""
        require_no_reorg(self.folder, self._store.manifest)

    def release(self) -> None:
        """Free the memory that reading took. The index can still be read."""
        self._store.files.release()

    def tip(self) -> BlockRef:
        return self._block_refs(np.array([self.summary.blocks - 1]))[0]

    def block_at(self, height: int) -> BlockRef | None:
        if not self.first_height <= height <= self.summary.tip_height:
            return None
        return self._block_refs(np.array([height - self.first_height]))[0]

    def transaction(self, txid: str) -> Transaction | None:
        rows = self.find_transactions([txid])
        return next(iter(self.transactions(rows[rows >= 0])), None)

    def spenders(self, txid: str) -> tuple[str | None, ...]:
        if (row := self.find_transactions([txid])[0]) < 0:
            raise InputError(f"The transaction {txid} is not in {self.describe()}.")
        spenders = self.graph.spender[slice(*self.graph.first_output[row : row + 2])]
        spent = spenders < self.summary.transactions
        txids = iter(self.txids(spenders[spent]))
        self.require_unchanged()
        return tuple(next(txids) if is_spent else None for is_spent in spent)

    def outputs_to(self, script: bytes) -> list[Outpoint]:
        found = self.outpoints(self.outputs_of(self.find_owners([script])))
        self.require_unchanged()
        return found

    def find_transactions(self, txids: Sequence[str]) -> Numbers:
        for txid in filterfalse(_TXID.fullmatch, txids):
            raise InputError(f"{txid!r} is not a txid, which has 64 hexadecimal digits.")
        return tables.find_txids(self._store, hashes_from_hex(txids))

    def txids(self, transactions: ArrayLike) -> list[str]:
        return hashes_to_hex(self._store["txid"].take(_numbers(transactions)))

    def txid_column(self, transactions: Numbers) -> pl.Series:
        """`txids`, without making a Python string of each."""
        hashes = pl.Series(self._store["txid"].take(transactions)[:, ::-1].copy())
        return hashes.cast(pl.List(pl.UInt8)).cast(pl.Binary).bin.encode("hex")

    def clusters_of(self, owners: Numbers) -> Numbers:
        return self.clusters.anchors(owners)

    def fingerprints(self, transactions: Numbers) -> Numbers:
        """Their codes."""
        return np.asarray(self._store["fingerprint"][transactions], np.int64)

    def signs_alone(self, inputs: Numbers) -> NDArray[np.bool_]:
        return np.asarray(self._store["signing"][inputs] & signing.ALONE > 0)

    def count_before(self, time: int) -> int:
        """How many transactions come before the first block that is stamped this late."""
        times = self._store["block_time"]
        return int(self._store["first_transaction"][bisect_left(times, time)])

    def transaction_of(self, outputs: ArrayLike) -> Numbers:
        return np.searchsorted(self.graph.first_output, _numbers(outputs), "right") - 1

    def heights(self, transactions: ArrayLike) -> Numbers:
        return self.first_height + self._blocks_of(transactions)

    def times(self, transactions: ArrayLike) -> Numbers:
        return np.asarray(self._store["block_time"][self._blocks_of(transactions)])

    def blocks(self, transactions: ArrayLike) -> list[BlockRef]:
        blocks, which = np.unique(self._blocks_of(transactions), return_inverse=True)
        return list(map(self._block_refs(blocks).__getitem__, which.tolist()))

    def transactions(self, transactions: ArrayLike) -> list[Transaction]:
        graph, rows = self.graph, _numbers(transactions)
        input_spans = graph.first_input[rows], graph.first_input[rows + 1]
        output_spans = graph.first_output[rows], graph.first_output[rows + 1]
        taken, made = ranges(*input_spans), ranges(*output_spans)
        spent, signed = graph.spent_output[taken], self._store["signing"][taken].tolist()
        values = of_spent(spent, graph.value, graph.outside_value).tolist()
        known = [None if value == UNKNOWN_VALUE else value for value in values]
        alone = [bool(each & signing.ALONE) for each in signed]
        inputs = map(
            Input, self.outpoints(spent), known, self.output_scripts(spent), alone, strict=True
        )
        outputs = map(Output, graph.value[made].tolist(), self._scripts("", made), strict=True)
        counts = [(ends - starts).tolist() for starts, ends in (input_spans, output_spans)]
        spends = [tuple(islice(inputs, count)) for count in counts[0]]
        pays = [tuple(islice(outputs, count)) for count in counts[1]]
        signings = (
            signed[end - count : end]
            for count, end in zip(counts[0], accumulate(counts[0]), strict=True)
        )
        prints = map(
            fingerprint_of, self._store["fingerprint"][rows].tolist(), signings, strict=True
        )
        return list(
            map(Transaction, self.txids(rows), spends, pays, self.blocks(rows), prints, strict=True)
        )

    def outpoints(self, outputs: ArrayLike) -> list[Outpoint]:
        """Negative numbers are outside outputs, as in `graph.spent_output`."""
        rows, store = _numbers(outputs), self._store
        here, outside = rows >= 0, -1 - rows[rows < 0]
        parents = self.transaction_of(rows[here])
        txids, vouts = np.empty((len(rows), 32), np.uint8), np.empty(len(rows), np.int64)
        txids[here], txids[~here] = store["txid"][parents], store["outside_txid"][outside]
        vouts[here] = rows[here] - self.graph.first_output[parents]
        vouts[~here] = store["outside_vout"][outside]
        return list(map(Outpoint, hashes_to_hex(txids), vouts.tolist(), strict=True))

    def output_scripts(self, outputs: ArrayLike) -> list[bytes | None]:
        """Negative numbers are outside outputs, whose script may be unknown."""
        rows = _numbers(outputs)
        known = of_spent(rows, self.graph.owner, self.graph.outside_owner) != NOBODY
        scripts = np.full(len(rows), None, object)
        for prefix, chosen in (("", rows >= 0), ("outside_", known & (rows < 0))):
            found = self._scripts(prefix, np.maximum(rows, -1 - rows)[chosen])
            scripts[chosen] = np.array(found, object)
        return list(scripts)

    def find_owners(self, scripts: Sequence[bytes]) -> Numbers:
        return tables.find_scripts(self._store, [owner_script(script) for script in scripts])

    def find_addresses(self, addresses: Sequence[str]) -> Numbers:
        return self.find_owners([script_of(address, self.network) for address in addresses])

    def owner_scripts(self, owners: ArrayLike) -> list[bytes]:
        scripts = self._store.scripts(_numbers(owners))
        return scripts.pick(np.arange(len(scripts)))

    def owner_names(self, owners: ArrayLike) -> list[str]:
        return owner_names(self.owner_scripts(owners), self.network)

    def address_column(self, owners: Numbers) -> pl.Series:
        """`owner_names`, a batch at a time and on every core."""
        batches = np.split(owners, range(_BATCH, len(owners), _BATCH))
        names = Threads().map(
            lambda some: owner_letters(self._store.scripts(some), self.network), batches
        )
        return pl.concat([pl.Series(batch).cast(pl.String) for batch in names], rechunk=True)

    def outputs_of(self, owners: ArrayLike, limit: int | None = None) -> Numbers:
        """The outputs that pay any of these, oldest first; with `limit`, each one's oldest only."""
        distinct = np.unique(_numbers(owners))
        distinct = distinct[distinct >= 0]
        first = first_payments(self._store, distinct)
        allowed = None if limit is None else limit - (first >= 0)
        _, later = tables.rows_under(self._store, "payments", distinct, allowed)
        return np.sort(np.concatenate([first[first >= 0], later]))

    def later_payments(self, owners: ArrayLike) -> Numbers:
        """How many outputs pay each owner after it first appeared, whether paid or spending.
        Far cheaper than `outputs_of`."""
        counts = np.zeros(len(_numbers(owners)), np.int64)
        for span in tables.spans(self._store, "payments", _numbers(owners)):
            counts[span.which] += span.ends - span.starts
        return counts

    def _scripts(self, prefix: str, rows: Numbers) -> list[bytes]:
        """The owners' scripts, except where an output pays a bare key."""
        scripts = self.owner_scripts(self._store[f"{prefix}owner"][rows])
        keyed, keys = self._store[f"{prefix}key_output"], self._store[f"{prefix}key_script"]
        places = np.searchsorted(keyed, rows)
        for at in np.flatnonzero(np.searchsorted(keyed, rows, "right") > places):
            scripts[at] = keys[places[at]].tobytes().rstrip(b"\0")
        return scripts

    def _blocks_of(self, transactions: ArrayLike) -> Numbers:
        return (
            np.searchsorted(self._store["first_transaction"], _numbers(transactions), "right") - 1
        )

    def _block_refs(self, blocks: Numbers) -> list[BlockRef]:
        heights, times = self.first_height + blocks, self._store["block_time"][blocks]
        hashes = hashes_to_hex(self._store["block_hash"][blocks])
        self.require_unchanged()
        return list(map(BlockRef, heights.tolist(), hashes, times.tolist(), strict=True))


def _numbers(rows: ArrayLike) -> Numbers:
    return np.atleast_1d(np.asarray(rows, np.int64))
