"""Which addresses are a service's or an authority's, by their labels or by how they behave."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from hacktrace.labels import Kind, Label, Labels, Verdict, judge
from hacktrace.notices import Notice

LARGE_CLUSTER = 100
BUSY_ADDRESS = 25
MANY_PAYEES = 10
FEWEST_SWEEPS = 3
FEWEST_MEMOS = 3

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
_AGAIN = pl.col("gatherings") >= 2
_GATHERS = _COLLECTS | _BUSY | (_AGAIN & (_sweeps >= 2) & (_payers >= 3 * _sweeps))
# Its change comes back with the coins of many.
_HOT = _GATHERS | (_AGAIN & (_receipts >= FEWEST_SWEEPS) & (_payers >= 3 * _receipts))
# Where a label says whose it is, less shows that it is no customer's deposit address.
_GATHERED_TWICE = _AGAIN & (_payers >= 8)
_VAULT = (pl.col("memo_dealings") >= FEWEST_MEMOS) & (pl.col("plain_spends") == 0)
_MAY_PASS_ON = (pl.col("gatherings") > 0) & ~_GATHERS
_GATHERED_ONCE = (pl.col("gatherings") == 1) & (pl.col("payees") < MANY_PAYEES)


class Finding(NamedTuple):
    """What is known about one address."""

    address: str
    number: int
    cluster: int
    verdict: Verdict | None
    """What its labels and its cluster's come to."""
    strangers: int | None
    """How many its cluster has, if they make it large."""
    collects: bool
    """Sweeps are nearly all that it receives, so what is swept into it was a deposit."""
    busy: bool
    passes_on: bool
    """It is no place to sweep into: the thief's own, a customer's, or gathered into just once."""
    hot: bool
    """It takes in the coins of many strangers again and again."""
    vault: bool
    sweeps: int
    payers: int
    payees: int
    memo_dealings: int

    @property
    def acts_as_service(self) -> bool:
        return bool(self.strangers or self.collects or self.busy)

    @property
    def behaviour(self) -> tuple[Notice, ...]:
        """How it is like a service."""
        signs = {
            "large_cluster": self.strangers and {"strangers": self.strangers},
            "collects_sweeps": self.collects and {"sweeps": self.sweeps, "payers": self.payers},
            "busy_address": self.busy and {"payers": self.payers, "payees": self.payees},
        }
        if self.hot and not (self.collects or self.busy):
            signs["gathers_coins"] = {"payers": self.payers}
        return tuple(Notice(c, address=self.address, **met) for c, met in signs.items() if met)


def find_services(addresses: pl.DataFrame, labels: Labels) -> dict[str, Finding]:
    """Those about which there is anything to say. `addresses` also has each one's `number`."""
    direct = labels.on(addresses["address"]) if labels else {}
    wallets = addresses.with_columns(labelled=_among("address", direct))
    spreading = _spreading(wallets.filter("labelled"), direct)
    inherited = {cluster: judge((), found) for cluster, found in spreading.items()}
    inherits, is_labelled = _among("cluster", inherited), pl.col("labelled")
    in_transit = (pl.col("payees") > 0) & (_GATHERED_ONCE | _LARGE | inherits)
    services = [a for a, found in direct.items() if any(f.kind is Kind.SERVICE for f in found)]
    is_service = _among("address", services)
    passes_on = _MAY_PASS_ON & ~_HOT & ~is_service & (in_transit | pl.col("opened_by_loot"))
    hot = _HOT | (is_service & _GATHERED_TWICE)
    signs = _COLLECTS, _BUSY, passes_on, hot, _VAULT
    noted = wallets.filter(pl.any_horizontal(_LARGE, is_labelled, inherits, *signs)).select(
        *("address", "number", "cluster"),
        pl.when(_LARGE).then("strangers"),
        *(sign.fill_null(False).alias(str(at)) for at, sign in enumerate(signs)),
        *("sweeps", "payers", "payees", "memo_dealings"),
    )

    def verdict(address: str, cluster: int) -> Verdict | None:
        if address in direct:
            return judge(direct[address], spreading.get(cluster, ()))
        return inherited.get(cluster)

    return {
        address: Finding(address, number, cluster, verdict(address, cluster), *traits)
        for address, number, cluster, *traits in noted.iter_rows()
    }


def _spreading(labelled: pl.DataFrame, direct: dict[str, list[Label]]) -> dict[int, list[Label]]:
    """By cluster, with one label for all those that make the same claim about other addresses."""
    claims: defaultdict[int, dict[Label, Label]] = defaultdict(dict)
    for address, cluster in labelled.sort("address").select("address", "cluster").iter_rows():
        for label in direct[address]:
            if label.defines_cluster:
                claims[cluster].setdefault(replace(label, subject=""), label)
    return {cluster: list(found.values()) for cluster, found in claims.items()}


def _among(column: str, values: Collection[Any]) -> pl.Expr:
    return pl.col(column).is_in(list(values)) if values else pl.lit(False)
