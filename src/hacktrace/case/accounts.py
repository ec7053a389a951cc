"""Tracing through an account ledger into a case, and checking such a case."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path

import polars as pl

from hacktrace.case.importing import assemble, declared_date
from hacktrace.case.store import (
    CaseFiles,
    check_destination,
    create_case,
    json_bytes,
    read_case_files,
)
from hacktrace.errors import InputError, StoreError
from hacktrace.money.columns import as_decimal
from hacktrace.subnetwork.build import build_subnetwork
from hacktrace.subnetwork.files import from_files, to_files
from hacktrace.subnetwork.importers.accounts import read_ledger
from hacktrace.subnetwork.importers.transfers import Transfers
from hacktrace.tables.options import AS_WRITTEN, ReadingOptions
from hacktrace.tables.parquet import parquet_bytes
from hacktrace.trace.accounts.account_rules import PARTS
from hacktrace.trace.accounts.follow import follow_accounts, in_booking_order
from hacktrace.trace.accounts.model import AccountSettings, AccountTrace, Books
from hacktrace.trace.accounts.seeds import find_theft

SETTINGS = "accounts.json"
_EVIDENCE = "ledger/"
_OPENING = f"{_EVIDENCE}opening.parquet"


def trace_accounts(
    ledger: str | Path,
    settings: AccountSettings,
    out: str | Path,
    *,
    opening_balances: str | Path | None = None,
    reading: ReadingOptions = AS_WRITTEN,
    overwrite: bool = False,
) -> AccountTrace:
    """Follow stolen money through a file of transfers between accounts, and save the case.

    `reading` says how the files are written, and which accounts are services.
    """
    out, balances = Path(out), Path(opening_balances) if opening_balances else None
    check_destination(out, overwrite=overwrite)
    books = _read_books(out.resolve().name, Path(ledger), balances, settings, reading)
    trace = follow_accounts(books, settings)
    evidence = _relevant(books, trace)
    create_case(out, _results(trace) | _evidence_files(evidence, settings), overwrite=overwrite)
    return trace


def is_account_case(case: CaseFiles) -> bool:
    return SETTINGS in case.files or SETTINGS in case.altered


def read_account_trace(folder: str | Path) -> AccountTrace:
    case = read_case_files(Path(folder))
    if not is_account_case(case):
        raise InputError(f"{folder} was not made by `hacktrace trace --ledger`.")
    return _replay(case)


def account_differences(case: CaseFiles) -> list[str]:
    """Trace again from the ledger rows in the case, and name each result that differs."""
    differences = []
    for name, redone in _results(_replay(case)).items():
        stored = case.files.get(name)
        if stored != redone and (difference := _difference(name, stored, redone)):
            differences.append(f"{name}: {difference}")
    return differences


def _difference(name: str, stored: bytes | None, redone: bytes) -> str | None:
    if stored is None:
        return "it is missing."
    if not name.endswith(".parquet"):
        return "it is not what the ledger gives."
    try:
        ours, theirs = pl.read_parquet(redone), pl.read_parquet(stored)
    except pl.exceptions.PolarsError:
        return "it is damaged."
    pairs = zip(theirs.iter_rows(named=True), ours.iter_rows(named=True), strict=False)
    for row, (found, expected) in enumerate(pairs, 1):
        for column, value in expected.items():
            if found.get(column) != value:
                return f"row {row} has {column} {found.get(column)}, but the ledger gives {value}."
    if theirs.height != ours.height:
        return f"it has {theirs.height:,} rows, but the ledger gives {ours.height:,}."
    return None


def _read_books(
    name: str,
    path: Path,
    opening_balances: Path | None,
    settings: AccountSettings,
    reading: ReadingOptions,
) -> Books:
    read = read_ledger(path, opening_balances, reading.dialect, date=declared_date(reading))
    rows = in_booking_order(read.transfers)
    theft = find_theft(rows, settings)
    sources = sorted({*theft.flagged, *rows.filter(theft.rows)["sender"]})
    transfers = Transfers(read.unit, rows, read.details, read.notices)
    ledger = assemble(name, transfers, replace(reading, sources=sources, declared_date=None))
    ledger = replace(ledger, observed_until=rows["time"][-1])
    given = read.opening_balances
    opening = _by_node(ledger.nodes, given)
    if given is not None and opening.is_null().all():
        raise InputError(f"None of the accounts in {opening_balances} is in {path}.")
    return Books(ledger, opening)


def _by_node(nodes: pl.DataFrame, balances: pl.DataFrame | None) -> pl.Series:
    if balances is None:
        return pl.repeat(None, nodes.height, dtype=pl.Int128, eager=True)
    joined = nodes.join(
        balances, left_on="node", right_on="account", how="left", maintain_order="left"
    )
    return joined["balance"]


def _relevant(books: Books, trace: AccountTrace) -> Books:
    """Only the statements that the result rests on, since a case is handed to others."""
    ledger, seen = books.ledger, trace.transfers
    exits = ledger.nodes.filter(~pl.col("role").is_in(["wallet", "source"]))["node"]
    reached = pl.concat([seen["sender"], seen["receiver"], trace.holdings["node"]]).drop_nulls()
    reached = pl.concat([reached, ledger.nodes.filter(role="source")["node"]]).unique()
    reached = reached.filter(~reached.is_in(exits.implode())).implode()
    rows = ledger.named_transfers().filter(
        pl.col("sender").is_in(reached) | pl.col("receiver").is_in(reached)
    )
    kept = build_subnetwork(ledger.name, ledger.unit, rows, details=ledger.nodes)
    balances = ledger.nodes.select(account="node", balance=books.opening)
    return Books(
        replace(kept, notices=ledger.notices, observed_until=ledger.observed_until),
        _by_node(kept.nodes, balances.filter(pl.col("account").is_in(reached))),
    )


def _results(trace: AccountTrace) -> dict[str, bytes]:
    unit = trace.subnetwork.unit
    parts = as_decimal(pl.col("stolen", *PARTS), unit)
    transfers = trace.transfers.with_columns(parts, as_decimal(pl.col("amount"), unit))
    return to_files(trace.subnetwork) | {
        "account-transfers.parquet": parquet_bytes(transfers),
        "account-holdings.parquet": parquet_bytes(
            trace.holdings.with_columns(parts, pl.col("role").cast(pl.String))
        ),
    }


def _evidence_files(books: Books, settings: AccountSettings) -> dict[str, bytes]:
    ledger = books.ledger
    balance = as_decimal(pl.lit(books.opening), ledger.unit)
    since = settings.since and settings.since.isoformat()
    return {_EVIDENCE + name: content for name, content in to_files(ledger).items()} | {
        _OPENING: parquet_bytes(ledger.nodes.select(account="node", balance=balance).drop_nulls()),
        SETTINGS: json_bytes(asdict(settings) | {"since": since}),
    }


def _replay(case: CaseFiles) -> AccountTrace:
    files: Mapping[str, bytes] = case.files
    evidence = {n.removeprefix(_EVIDENCE): c for n, c in files.items() if n.startswith(_EVIDENCE)}
    ledger = from_files(case.folder.resolve().name, evidence)
    try:
        stored = json.loads(files[SETTINGS])
        since = stored["since"] and datetime.fromisoformat(stored["since"])
        settings = AccountSettings(tuple(map(str, stored["seeds"])), since, stored["policy"])
        balance = pl.col("balance").cast(pl.Decimal(38, ledger.unit.decimals)).to_physical()
        opening = _by_node(ledger.nodes, pl.read_parquet(files[_OPENING]).with_columns(balance))
    except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise StoreError(f"The case {case.folder} is damaged. Restore it from a copy.") from error
    return follow_accounts(Books(ledger, opening), settings)
