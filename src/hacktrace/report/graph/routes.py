"""The routes that the graph is laid out along, and the path that led to each transfer."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hacktrace.profile.model import Counts, Profile
from hacktrace.report.graph.forest import depths, in_rings, without_rings
from hacktrace.subnetwork.model import Role

_TRIES_AT_RINGS = 8


@dataclass(frozen=True, eq=False)
class Routes:
    """A forest over the rows of `Profile.nodes`."""

    parent: Counts
    """Who paid the node most or, where that would run in a ring, who paid it first."""
    hops: Counts
    links: pl.DataFrame
    """For each pair, largest first: `sender`, `receiver`, `amount`, and in Unix seconds the time of
    the `first` and `last` payment. `weighted` is the sum of amount times time."""


def find_routes(profile: Profile) -> Routes:
    second = pl.col("time").dt.epoch("s")
    links = sum_links(
        profile.transfers.with_columns(
            first=second, last=second, weighted=pl.col("amount").cast(pl.Float64) * second
        )
    )
    parent = _main_payers(links.filter(~_is_source(profile, "receiver")), profile.nodes.height)
    return Routes(parent, depths(parent), links)


def sum_links(links: pl.DataFrame) -> pl.DataFrame:
    return (
        links.group_by("sender", "receiver")
        .agg(pl.sum("amount", "weighted"), pl.min("first"), pl.max("last"))
        .sort("amount", "sender", "receiver", descending=[True, False, False])
    )


def _main_payers(links: pl.DataFrame, size: int) -> Counts:
    def payers(ranked: pl.DataFrame) -> Counts:
        best, parent = ranked.filter(pl.col("receiver").is_first_distinct()), np.arange(size)
        parent[best["receiver"].to_numpy()] = best["sender"].to_numpy()
        return parent

    parent = payers(links)
    if not len(in_rings(parent)):
        return parent
    earliest = payers(links.sort("first", maintain_order=True))
    for _ in range(_TRIES_AT_RINGS):
        rings = in_rings(parent)
        parent[rings] = earliest[rings]
    return without_rings(earliest if len(in_rings(parent)) else parent)


def funding_transfers(profile: Profile) -> Counts:
    """For each transfer, the one that brought its sender the middle of it, first in, first out.

    So a path runs forward in time. A transfer of newly stolen or outside funds is its own parent.
    """
    amount = pl.col("amount")
    transfers = profile.transfers.with_row_index("row")
    receipts = transfers.select(
        "time", funding="row", node="receiver", total=amount.cum_sum().over("receiver")
    )
    payments = transfers.filter(~_is_source(profile, "sender")).select(
        "row", "time", node="sender", total=amount.cum_sum().over("sender") - amount // 2
    )
    funded = payments.join_asof(
        receipts, on="total", by="node", strategy="forward", check_sortedness=False
    ).filter(pl.col("time_right") <= pl.col("time"))
    parent = np.arange(transfers.height)
    parent[funded["row"].to_numpy()] = funded["funding"].to_numpy()
    return without_rings(parent)


def _is_source(profile: Profile, side: str) -> pl.Expr:
    return pl.lit(profile.nodes["role"] == Role.SOURCE.value).gather(side)
