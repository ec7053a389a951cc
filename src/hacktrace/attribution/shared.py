"""Addresses and clusters that turn up in more than one case."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from hacktrace.attribution.results import SharedEvidence
from hacktrace.profile.columns import amounts_of
from hacktrace.profile.model import Profile
from hacktrace.subnetwork.model import EXITS, Role

_KINDS = ["deposit", "wallet", "source", "exit", "service"]  # the strongest evidence first
KINDS = pl.Enum(_KINDS)
_NAMED = pl.Series("kind", _KINDS, KINDS)


def touched_nodes(profile: Profile, addresses: pl.DataFrame | None) -> pl.DataFrame:
    """Each `node` that the thief's coins reached, with its `kind`."""
    table, has_role = profile.nodes, profile.has_role
    kind = np.where(amounts_of(table["sent"]) > 0, _KINDS.index("wallet"), _KINDS.index("exit"))
    kind[has_role(*EXITS)] = _KINDS.index("service")
    kind[has_role(Role.SOURCE)] = _KINDS.index("source")
    nodes = pl.DataFrame([table["node"], table["role"], _NAMED[kind]])
    if (seized := has_role(Role.SEIZED)).any():
        nodes = nodes.filter(~seized)
    if addresses is None:
        return pl.DataFrame([nodes["node"], nodes["kind"]])
    members = addresses.join(nodes, on="node").select(
        node="address",
        kind=pl.when(role=Role.SERVICE.value).then(pl.lit("deposit", KINDS)).otherwise("kind"),
    )
    # Two traces may enter one cluster by different addresses, but its anchor is the same.
    clusters = (
        addresses.drop_nulls("cluster").join(nodes, on="node").select(node="cluster", kind="kind")
    )
    both = pl.concat([nodes.drop("role"), members, clusters])
    return both.unique("node", keep="first", maintain_order=True)


def find_shared(
    nodes: Mapping[str, pl.DataFrame], only: str | None = None
) -> tuple[SharedEvidence, ...]:
    """What two or more cases have in common; with `only`, what that case has with the others."""
    names = sorted(nodes)
    numbers = np.repeat(np.arange(len(names), dtype=np.uint32), [len(nodes[n]) for n in names])
    everything = pl.concat([nodes[name] for name in names]).with_columns(case=numbers)
    if only is not None:
        everything = everything.filter(pl.col("node").is_in(nodes[only]["node"].implode()))
    kind = pl.col("kind")
    # Sorting the hashes is much faster than grouping millions of names, few of which repeat.
    hashes = everything["node"].hash()
    rising = np.sort(hashes.to_numpy())
    found = (
        everything.filter(hashes.is_in(pl.Series(rising[1:][rising[1:] == rising[:-1]]).implode()))
        .group_by("node")
        .agg(
            pl.col("case").sort(),
            # One case's unidentified wallet may be another's known exchange.
            pl.when((kind == "service").any()).then(kind.max()).otherwise(kind.min()),
        )
        .filter(pl.col("case").list.len() > 1)
        .group_by("kind", "case")
        .agg(pl.col("node").sort())
        .sort("kind", "case")
    )
    return tuple(
        SharedEvidence(tuple(names[number] for number in cases), kind, tuple(common))
        for kind, cases, common in found.iter_rows()
    )
