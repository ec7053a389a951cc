"""The order in which a ledger's transfers are booked."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from heapq import heappop, heappush
from itertools import pairwise

import numpy as np
import polars as pl

from hacktrace.profile.order import replay_order
from hacktrace.subnetwork.model import Role, Subnetwork

_SIDES = ("sender", "receiver")
_CHAINS = pl.Schema({"time": pl.Int64(), "account": pl.UInt32(), "row": pl.List(pl.UInt32())})


def in_booking_order(
    ledger: Subnetwork, opening: pl.DataFrame, places: pl.DataFrame | None
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """The transfers in order, and the accounts whose running balances settle theirs.

    Any other account is paid before it pays, as in a profile. What that leaves open follows the
    file, if its rows are sorted by time. `places` gives each transfer's `sender_place` and
    `receiver_place` in their statements.
    """
    names, transfers = ledger.nodes["node"], ledger.transfers
    known = ledger.nodes.join(
        opening, left_on="node", right_on="account", how="left", maintain_order="left"
    )
    order = replay_order(
        transfers,
        np.arange(transfers.height),
        names,
        (known["role"] == Role.SOURCE.value).to_numpy(),
        known["balance"].fill_null(0).to_list(),
    )
    times, final = transfers["time"], np.arange(transfers.height)
    way = 1 if times.is_sorted() else -1 if times.is_sorted(descending=True) else 0
    rows = transfers[order].with_columns(pl.col("time").cast(pl.Int64), listed=order * way)
    rows = rows.with_row_index("row")
    chains = _CHAINS.to_frame() if places is None else _chains(rows.hstack(places[order]))
    settled, by_time = set(chains["account"]), defaultdict(list)
    for time, _, chain in chains.iter_rows():
        by_time[time].append(chain)
    tied = pl.col("time").is_duplicated() if way else pl.col("time").is_in(chains["time"].implode())
    moments = rows.filter(tied).group_by("time").agg("row", *_SIDES, "listed")
    for time, numbers, *columns in moments.iter_rows():
        moment = dict(zip(numbers, zip(*columns, strict=True), strict=True))
        final[numbers] = list(_within_a_moment(moment, by_time.get(time, ()), settled))
    booked = np.argsort(final)
    # Two banks can book the same payments in opposite orders, and then one of them is not kept.
    settled -= {a for _, a, chain in chains.iter_rows() if (np.diff(booked[chain]) < 0).any()}
    return transfers[order[final]], tuple(sorted(names[account] for account in settled))


def _chains(rows: pl.DataFrame) -> pl.DataFrame:
    """Each account's rows of one time, in order, if its statement places all such rows."""
    entries = pl.concat(
        rows.filter(pl.col("sender").ne_missing(pl.col("receiver"))).select(
            "row", "time", account=side, place=f"{side}_place"
        )
        for side in _SIDES
    )
    entries = entries.filter(pl.len().over("account", "time") > 1)
    entries = entries.filter(pl.col("place").null_count().over("account") == 0)
    return entries.sort("place").group_by("time", "account").agg("row")


def _within_a_moment(
    moment: dict[int, tuple[int, int | None, int]],
    chains: Sequence[Sequence[int]],
    settled: Collection[int],
) -> Iterator[int]:
    """`moment` gives the sender, the receiver and the place in the file of each row.

    The rows are numbered in a profile's order, which decides when all of them wait for another.
    """
    after, behind = defaultdict(list), Counter[int]()
    for first, second in (pair for chain in chains for pair in pairwise(chain)):
        after[first].append(second)
        behind[second] += 1
    awaited = Counter(to for by, to, _ in moment.values() if to not in settled and to != by)
    payments: dict[int | None, list[int]] = defaultdict(list)
    for row, (sender, _, _) in moment.items():
        payments[sender].append(row)

    def urgency(row: int) -> tuple[bool, bool, int, int]:
        sender, _, listed = moment[row]
        waits = awaited[sender] > 0
        return behind[row] > 0, waits, 0 if waits else listed, row

    waiting, left = sorted(map(urgency, moment)), set(moment)
    while left:
        if (row := heappop(waiting)[-1]) not in left:
            continue
        left.remove(row)
        yield row
        sender, receiver, _ = moment[row]
        awaited[receiver] -= receiver != sender
        for later in after[row]:
            behind[later] -= 1
        for freed in (*after[row], *(payments.pop(receiver, ()) if awaited[receiver] <= 0 else ())):
            heappush(waiting, urgency(freed))
