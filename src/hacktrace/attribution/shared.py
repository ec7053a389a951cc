"""Addresses and clusters that turn up in more than one case."""

from collections.abc import Mapping

import polars as pl

from hacktrace.attribution.results import SharedEvidence
from hacktrace.profile.model import Profile
from hacktrace.subnetwork.model import Role

KINDS = pl.Enum(["deposit", "wallet", "source", "exit", "service"])
"""From the strongest evidence to the weakest."""


def touched_nodes(profile: Profile, addresses: pl.DataFrame | None) -> pl.DataFrame:
    """Each `node` that the thief's coins reached, with its `kind`."""
    role = pl.col("role")
    kind = (
        pl.when(role == Role.SOURCE.value)
        .then(pl.lit("source", KINDS))
        .when(role.is_in([Role.SERVICE.value, Role.MIXED.value]))
        .then(pl.lit("service", KINDS))
        .when(pl.col("sent") > 0)
        .then(pl.lit("wallet", KINDS))
        .otherwise(pl.lit("exit", KINDS))
    )
    nodes = profile.nodes.filter(role != Role.SEIZED.value).select("node", "role", kind=kind)
    if addresses is None:
        return nodes.drop("role")
    members = addresses.join(nodes, on="node").select(
        node="address",
        kind=pl.when(role == Role.SERVICE.value).then(pl.lit("deposit", KINDS)).otherwise("kind"),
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
    everything = pl.concat(
        nodes[name].with_columns(case=pl.lit(number, pl.UInt32))
        for number, name in enumerate(names)
    )
    if only is not None:
        everything = everything.filter(pl.col("node").is_in(nodes[only]["node"].implode()))
    kind = pl.col("kind")
    found = (
        everything.filter(pl.col("node").hash().is_duplicated())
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
