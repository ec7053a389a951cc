"""Who paid an address and whom it paid, counted alike for an index and a server."""

import polars as pl

from hacktrace.trace.utxo.engine.layout import STRANGERS_IN_A_SWEEP, STRANGERS_INTO_A_SERVICE

SMALLEST_RECEIPT = 10_000
"""Well-known loot draws dust and messages from hundreds of strangers."""
IS_GATHERING = pl.col("inputs") > STRANGERS_INTO_A_SERVICE

_outputs = pl.col("outputs")
_IS_SWEEP = (_outputs == 1) | ((_outputs == 2) & (pl.col("inputs") > STRANGERS_IN_A_SWEEP))
_KEY = ["transaction", "owner"]


def count_dealings(
    received: pl.DataFrame, spends: pl.DataFrame, senders: pl.DataFrame, receivers: pl.DataFrame
) -> pl.DataFrame:
    """By `owner`, the columns of HISTORY from `stolen_receipts` on.

    Transactions are numbered in chain order. `received` and `spends` have `owner` and
    `transaction`; a receipt also has its numbers of `inputs` and `outputs`, and `stolen`.
    `senders` and `receivers` have each `transaction` with each `other` party on that side.
    """
    foreign = received.filter(~pl.col("stolen"), pl.col("inputs") > 0)
    # Its own change is no receipt, unless others' coins are swept in along with it.
    change = foreign.filter(~_IS_SWEEP).join(senders.rename({"other": "owner"}), _KEY, "semi")
    foreign = foreign.join(change, _KEY, "anti").unique(_KEY)
    dealings = received.group_by("owner").agg(
        stolen_receipts=pl.sum("stolen"),
        gatherings=IS_GATHERING.sum(),
        opened_by_loot=(pl.col("stolen") & ~IS_GATHERING).get(pl.col("transaction").arg_min()),
    )
    for counts in (
        foreign.group_by("owner").agg(receipts=pl.len(), sweeps=_IS_SWEEP.sum()),
        _count_others(foreign, senders, "payers"),
        _count_others(spends, receivers, "payees"),
    ):
        dealings = dealings.join(counts, "owner", "left")
    return dealings.with_columns(pl.col("receipts", "sweeps", "payers", "payees").fill_null(0))


def _count_others(dealings: pl.DataFrame, parties: pl.DataFrame, name: str) -> pl.DataFrame:
    met = dealings.select(_KEY).unique().join(parties, "transaction")
    others = met.filter(pl.col("other") != pl.col("owner")).group_by("owner")
    return others.agg(pl.col("other").n_unique().alias(name))
