"""Following stolen money through the transfers of a ledger."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import polars as pl

from hacktrace.notices import Notice
from hacktrace.subnetwork.build import build_subnetwork
from hacktrace.subnetwork.model import NODE_SCHEMA, ROLE, Role, Subnetwork
from hacktrace.trace.accounts.account_rules import PARTS
from hacktrace.trace.accounts.booking import Booked, book
from hacktrace.trace.accounts.bounds import Bounds
from hacktrace.trace.accounts.roles import GOES_ON, PASSED_ON, as_booked
from hacktrace.trace.accounts.seeds import StolenRows, find_theft
from hacktrace.trace.settings import AccountSettings

_OVERDRAFT = "overdraft of "


@dataclass(frozen=True)
class Certainty:
    """What a ledger leaves open. The defaults are those of a case that does not record it."""

    same_time: Literal["file_order", "any_order"] = "file_order"
    """Which orders of the transfers of one time the bounds allow for."""
    ordered: tuple[str, ...] = ()
    """The accounts whose running balance shows the order."""
    statements: tuple[str, ...] | None = None
    """If the ledger is only statements, their owners. Any other account may have paid more."""


class Books(NamedTuple):
    ledger: Subnetwork
    """Whole transfers, stolen or not, in the order in which they were booked."""
    opening: pl.DataFrame
    """Each `account` whose `balance` before the first transfer is known."""
    certainty: Certainty


class Followed(NamedTuple):
    """Each table has a column for each of `PARTS`, and the chosen one as `stolen`."""

    subnetwork: Subnetwork
    transfers: pl.DataFrame
    """Each transfer that could carry stolen money: `time`, `sender`, `receiver`, `amount`, `txid`.
    Money that repaid an overdraft goes on to a node of its own."""
    holdings: pl.DataFrame


def follow_accounts(books: Books, settings: AccountSettings) -> Followed:
    ledger, named = books.ledger, books.ledger.named_transfers()
    theft = find_theft(as_booked(named), settings)
    rows = ledger.nodes.with_row_index("row").join(
        books.opening, left_on="node", right_on="account", how="left", maintain_order="left"
    )
    booked = _book(books, rows, theft)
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
    unseen = pl.lit(False)
    if (owners := books.certainty.statements) is not None:
        unseen = GOES_ON & ~pl.col("node").is_in([*owners, *theft.flagged])
        holdings = holdings.with_columns(lower=pl.when(unseen).then(0).otherwise("lower"))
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
    caveats = _caveats(rows, carried, theft.flagged)
    if lacking := holdings.filter(unseen).height:
        caveats += (Notice("no_statement", count=lacking),)
    if books.certainty.same_time == "any_order" and (tied := _tied(books, named, carried)):
        caveats += (Notice("order_unknown", count=tied),)
    subnetwork = replace(
        subnetwork,
        declared_amount=int(holdings["stolen"].sum()) + int(fees["stolen"].sum()),
        theft_time=settings.since,
        observed_until=ledger.observed_until,
        traced=True,
        notices=ledger.notices + caveats,
        by_label=ledger.by_label,
    )
    return Followed(subnetwork, transfers, holdings)


def _book(books: Books, nodes: pl.DataFrame, theft: StolenRows) -> Booked:
    def numbers(names: Sequence[str]) -> list[int]:
        return nodes.filter(pl.col("node").is_in(list(names)))["row"].to_list()

    row, any_order = pl.int_range(pl.len()), books.certainty.same_time == "any_order"
    transfers = books.ledger.transfers.with_columns(
        seed=theft.rows, row=row, moment=pl.col("time").rle_id() if any_order else row
    )
    flagged, exits = numbers(theft.flagged), set(nodes.filter(~GOES_ON)["row"])
    stand_ins = books.ledger.named_transfers().filter(PASSED_ON)["sender"]
    ordered = numbers([*books.certainty.ordered, *stand_ins])
    opening = widest = nodes["balance"].fill_null(_least_opening(transfers, nodes.height))
    if transfers["moment"].n_unique() < transfers.height:
        # More clean money only widens the bounds, so they start from what any order could need.
        # A flagged account's balance is part of the theft, which stays as it is booked.
        needed = _least_opening(transfers, nodes.height, payments_first=True)
        is_fixed = nodes["row"].is_in([*ordered, *flagged])
        widest = opening.zip_with(is_fixed, nodes["balance"].fill_null(needed))
    bounds = Bounds(transfers, widest.to_list(), exits=exits, ordered=set(ordered))
    return book(transfers, opening.to_list(), bounds, flagged=flagged, exits=exits)


def _tied(books: Books, named: pl.DataFrame, carried: pl.DataFrame) -> int:
    """How many accounts pay at the very time when stolen money could reach them."""
    open_to_doubt = books.ledger.nodes.filter(
        GOES_ON, ~pl.col("node").is_in(list(books.certainty.ordered))
    )
    both = carried.select("time", node="receiver").join(
        named.filter(~PASSED_ON).select("time", node="sender"), ["time", "node"], "semi"
    )
    return open_to_doubt.join(both, "node", "semi").height


def _least_opening(
    transfers: pl.DataFrame, size: int, *, payments_first: bool = False
) -> pl.Series:
    """For each node, the smallest opening balance that never overdraws it."""
    real = transfers.filter(pl.col("sender").ne_missing(pl.col("receiver")))
    turn = pl.col("moment" if payments_first else "row").alias("turn")
    entries = pl.concat(
        [
            real.select(turn, node="sender", owed="amount"),
            real.select(turn, node="receiver", owed=0 - pl.col("amount")).drop_nulls(),
        ]
    ).sort("turn", maintain_order=True)
    deepest = entries.group_by("node").agg(pl.col("owed").cum_sum().max())
    nodes = pl.int_range(size, dtype=pl.UInt32, eager=True).to_frame("node")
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
