"""Reading a ledger of accounts, and keeping the part of it that a trace rests on."""

from dataclasses import replace

import polars as pl

from hacktrace.subnetwork.build import build_subnetwork
from hacktrace.subnetwork.importers.accounts import read_ledger
from hacktrace.subnetwork.importers.assemble import assemble, declared_date
from hacktrace.subnetwork.importers.transfers import Transfers
from hacktrace.subnetwork.model import Role
from hacktrace.trace.accounts.booking_order import in_booking_order
from hacktrace.trace.accounts.follow import Books, Certainty, Followed
from hacktrace.trace.accounts.roles import (
    GOES_ON,
)
from hacktrace.trace.accounts.seeds import find_theft, refuse_since_within_a_day
from hacktrace.trace.model import (
    LedgerFile,
)
from hacktrace.trace.settings import AccountSettings

OPENING = pl.Schema({"account": pl.String(), "balance": pl.Int128()})


def read_books(name: str, file: LedgerFile, settings: AccountSettings) -> Books:
    options = file.reading
    read = read_ledger(
        file.paths, file.opening_balances, options.dialect, date=declared_date(options)
    )
    rows = read.transfers
    refuse_since_within_a_day(rows, settings)
    theft = find_theft(rows, settings)
    sources = sorted({*theft.flagged, *rows.filter(theft.rows)["sender"]})
    transfers = Transfers(read.unit, rows, read.details, read.notices)
    ledger = assemble(name, transfers, replace(options, sources=sources, declared_date=None))
    opening = OPENING.to_frame() if read.opening_balances is None else read.opening_balances
    booked, ordered = in_booking_order(ledger, opening, read.places)
    return Books(
        replace(ledger, transfers=booked, observed_until=booked["time"][-1]),
        opening,
        Certainty("any_order", ordered, read.owners),
    )


def relevant_rows(books: Books, followed: Followed, through: tuple[str, ...]) -> Books:
    """Only the statements that the result rests on, since a case is handed to others."""
    ledger, seen, node = books.ledger, followed.transfers, pl.col("node")
    met = pl.concat([seen["sender"], seen["receiver"], followed.holdings["node"]]).implode()
    accounts = ledger.nodes.filter(
        GOES_ON | node.is_in(pl.Series(through, dtype=pl.String).implode()),
        node.is_in(met) | (pl.col("role") == Role.SOURCE.value),
    )["node"].implode()
    rows = ledger.named_transfers().filter(
        pl.col("sender").is_in(accounts) | pl.col("receiver").is_in(accounts)
    )
    kept = build_subnetwork(ledger.name, ledger.unit, rows, details=ledger.nodes)
    by_label = tuple(sorted({*ledger.by_label} & {*kept.nodes.filter(~GOES_ON)["node"]}))
    known, names = books.certainty, {*kept.nodes["node"]}
    owners = known.statements and tuple(sorted(names.intersection(known.statements)))
    ordered = tuple(sorted(names.intersection(known.ordered)))
    return Books(
        replace(ledger, nodes=kept.nodes, transfers=kept.transfers, by_label=by_label),
        books.opening.filter(pl.col("account").is_in(accounts)).sort("account"),
        replace(known, ordered=ordered, statements=owners),
    )
