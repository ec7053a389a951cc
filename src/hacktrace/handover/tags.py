"""What a case says about addresses, for a TagPack.

Others act on tags. So each one states an event and never who owns the address, none spreads to a
cluster, and an address on the way is tagged only if stolen coins passed it under every policy.
"""

from typing import Any

import polars as pl

from hacktrace.bitcoin.addresses import NO_ADDRESS, is_address
from hacktrace.case.model import Case
from hacktrace.errors import InputError
from hacktrace.handover.leads import deposits_of, holdings_of
from hacktrace.money.assets import COINS, coin_of
from hacktrace.money.columns import as_decimal
from hacktrace.notices import Notice
from hacktrace.trace.model import Trace

_FINDINGS = {
    "source": "source of the stolen funds",
    "deposit": "stolen funds deposited at a service",
    "holding": "holds stolen funds",
    "passage": "stolen funds passed through",
}
_COLUMNS = ("address", "stolen", "lower", "service")


def tags_of(case: Case) -> pl.DataFrame:
    """One row for each address and finding: `address`, `label`, `confidence`, and the amounts."""
    profile, trace = case.profile, case.trace
    # Without bounds nothing is certain, not even what a source brought in.
    sources = trace.seed_outputs.filter(pl.col("stolen") > 0)
    found = {
        "source": sources.with_columns(lower="stolen") if trace.bounds else sources,
        "deposit": deposits_of(trace).with_columns(service="label"),
        "holding": holdings_of(trace),
        "passage": _passages(trace),
    }
    rows = pl.concat(
        [
            table.select(pl.selectors.by_name(_COLUMNS, require_all=False), finding=pl.lit(finding))
            for finding, table in found.items()
        ],
        how="diagonal_relaxed",
    ).filter(~pl.col("address").str.starts_with(NO_ADDRESS))
    unit, simulated = profile.subnetwork.unit, " (simulated)" * profile.subnetwork.simulated
    tags = (
        rows.group_by("finding", "address", maintain_order=True)
        .agg(pl.sum("stolen"), pl.first("service"), certain=(pl.col("lower") > 0).any())
        .select(
            "address",
            "service",
            label=f"{profile.name}{simulated}: " + pl.col("finding").replace(_FINDINGS),
            confidence=pl.when("certain").then(pl.lit("forensic")).otherwise(pl.lit("heuristic")),
            stolen=as_decimal(pl.col("stolen"), unit).cast(pl.String),
            unit=pl.lit(unit.name or None, pl.String),
        )
    )
    if tags.is_empty():
        raise InputError(f"{profile.name} has no addresses to tag.")
    return tags


def pack_header(
    case: Case, addresses: pl.Series, creator: str, network: str | None
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The fields that all tags share, and a notice if their network had to be assumed."""
    subnetwork, trace = case.profile.subnetwork, case.trace
    tip = trace.origin.tip
    basis = (
        f"{trace.origin.network} to block {tip.height}, {trace.policy}"
        if tip
        else trace.origin.description
    )
    coin, notices = coin_of(subnetwork.unit.name).name, tuple[str, ...]()
    if network is None:
        network = "BTC" if tip else _network(addresses, coin)
        if network != coin:
            notices = (Notice("network_assumed", network=network),)
    last = subnetwork.observed_until or subnetwork.transfers["time"].max() or subnetwork.theft_time
    header = {
        "title": subnetwork.name + " (simulated)" * subnetwork.simulated,
        "creator": creator,
        "description": "Where stolen funds went. An address that received them may be innocent.",
        "source": f"hacktrace case {subnetwork.name} ({basis})",
        "currency": coin if coin in COINS else network.upper(),
        "network": network.upper(),
        "lastmod": pl.Series([last]).dt.date().item(),
        "tag_type": "event",
        "is_cluster_definer": False,
        "is_public": False,
    }
    return header, notices


def _passages(trace: Trace) -> pl.DataFrame:
    moved = trace.outputs.filter(pl.col("fate") == "moved", pl.col("lower") > 0)
    return moved.join(trace.seed_outputs, on="address", how="anti", maintain_order="left")


def _network(addresses: pl.Series, coin: str) -> str:
    if addresses.str.contains("^0x[0-9a-f]{40}$").all():
        return coin if coin in ("BNB", "POL", "MATIC", "AVAX") else "ETH"
    if coin in COINS:
        return coin
    return "BTC" if all(map(is_address, addresses.head(20))) else "UNKNOWN"
