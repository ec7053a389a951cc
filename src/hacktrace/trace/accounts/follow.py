"""From a ledger and the analyst's seeds to the result of a trace."""

from dataclasses import replace

import polars as pl

from hacktrace.subnetwork.build import build_subnetwork
from hacktrace.subnetwork.model import NODE_SCHEMA, ROLE, Role
from hacktrace.trace.accounts.account_rules import PARTS
from hacktrace.trace.accounts.model import AccountSettings, AccountTrace, Books
from hacktrace.trace.accounts.replay import book
from hacktrace.trace.accounts.seeds import find_theft

_OVERDRAFT = "overdraft of "
_EXITS = [Role.SERVICE.value, Role.MIXED.value, Role.SEIZED.value]


def in_booking_order(transfers: pl.DataFrame) -> pl.DataFrame:
    """Oldest first. Transfers of one time keep the ledger's order, which the rules depend on."""
    times = transfers["time"]
    newest_first = times.is_sorted(descending=True) and not times.is_sorted()
    return transfers.reverse() if newest_first else transfers.sort("time", maintain_order=True)


def follow_accounts(books: Books, settings: AccountSettings) -> AccountTrace:
    ledger, named = books.ledger, books.ledger.named_transfers()
    theft = find_theft(named, settings)
    rows = ledger.nodes.with_row_index("row")
    booked = book(
        ledger.transfers.with_columns(seed=theft.rows),
        books.opening.fill_null(_least_opening(books)).to_list(),
        flagged=rows.filter(pl.col("node").is_in(theft.flagged))["row"].to_list(),
        exits=set(rows.filter(pl.col("role").is_in(_EXITS))["row"]),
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
        notices=ledger.notices + _caveats(books, carried, theft.flagged),
    )
    return AccountTrace(settings, subnetwork, transfers, holdings)


def _least_opening(books: Books) -> pl.Series:
    """For each node, the smallest opening balance that never overdraws it."""
    real = books.ledger.transfers.filter(pl.col("sender").ne_missing(pl.col("receiver")))
    real = real.with_row_index("row")
    entries = pl.concat(
        [
            real.select("row", node="sender", owed="amount"),
            real.select("row", node="receiver", owed=0 - pl.col("amount")).drop_nulls(),
        ]
    ).sort("row")
    deepest = entries.group_by("node").agg(pl.col("owed").cum_sum().max())
    nodes = pl.int_range(len(books.opening), dtype=pl.UInt32, eager=True).to_frame("node")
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
            pl.lit("repaid an overdraft, so it cannot be followed further").alias("reason"),
            *PARTS,
        )
    )


def _caveats(books: Books, carried: pl.DataFrame, flagged: list[str]) -> tuple[str, ...]:
    reached = books.ledger.nodes.with_columns(opening=books.opening).filter(
        pl.col("node").is_in(carried["receiver"].implode()), ~pl.col("role").is_in(_EXITS)
    )
    caveats = []
    if flagged:
        caveats.append(
            "All that a flagged account pays out or still holds counts as stolen. To call only "
            "some payments stolen, give their ids or SENDER:RECEIVER instead."
        )
    if unknown := reached["opening"].null_count():
        caveats.append(
            f"{unknown:,} of the {reached.height:,} accounts reached have no opening balance, so "
            "each was given the least that its payments need. The amounts and their bounds rest "
            "on that; give the real ones with --opening-balances."
        )
    return tuple(caveats)
