"""The order in which transfers are replayed, which the order of the rows never affects."""

import numpy as np
import polars as pl


def in_replay_order(transfers: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    """By time; within one timestamp, senders after those who pay them, by name inside a cycle.

    What one sender sends at one time is a batch. Its rows stay together, smallest first, and
    share a number in the new column `batch`.
    """
    ordered = _sorted_within_times(transfers, names)
    starts = (pl.col("time") != pl.col("time").shift()) | (
        pl.col("sender") != pl.col("sender").shift()
    )
    ordered = ordered.with_columns(batch=starts.fill_null(False).cum_sum())
    tied = ordered.select("time", "sender", "receiver", "batch").filter(_shares_its_time())
    waits = tied.join(
        tied.select("time", receiver="sender", paid="batch").unique("paid"), on=["time", "receiver"]
    ).select("batch", "paid")
    if (waits["batch"] < waits["paid"]).all():
        return ordered
    return ordered.with_columns(
        turn=pl.Series(_turns(waits, ordered["batch"][-1] + 1)).gather(ordered["batch"])
    ).sort("time", "turn", maintain_order=True)[ordered.columns]


def _shares_its_time() -> pl.Expr:
    time = pl.col("time")
    return time.eq_missing(time.shift()) | time.eq_missing(time.shift(-1))


def _sorted_within_times(transfers: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
    by_time = transfers if transfers["time"].is_sorted() else transfers.sort("time")
    tied = by_time.with_row_index("row").filter(_shares_its_time())
    if tied.is_empty():
        return by_time
    rank = pl.lit(names.rank("ordinal"))
    # Only the tied rows pay for a sort on five keys.
    settled = tied.sort("time", rank.gather("sender"), "amount", rank.gather("receiver"), "txid")
    rows = np.arange(by_time.height)
    rows[tied["row"].to_numpy()] = settled["row"].to_numpy()
    return by_time[rows]


def _turns(waits: pl.DataFrame, batches: int) -> np.ndarray:
    """A number for each batch that rises along every payment, and is equal around a cycle."""
    import igraph

    involved, edges = np.unique(waits.to_numpy(), return_inverse=True)
    graph = igraph.Graph(len(involved), edges.reshape(-1, 2).tolist(), directed=True)
    turns = np.zeros(batches, np.int64)
    # igraph numbers strongly connected components in topological order.
    turns[involved] = graph.connected_components("strong").membership
    return turns
