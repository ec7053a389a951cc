"""What an index knows about a wallet beyond the trace: its cluster, its payers and its payees."""

from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np
import polars as pl

from hacktrace.ledger.graph import NOBODY, TransactionGraph, of_spent
from hacktrace.ledger.index import Index
from hacktrace.ledger.protocol import LATEST
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import WalkResult, distinct, spans, transactions_of
from hacktrace.trace.utxo.evidence import HISTORY, ROW
from hacktrace.trace.utxo.gather.counterparties import (
    IS_GATHERING,
    SMALLEST_RECEIPT,
    count_dealings,
)
from hacktrace.trace.utxo.memos import count_memos
from hacktrace.trace.utxo.wallets import FEWEST_SWEEPS

SAMPLE = 500
"""Only so many of an address's receipts are looked into, the oldest."""


class History:
    """Counts only what is not explained by the loot, so a thief's own wallets stay small."""

    def __init__(self, index: Index, follow_loot: Callable[[Iterable[int]], WalkResult]) -> None:
        self._index, self._follow_loot = index, lru_cache(2)(self._loot_through)
        self._walk = follow_loot
        self.own: frozenset[int] = frozenset()
        """The pools that are taken for the thief's own, so that loot lies beyond them too."""

    @property
    def _loot(self) -> tuple[pl.Series, Integers]:
        return self._follow_loot(self.own)

    def _loot_through(self, pools: frozenset[int]) -> tuple[pl.Series, Integers]:
        """Its transactions, and the cluster of each address that held some, in order."""
        rows = self._walk(pools).rows
        holders = distinct(rows[rows[:, col.UPPER] > 0, col.OWNER])
        transactions = pl.Series(distinct(rows[:, col.TRANSACTION])).implode()
        return transactions, np.sort(self._index.clusters.anchors(holders))

    def look_into(self, met: pl.DataFrame, transactions: Integers) -> pl.DataFrame:
        """`number` and HISTORY, for owners with their `cluster` that these transactions pay."""
        index, graph = self._index, self._index.graph
        owners, anchors = met["number"].to_numpy(), met["cluster"].to_numpy()
        inputs = graph.first_input[transactions + 1] - graph.first_input[transactions]
        gathered, _ = spans(graph.first_output, transactions[inputs > col.STRANGERS_INTO_A_SERVICE])
        # Most addresses are paid once, by a few coins, and have no history to look into.
        telling = (index.later_payments(owners) > 0) | np.isin(owners, graph.owner[gathered])
        sizes = index.clusters.sizes(anchors)
        first, end = (np.searchsorted(self._loot[1], anchors, side) for side in ("left", "right"))
        known = pl.DataFrame(
            {"number": owners, "cluster_size": sizes, "strangers": sizes - end + first}
        )
        dealings = self._dealings(owners[telling]).rename({"owner": "number"})
        found = known.join(dealings, "number", "left", maintain_order="left")
        return found.with_columns(unavailable=None, memo_dealings=None, plain_spends=None).cast(
            HISTORY
        )

    def memos_of(self, owners: list[int]) -> pl.DataFrame:
        """`number`, `memo_dealings` and `plain_spends`, from each one's first transactions."""
        index, rows = self._index, []
        for owner, script in zip(owners, index.owner_scripts(owners), strict=True):
            outputs = index.outputs_of([owner], LATEST)
            spenders = index.graph.spender[outputs]
            sample = distinct(
                index.transaction_of(outputs), spenders[spenders < index.summary.transactions]
            )
            loot = index.txids(sample[pl.Series(sample).is_in(self._loot[0]).to_numpy()])
            rows.append((owner, *count_memos(script, index.transactions(sample), loot)))
        schema = {"number": pl.Int64(), "memo_dealings": ROW, "plain_spends": ROW}
        return pl.DataFrame(rows, schema, orient="row")

    def _dealings(self, owners: Integers) -> pl.DataFrame:
        graph, received = self._index.graph, self._receipts(owners)
        spends = received.select("owner", transaction="spender")
        spends = spends.filter(pl.col("transaction") < len(graph.first_output) - 1)
        senders = _senders(graph, distinct(received.filter(~pl.col("stolen"))["transaction"]))
        receivers = _receivers(graph, distinct(spends["transaction"]))
        return count_dealings(received, spends, senders, receivers)

    def _receipts(self, owners: Integers) -> pl.DataFrame:
        """Of the owners that are paid often, or by many coins at once."""
        graph, outputs = self._index.graph, self._index.outputs_of(owners, limit=SAMPLE)
        outputs = outputs[graph.value[outputs] >= SMALLEST_RECEIPT]
        makers = transactions_of(graph, outputs)
        received = pl.DataFrame(
            {
                "owner": graph.owner[outputs].astype(np.int64),
                "transaction": makers,
                "spender": graph.spender[outputs].astype(np.int64),
                "inputs": graph.first_input[makers + 1] - graph.first_input[makers],
                "outputs": graph.first_output[makers + 1] - graph.first_output[makers],
                "stolen": pl.Series(makers).is_in(self._loot[0]),
            }
        )
        telling = (pl.len() >= FEWEST_SWEEPS) | IS_GATHERING.any()
        return received.join(
            received.group_by("owner").agg(keep=telling).filter("keep"), "owner", "semi"
        )


def _senders(graph: TransactionGraph, transactions: Integers) -> pl.DataFrame:
    inputs, position = spans(graph.first_input, transactions)
    owners = of_spent(graph.spent_output[inputs], graph.owner, graph.outside_owner)
    # Senders from before the window cannot be told apart, so each counts as another.
    others = np.where(owners == NOBODY, -1 - inputs, owners)
    return pl.DataFrame({"transaction": transactions[position], "other": others})


def _receivers(graph: TransactionGraph, transactions: Integers) -> pl.DataFrame:
    outputs, position = spans(graph.first_output, transactions)
    others = graph.owner[outputs].astype(np.int64)
    return pl.DataFrame({"transaction": transactions[position], "other": others})
