"""What an index knows about a wallet beyond the trace: its cluster, its payers and its payees."""

from collections.abc import Callable

import numpy as np
import polars as pl

from hacktrace.ledger.graph import NOBODY, TransactionGraph, of_spent
from hacktrace.ledger.index import Index
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import WalkResult, distinct, spans, transactions_of
from hacktrace.trace.utxo.evidence import WALLETS
from hacktrace.trace.utxo.gather.counterparties import (
    IS_GATHERING,
    SMALLEST_RECEIPT,
    count_dealings,
)
from hacktrace.trace.utxo.wallets import FEWEST_SWEEPS

SAMPLE = 500
"""Only so many of an address's receipts are looked into, the oldest."""


class History:
    """Counts only what is not explained by the loot, so a thief's own wallets stay small."""

    def __init__(self, index: Index, loot: WalkResult) -> None:
        self._index = index
        self._loot_transactions = pl.Series(distinct(loot.rows[:, col.TRANSACTION])).implode()
        holders = distinct(loot.rows[loot.rows[:, col.UPPER] > 0, col.OWNER])
        self._loot = (
            pl.DataFrame({"cluster": index.clusters.anchors(holders)}).group_by("cluster").len()
        )

    def wallets(self, owners: Integers, transactions: Integers) -> pl.DataFrame:
        """WALLETS and `owner`, for owners that these transactions pay."""
        graph = self._index.graph
        inputs = graph.first_input[transactions + 1] - graph.first_input[transactions]
        gathered, _ = spans(graph.first_output, transactions[inputs > col.STRANGERS_INTO_A_SERVICE])
        # Most addresses are paid once, by a few coins, and have no history to look into.
        telling = (self._index.later_payments(owners) > 0) | np.isin(owners, graph.owner[gathered])
        clusters = self._index.clusters
        anchors = clusters.anchors(owners)
        names, anchor_names = as_text(self._index.owner_names, owners, anchors)
        wallets = pl.DataFrame(
            {
                "owner": owners,
                "address": names,
                "cluster": anchors,
                "anchor": anchor_names,
                "cluster_size": clusters.sizes(anchors),
            }
        )
        return (
            wallets.join(self._loot, "cluster", "left")
            .with_columns(
                strangers=pl.col("cluster_size") - pl.col("len").fill_null(0), unavailable=None
            )
            .join(self._dealings(owners[telling]), "owner", "left")
            .select("owner", *WALLETS)
            .cast(WALLETS)
        )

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
                "stolen": pl.Series(makers).is_in(self._loot_transactions),
            }
        )
        telling = (pl.len() >= FEWEST_SWEEPS) | IS_GATHERING.any()
        return received.join(
            received.group_by("owner").agg(keep=telling).filter("keep"), "owner", "semi"
        )


def as_text(name: Callable[[Integers], list[str]], *columns: Integers) -> list[pl.Series]:
    """Each column's numbers as text, with null for -1. Every number is looked up once."""
    numbers, places = np.unique(np.concatenate([[-1], *columns]), return_inverse=True)
    names = pl.Series([None, *name(numbers[1:])], dtype=pl.String)
    ends = np.cumsum([len(column) for column in columns])
    return [names.gather(part) for part in np.split(places[1:], ends[:-1])]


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
