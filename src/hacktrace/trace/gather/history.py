"""What an index knows about a wallet beyond the trace: its cluster, its payers and its payees."""

from collections.abc import Callable

import numpy as np
import polars as pl

from hacktrace.ledger.graph import NOBODY, TransactionGraph, of_spent
from hacktrace.ledger.index import Index
from hacktrace.trace.engine import layout as col
from hacktrace.trace.engine.heap import Integers
from hacktrace.trace.engine.reach import Reach, spans, transactions_of
from hacktrace.trace.evidence import WALLETS
from hacktrace.trace.wallets import FEWEST_SWEEPS

SMALLEST_RECEIPT = 10_000
"""Well-known loot draws dust and messages from hundreds of strangers."""
SAMPLE = 500
"""Of more receipts than this, an even sample is looked into."""


class History:
    """Counts only what is not explained by the loot, so a thief's own wallets stay small."""

    def __init__(self, index: Index, loot: Reach) -> None:
        self._index = index
        self._loot_transactions = np.unique(loot.rows[:, col.TRANSACTION])
        holders = np.unique(loot.rows[loot.rows[:, col.UPPER] > 0, col.OWNER])
        self._loot = (
            pl.DataFrame({"cluster": index.clusters.anchors(holders)}).group_by("cluster").len()
        )

    def wallets(self, owners: Integers) -> pl.DataFrame:
        """WALLETS and `owner`."""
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
            .with_columns(strangers=pl.col("cluster_size") - pl.col("len").fill_null(0))
            .join(self._dealings(owners), "owner", "left")
            .select("owner", *WALLETS)
            .cast(WALLETS)
        )

    def _dealings(self, owners: Integers) -> pl.DataFrame:
        graph = self._index.graph
        received = self._sample(owners)
        outputs = received["output"].to_numpy()
        makers = transactions_of(graph, outputs)
        stolen = np.isin(makers, self._loot_transactions)
        received = received.with_columns(transaction=makers, stolen=stolen)
        senders = _senders(graph, np.unique(makers[~stolen]))
        width = np.diff(graph.first_input[np.stack([makers, makers + 1])], axis=0)[0]
        paid = np.diff(graph.first_output[np.stack([makers, makers + 1])], axis=0)[0]
        outside = (
            received.with_columns(
                sweep=(paid == 1) | ((paid == 2) & (width > col.STRANGERS_IN_A_SWEEP))
            )
            .filter(~stolen & (width > 0))
            .unique(["owner", "transaction"])
        )
        # Its own change is no receipt, unless others' coins are swept in along with it.
        is_change = outside.join(
            senders, left_on=["transaction", "owner"], right_on=["transaction", "other"], how="semi"
        )
        outside = outside.join(is_change.filter(~pl.col("sweep")), "output", "anti")
        counts = outside.group_by("owner").agg(receipts=pl.len(), sweeps=pl.sum("sweep"))
        spends = received.select("owner", transaction=graph.spender[outputs].astype(np.int64))
        spends = spends.filter(pl.col("transaction") < len(graph.first_output) - 1).unique()
        receivers = _receivers(graph, spends["transaction"].unique().to_numpy())
        return (
            counts.join(received.group_by("owner").agg(stolen_receipts=pl.sum("stolen")), "owner")
            .join(_count_others(outside, senders, "payers"), "owner", "left")
            .join(_count_others(spends, receivers, "payees"), "owner", "left")
            .fill_null(0)
        )

    def _sample(self, owners: Integers) -> pl.DataFrame:
        graph, outputs = self._index.graph, self._index.outputs_of(owners)
        received = pl.DataFrame({"output": outputs, "owner": graph.owner[outputs].astype(np.int64)})
        count, place = pl.len().over("owner"), pl.int_range(pl.len()).over("owner")
        sample = received.filter(count >= FEWEST_SWEEPS, place % (count // SAMPLE + 1) == 0)
        return sample.filter(graph.value[sample["output"].to_numpy()] >= SMALLEST_RECEIPT)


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


def _count_others(dealings: pl.DataFrame, parties: pl.DataFrame, name: str) -> pl.DataFrame:
    met = dealings.select("owner", "transaction").join(parties, "transaction")
    others = met.filter(pl.col("other") != pl.col("owner")).group_by("owner")
    return others.agg(pl.col("other").n_unique().alias(name))
