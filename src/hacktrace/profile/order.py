"""The order in which transfers are replayed, which the order of the rows never affects."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import heapify, heappop, heappush
from itertools import groupby
from operator import itemgetter

import numpy as np
import polars as pl
lazy import igraph

from hacktrace.profile.columns import Flags, ends, microseconds
from hacktrace.profile.model import Counts

_Payment = tuple[int, int, int, int, int]
"""Its cycle (-1 for none), place, sender, receiver and amount."""


def replay_order(
    transfers: pl.DataFrame,
    rows: Counts,
    names: pl.Series,
    is_source: Flags | None = None,
    opening: Sequence[int] | None = None,
) -> Counts:
    """By time; within one timestamp, senders after those who pay them.

    What one sender sends at one time is a batch. Its rows stay together, smallest first. In a
    cycle, the payments inside it come before those that leave it, and the sender who lacks the
    least for them goes next. A source lacks nothing. Without `is_source`, a cycle goes by name.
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
    pays_a_sender = batches[paid] == receiver[order]
    waits = np.column_stack([batch, paid])[pays_a_sender]
    if not (waits[:, 0] >= waits[:, 1]).any():
        rows[places] = rows[places][order]
        return rows
    turn = turns(waits, len(batches))
    inside = pays_a_sender & (turn[batch] == turn[paid]) & (batch != paid) & (is_source is not None)
    by_turn = np.lexsort((~inside, turn[batch], moment))
    rows[places] = rows[places][order[by_turn]]
    if is_source is None or not inside.any():
        return rows
    cycles = np.full(len(rows), -1)
    cycles[places] = np.where(inside, turn[batch], -1)[by_turn]
    return rows[_around_cycles(transfers[rows], cycles, is_source, opening or [0] * size)]


def turns(waits: Counts, batches: int) -> Counts:
    """A number for each batch that rises along every payment, and is equal around a cycle."""
    involved, edges = np.unique(waits, return_inverse=True)
    graph = igraph.Graph(len(involved), edges.reshape(-1, 2).tolist(), directed=True)
    numbers = np.zeros(batches, np.int64)
    # igraph numbers strongly connected components in topological order.
    numbers[involved] = graph.connected_components("strong").membership
    return numbers


def _around_cycles(
    transfers: pl.DataFrame, cycles: Counts, is_source: Flags, opening: Sequence[int]
) -> Counts:
    """The places of transfers that are in order, except inside each cycle."""
    senders, receivers = ends(transfers, len(opening))
    in_a_cycle = np.zeros(len(opening) + 1, np.bool_)
    in_a_cycle[senders[cycles >= 0]] = True
    places = np.flatnonzero(in_a_cycle[senders] | in_a_cycle[receivers])
    columns = cycles[places], places, senders[places], receivers[places]
    payments = zip(*(c.tolist() for c in columns), transfers["amount"][places], strict=True)
    held, sources, found = [*opening, 0], set(np.flatnonzero(is_source).tolist()), []
    for cycle, group in groupby(payments, itemgetter(0)):
        for _, place, sender, receiver, amount in (
            group if cycle < 0 else _best_funded_first(group, held, sources)
        ):
            held[sender] = max(0, held[sender] - amount)
            held[receiver] += amount
            found.append(place)
    order = np.arange(len(cycles))
    order[places] = found
    return order


def _best_funded_first(
    cycle: Iterator[_Payment], held: Sequence[int], sources: set[int]
) -> Iterator[_Payment]:
    """The caller books each payment in `held` before it asks for the next."""
    batches: dict[int, list[_Payment]] = defaultdict(list)
    for payment in cycle:
        batches[payment[2]].append(payment)
    due = {sender: sum(payment[4] for payment in batch) for sender, batch in batches.items()}

    def urgency(sender: int) -> tuple[int, int, int]:
        lacks = 0 if sender in sources else max(0, due[sender] - held[sender])
        return lacks, batches[sender][0][1], sender

    waiting = [urgency(sender) for sender in batches]
    heapify(waiting)
    while waiting:
        for payment in batches.pop(heappop(waiting)[-1], ()):
            yield payment
            if payment[3] in batches:
                heappush(waiting, urgency(payment[3]))
