"""Which nodes are drawn alone, and which are folded into a chain or a bundle of branches."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import polars as pl

from hacktrace.profile.model import ALWAYS_TERMINAL, Counts, Profile
from hacktrace.report.graph.routes import Routes
from hacktrace.subnetwork.model import Role
from hacktrace.trace.forest import Flags, nearest_marked, with_ancestors

SHORTEST_CHAIN = 3
EXITS = tuple(role.value for role in ALWAYS_TERMINAL)


class Fold(StrEnum):
    NODE = "node"
    CHAIN = "chain"  # consecutive wallets on a drawn route
    BRANCHES = "branches"  # all that hangs off one mark and is not drawn
    SOURCES = "sources"  # the smaller sources of a theft that has many
    EXITS = "exits"  # all the exits of one role that are not drawn


@dataclass(frozen=True, eq=False)
class Folding:
    """Every node belongs to exactly one mark."""

    mark: Counts
    """For each node."""
    head: Counts
    """For each mark, its member nearest to the theft."""
    parent: Counts
    """For each mark, the mark that its head hangs off; a root is its own."""
    folds: tuple[Fold, ...]

    @property
    def rows(self) -> int:
        """How many marks end a branch, each of which needs a row of its own."""
        parents = self.parent[self.parent != np.arange(len(self.parent))]
        return len(self.parent) - len(np.unique(parents))


def fold_graph(profile: Profile, routes: Routes, rows: int) -> Folding:
    """Draw as many of the nodes that matter most as fit in about this many rows."""
    leaves = np.flatnonzero(_children(routes.parent, routes.hops > 0) == 0)
    ranked = _by_importance(profile, routes, rows)
    if len(leaves) <= rows:
        return _fold(profile, routes, np.union1d(leaves, ranked))
    count = len(ranked)
    while True:
        folding = _fold(profile, routes, ranked[:count])
        if folding.rows <= rows or count <= 1:
            return folding
        count = max(1, min(count - 1, count * rows // folding.rows))


def _by_importance(profile: Profile, routes: Routes, count: int) -> Counts:
    """Where the most money rests, exits first, and who made the largest payments off the routes."""
    nodes = profile.nodes.with_row_index("row")
    is_exit = ~pl.col("role").is_in([Role.WALLET.value, Role.SOURCE.value])
    resting = nodes.filter(pl.col("balance") > 0).select(
        "row", weight=pl.col("balance").cast(pl.Float64) * pl.when(is_exit).then(4).otherwise(1)
    )
    off_route = routes.parent[routes.links["receiver"]] != routes.links["sender"].to_numpy()
    paying = routes.links.filter(off_route).head(count // 5)
    paying = paying.select(row="sender", weight=pl.col("amount").cast(pl.Float64) / 2)
    ranked = pl.concat([resting, paying]).top_k(2 * count, by=["weight", "row"])
    ranked = ranked.sort("weight", "row", descending=True)
    return ranked["row"].unique(maintain_order=True).head(count).to_numpy().astype(np.int64)


def _fold(profile: Profile, routes: Routes, chosen: Counts) -> Folding:
    parent, size = routes.parent, len(routes.parent)
    row = np.arange(size)
    is_root = parent == row
    drawn = with_ancestors(parent, chosen)
    in_chain, chain_head = _chains(profile, parent, drawn, chosen)
    owner = np.where(in_chain, chain_head, row)

    # A key names a mark: a drawn node's row; past those, the bundle that hangs off that row;
    # past those, what hangs off no drawn node, and then the exits.
    above = nearest_marked(parent, drawn)
    stray = np.where(is_root, 2 * size, 2 * size + 1)
    key = np.where(drawn, owner, np.where(drawn[above], size + owner[above], stray))
    for number, role in enumerate(EXITS):
        key[~drawn & (profile.nodes["role"] == role).to_numpy()] = 2 * size + 2 + number
    used = np.bincount(key, minlength=1)
    keys = np.flatnonzero(used)
    mark = (np.cumsum(used > 0) - 1)[key]
    nearest = np.full(len(keys), np.iinfo(np.int64).max)
    np.minimum.at(nearest, mark, routes.hops * size + row)
    head = nearest % max(1, size)

    def fold_of(key: int) -> Fold:
        if used[key] == 1:
            return Fold.NODE
        if key >= 2 * size + 2:
            return Fold.EXITS
        return Fold.CHAIN if key < size else Fold.SOURCES if key == 2 * size else Fold.BRANCHES

    return Folding(mark, head, mark[parent[head]], tuple(map(fold_of, keys.tolist())))


def _chains(profile: Profile, parent: Counts, drawn: Flags, chosen: Counts) -> tuple[Flags, Counts]:
    """The drawn wallets that only lead on to one other, in runs, and the first of each run."""
    size = len(parent)
    is_child = parent != np.arange(size)
    passing = drawn & is_child & (_children(parent, drawn & is_child) == 1)
    passing &= (profile.nodes["role"] == Role.WALLET.value).to_numpy()
    passing[chosen] &= (profile.nodes["balance"].gather(chosen) <= 0).to_numpy()
    head = nearest_marked(parent, ~passing | ~passing[parent])
    length = np.bincount(head[passing], minlength=size)
    return passing & (length[head] >= SHORTEST_CHAIN), head


def _children(parent: Counts, counted: Flags) -> Counts:
    return np.bincount(parent[counted], minlength=len(parent))
