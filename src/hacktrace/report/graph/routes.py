"""The earliest route by which stolen money reached each node."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.profile.model import Counts, Floats, Profile
from hacktrace.subnetwork.model import Role

Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Routes:
    """A forest over the rows of `Profile.nodes`, in which every route runs forward in time."""

    parent: Counts
    """Who first paid the node; a root is its own parent."""
    arrival: Counts
    """That payment's row in `Profile.transfers`, or -1 for a root."""
    hops: Counts
    day: Floats
    """When the node first took part, in days from the start of day 0."""
    last_day: Floats
    """When it was last paid."""
    links: pl.DataFrame
    """`sender`, `receiver` and `amount` for each pair, largest first."""


def find_routes(profile: Profile) -> Routes:
    transfers, size = profile.transfers, profile.nodes.height
    senders, receivers = (transfers[side].to_numpy() for side in ("sender", "receiver"))
    never, position, row = transfers.height, np.arange(transfers.height), np.arange(size)
    first_in, first_out, last_in = np.full(size, never), np.full(size, never), np.full(size, -1)
    np.minimum.at(first_in, receivers, position)
    np.minimum.at(first_out, senders, position)
    np.maximum.at(last_in, receivers, position)

    payer = np.append(senders, 0)[first_in].astype(np.int64)
    is_source = (profile.nodes["role"] == Role.SOURCE.value).to_numpy()
    times = np.append(transfers["time"].dt.epoch("us").to_numpy(), 0)
    # Outside funds can pay a node before its payer was paid; such a route proves nothing.
    fed = is_source[payer] | (
        (first_in[payer] < never) & (times[first_in[payer]] <= times[first_in])
    )
    parent = _without_cycles(np.where(~is_source & (first_in < never) & fed, payer, row))
    start = np.datetime64(profile.first_day, "us").astype(np.int64)
    days = np.append((times[:-1] - start) / 86_400e6, 0)
    day = days[np.where(parent == row, np.minimum(first_in, first_out), first_in)]
    links = (
        transfers.group_by("sender", "receiver")
        .agg(pl.sum("amount"))
        .sort("amount", "sender", "receiver", descending=[True, False, False])
    )
    return Routes(
        parent=parent,
        arrival=np.where(parent == row, -1, first_in),
        hops=_depths(parent),
        day=day,
        last_day=np.maximum(day, days[last_in]),
        links=links,
    )


def nearest_marked(parent: Counts, marked: Flags) -> Counts:
    """Each node itself if marked, else its nearest marked ancestor, else its root."""
    reach: Counts = np.where(marked, np.arange(len(parent)), parent)
    for _ in range(len(parent).bit_length()):
        if np.array_equal(further := reach[reach], reach):
            break
        reach = further
    return reach


def with_ancestors(parent: Counts, rows: Counts) -> Flags:
    marked = np.zeros(len(parent), dtype=np.bool_)
    for row in rows.tolist():
        while not marked[row]:
            marked[row] = True
            row = parent[row]
    return marked


def _without_cycles(parent: Counts) -> Counts:
    """Payments within one timestamp can run in a ring; its members become roots."""
    ends = nearest_marked(parent, np.zeros(len(parent), dtype=np.bool_))
    parent[ends] = ends
    return parent


def _depths(parent: Counts) -> Counts:
    depth, reach = (parent != np.arange(len(parent))).astype(np.int64), parent
    while (step := depth[reach]).any():
        depth, reach = depth + step, reach[reach]
    return depth
