"""Which addresses are a service's or an authority's, by their labels or by how they behave."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from hacktrace.labels import Label, Labels, Verdict, judge

LARGE_CLUSTER = 100
BUSY_ADDRESS = 25
MANY_PAYEES = 10
FEWEST_SWEEPS = 3

_receipts, _sweeps, _payers = pl.col("receipts"), pl.col("sweeps"), pl.col("payers")
# A thief's wallet can be large too, but most of it then holds the loot.
_LARGE = (pl.col("strangers") >= LARGE_CLUSTER) & (
    5 * pl.col("strangers") >= 4 * pl.col("cluster_size")
)
# A thief's collecting address is paid by many, but a service also pays many.
_BUSY = (
    (pl.min_horizontal(_receipts, _payers) >= BUSY_ADDRESS)
    & (_receipts >= pl.col("stolen_receipts"))
    & (pl.col("payees") >= MANY_PAYEES)
)
_COLLECTS = (
    (_sweeps >= FEWEST_SWEEPS)
    & (5 * _sweeps >= 4 * _receipts)
    & (_sweeps >= pl.col("stolen_receipts") // 2)
    & (_payers >= 20)
)
_GATHERS = _COLLECTS | _BUSY | ((_sweeps >= 2) & (_payers >= 3 * _sweeps))
_MAY_PASS_ON = (pl.col("gatherings") > 0) & ~_GATHERS
_GATHERED_ONCE = (pl.col("gatherings") == 1) & (pl.col("payees") < MANY_PAYEES)


class Finding(NamedTuple):
    """What is known about one address."""

    cluster: int
    verdict: Verdict | None
    """What its labels and its cluster's come to."""
    behaviour: str | None
    """How it is like a service."""
    collects: bool
    """Sweeps are nearly all that it receives, so what is swept into it was a deposit."""
    passes_on: bool
    """It is no place to sweep into: the thief's own, a customer's, or gathered into just once."""


def find_services(
    wallets: pl.DataFrame, labels: Labels, seed_addresses: Collection[str]
) -> dict[str, Finding]:
    """The addresses about which there is anything to say.

    A label on a seed does not spread, and the size of a seed's cluster says nothing: the rest of
    it may be loot that the seeds missed.
    """
    direct = labels.on(wallets["address"])
    labelled = wallets.filter(pl.col("address").is_in(_series(direct)))
    is_seed = pl.col("address").is_in(_series(seed_addresses))
    spreading = _spreading(labelled.filter(~is_seed), direct)
    inherited = {cluster: judge((), found) for cluster, found in spreading.items()}
    in_seed_cluster = pl.col("cluster").is_in(wallets.filter(is_seed)["cluster"].implode())
    is_labelled = pl.col("address").is_in(_series(direct))
    inherits = pl.col("cluster").is_in(pl.Series(list(inherited), dtype=pl.Int64).implode())
    large = _LARGE & ~in_seed_cluster
    in_transit = (pl.col("payees") > 0) & (_GATHERED_ONCE | large | inherits)
    passes_on = _MAY_PASS_ON & ~is_labelled & (in_transit | pl.col("opened_by_loot"))
    noted = wallets.select(
        "address",
        "cluster",
        behaviour=_behaviour(large),
        collects=_COLLECTS.fill_null(False),
        passes_on=passes_on.fill_null(False),
    ).filter(pl.col("behaviour").is_not_null() | pl.col("passes_on") | is_labelled | inherits)

    def verdict(address: str, cluster: int) -> Verdict | None:
        if address in direct:
            return judge(direct[address], spreading.get(cluster, ()))
        return inherited.get(cluster)

    return {
        address: Finding(cluster, verdict(address, cluster), *traits)
        for address, cluster, *traits in noted.iter_rows()
    }


def _behaviour(large: pl.Expr) -> pl.Expr:
    reasons = {
        "is spent together with {} addresses that hold none of the theft": (large, "strangers"),
        "takes in {} sweeps of the coins of {} other addresses": (_COLLECTS, "sweeps", "payers"),
        "is paid by {} other addresses and pays {}": (_BUSY, "payers", "payees"),
    }
    told = [pl.when(met).then(pl.format(text, *facts)) for text, (met, *facts) in reasons.items()]
    return pl.concat_str(told, separator="; it ", ignore_nulls=True).replace("", None)


def _spreading(labelled: pl.DataFrame, direct: dict[str, list[Label]]) -> dict[int, list[Label]]:
    """By cluster, with one label for all those that make the same claim about other addresses."""
    claims: defaultdict[int, dict[Label, Label]] = defaultdict(dict)
    for address, cluster in labelled.sort("address").select("address", "cluster").iter_rows():
        for label in direct[address]:
            if label.defines_cluster:
                claims[cluster].setdefault(replace(label, subject=""), label)
    return {cluster: list(found.values()) for cluster, found in claims.items()}


def _series(names: Collection[str]) -> pl.Series:
    return pl.Series(list(names), dtype=pl.String).implode()
