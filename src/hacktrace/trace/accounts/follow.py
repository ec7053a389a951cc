"""Following stolen money through the transfers of a ledger."""

from dataclasses import replace
from typing import NamedTuple

import polars as pl

from hacktrace.notices import Notice
from hacktrace.subnetwork.build import build_subnetwork
from hacktrace.subnetwork.model import NODE_SCHEMA, ROLE, Role, Subnetwork
from hacktrace.trace.accounts.account_rules import PARTS
from hacktrace.trace.accounts.booking import book
from hacktrace.trace.accounts.roles import GOES_ON, as_booked
from hacktrace.trace.accounts.seeds import find_theft
from hacktrace.trace.settings import AccountSettings

_OVERDRAFT = "overdraft of "


class Books(NamedTuple):
    ledger: Subnetwork
    """Whole transfers, stolen or not, in the order in which they were booked."""
    opening: pl.DataFrame
    """Each `account` whose `balance` before the first transfer is known."""


class Followed(NamedTuple):
    """Each table has a column for each of `PARTS`, and the chosen one as `stolen`."""

    subnetwork: Subnetwork
    transfers: pl.DataFrame
    """Each transfer that could carry stolen money: `time`, `sender`, `receiver`, `amount`, `txid`.
    Money that repaid an overdraft goes on to a node of its own."""
    holdings: pl.DataFrame


def in_booking_order(transfers: pl.DataFrame) -> pl.DataFrame:
    """Oldest first. Transfers of one time keep the ledger's order, which the rules depend on."""
    times = transfers["time"]
    newest_first = times.is_sorted(descending=True) and not times.is_sorted()
    return transfers.reverse() if newest_first else transfers.sort("time", maintain_order=True)


def follow_accounts(books: Books, settings: AccountSettings) -> Followed:
    ledger, named = books.ledger, books.ledger.named_transfers()
    theft = find_theft(as_booked(named), settings)
    rows = ledger.nodes.with_row_index("row").join(
        books.opening, left_on="node", right_on="account", how="left", maintain_order="left"
    )
    booked = book(
        ledger.transfers.with_columns(seed=theft.rows),
        rows["balance"].fill_null(_least_opening(ledger)).to_list(),
        flagged=rows.filter(pl.col("node").is_in(theft.flagged))["row"].to_list(),
        exits=set(rows.filter(~GOES_ON)["row"]),
    )
    carried = named[booked.carried["row"]].hstack(booked.carried)
    repaid = (
        named[booked.repaid["row"]]
        .with_columns(*booked.repaid, sender="receiver", receiver=_OVERDRAFT + pl.col("receiver"))
        .select(carried.columns)
    )
    stolen = pl.col(settings.policy).alias("stolen")
    transfers = pl.concat([carried, repaid]).sort("row", maintain_order=True).drop("row")
    transfers = transfers.with_columns(stolen)
    overdrafts = _overdrafts(repaid)
    holdings = pl.concat([ledger.nodes[booked.held["row"]].hstack(booked.held[PARTS]), overdrafts])
    holdings = holdings.with_columns(stolen).sort(
        "stolen", "upper", "node", descending=[True, True, False]
    )
    fees = transfers.filter(pl.col("receiver").is_null())
    subnetwork = build_subnetwork(
        ledger.name,
        ledger.unit,
        transfers.filter(pl.col("stolen") > 0).with_columns(amount="stolen"),
        details=pl.concat([ledger.nodes, overdrafts[NODE_SCHEMA.names()]]),
    )
    subnetwork = replace(
        subnetwork,
        declared_amount=int(holdings["stolen"].sum()) + int(fees["stolen"].sum()),
        theft_time=settings.since,
        observed_until=ledger.observed_until,
        traced=True,
        notices=ledger.notices + _caveats(rows, carried, theft.flagged),
        by_label=ledger.by_label,
    )
    return Followed(subnetwork, transfers, holdings)


def _least_opening(ledger: Subnetwork) -> pl.Series:
    """For each node, the smallest opening balance that never overdraws it."""
    real = ledger.transfers.filter(pl.col("sender").ne_missing(pl.col("receiver")))
    real = real.with_row_index("row")
    entries = pl.concat(
        [
            real.select("row", node="sender", owed="amount"),
            real.select("row", node="receiver", owed=0 - pl.col("amount")).drop_nulls(),
        ]
    ).sort("row")
    deepest = entries.group_by("node").agg(pl.col("owed").cum_sum().max())
    nodes = pl.int_range(ledger.nodes.height, dtype=pl.UInt32, eager=True).to_frame("node")
    found = nodes.join(deepest, on="node", how="left", maintain_order="left")
    return found["owed"].fill_null(0).clip(lower_bound=0)


def _overdrafts(repaid: pl.DataFrame) -> pl.DataFrame:
    return (
        repaid.group_by(node="receiver")
        .agg(pl.sum(*PARTS))
        .select(
            "node",
            pl.lit(Role.ABANDONED.value, ROLE).alias("role"),
            pl.lit(None, pl.String).alias("label"),
            pl.lit(str(Notice("repaid_overdraft"))).alias("reason"),
            *PARTS,
        )
    )


def _caveats(nodes: pl.DataFrame, carried: pl.DataFrame, flagged: list[str]) -> tuple[str, ...]:
    reached = nodes.filter(pl.col("node").is_in(carried["receiver"].implode()), GOES_ON)
    caveats = [Notice("account_flagged")] if flagged else []
    if unknown := reached["balance"].null_count():
        caveats.append(Notice("no_opening_balances", unknown=unknown, reached=reached.height))
    return tuple(caveats)
