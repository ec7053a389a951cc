"""The order in which transfers are replayed, which the order of the rows never affects."""

import numpy as np
import polars as pl

from hacktrace.profile.columns import ends, microseconds
from hacktrace.profile.model import Counts


def replay_order(transfers: pl.DataFrame, rows: Counts, names: pl.Series) -> Counts:
    """By time; within one timestamp, senders after those who pay them, by name inside a cycle.

    What one sender sends at one time is a batch. Its rows stay together, smallest first.
    """
    times = microseconds(transfers)
    rows = rows[np.argsort(times[rows], kind="stable")]
    shared = np.zeros(len(rows) + 1, np.bool_)
    shared[1:-1] = np.diff(times[rows]) == 0
    places = np.flatnonzero(shared[:-1] | shared[1:])
    if not len(places):
        return rows
    # Only the tied rows pay for a sort on several keys. A fee has rank 0.
    tied, size = transfers[rows[places]], len(names)
    rank = np.zeros(size + 1, np.int64)
    rank[slice(size) if names.is_sorted() else names.arg_sort().to_numpy()] = np.arange(size) + 1
    moment = np.cumsum(~shared[places])
    sender, receiver = (moment * (size + 1) + rank[end] for end in ends(tied, size))
    keys = pl.Series("from", sender), tied["amount"], pl.Series("to", receiver), tied["txid"]
    order = pl.DataFrame(keys).select(pl.arg_sort_by([key.name for key in keys]))[:, 0].to_numpy()
    batches, batch = np.unique(sender[order], return_inverse=True)
    paid = np.searchsorted(batches, receiver[order]).clip(max=len(batches) - 1)
    waits = np.column_stack([batch, paid])[batches[paid] == receiver[order]]
    if (waits[:, 0] >= waits[:, 1]).any():
        order = order[np.lexsort((_turns(waits, len(batches))[batch], moment))]
    rows[places] = rows[places][order]
    return rows


def _turns(waits: Counts, batches: int) -> Counts:
    """A number for each batch that rises along every payment, and is equal around a cycle."""
    import igraph

    involved, edges = np.unique(waits, return_inverse=True)
    graph = igraph.Graph(len(involved), edges.reshape(-1, 2).tolist(), directed=True)
    turns = np.zeros(batches, np.int64)
    # igraph numbers strongly connected components in topological order.
    turns[involved] = graph.connected_components("strong").membership
    return turns
