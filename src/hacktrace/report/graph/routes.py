"""The routes that the graph is laid out along, and the path that led to each transfer."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hacktrace.profile.model import Counts, Profile
from hacktrace.subnetwork.model import Role
from hacktrace.trace.forest import depths, in_rings, without_rings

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


def _is_source(profile: Profile, side: str) -> pl.Expr:
    return pl.lit(profile.nodes["role"] == Role.SOURCE.value).gather(side)
