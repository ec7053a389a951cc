"""One file of transfers as a table of times, nodes and exact amounts."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.formats import own_tables
from hacktrace.formats.amounts import MAX_DECIMALS, Amounts, read_amounts
from hacktrace.formats.assets import keep_one_asset
from hacktrace.formats.columns import missing_column
from hacktrace.formats.layouts import OWN, USUAL, recognise
from hacktrace.formats.nodes import read_nodes
from hacktrace.formats.options import PLAIN, Dialect
from hacktrace.formats.table import Table, pick_columns, read_grid
from hacktrace.formats.text import read_bytes
from hacktrace.formats.times import EPOCH, lone_time, read_times
from hacktrace.formats.units import FIAT, fewest_decimals
from hacktrace.subnetwork.model import TIME, Subnetwork
from hacktrace.subnetwork.unit import Unit

_CLOCK_ONLY = r"^\s*(?:1899-12-3[01] )?\d\d?:\d\d"


@dataclass(frozen=True, eq=False)
class Transfers:
    unit: Unit
    rows: pl.DataFrame
    """`time`, `sender`, `receiver` (null for a fee), `amount` (Int128), `txid`; in file order."""
    details: pl.DataFrame | None = None
    """`node` and `label`, and in hacktrace's own tables also `role` and `reason`."""
    notices: tuple[str, ...] = ()
    description: own_tables.Description | None = None
    """What one of hacktrace's own tables says about its case."""
    contract: str = ""
    """Of the token that the amounts count, since anybody can copy a symbol."""


def read_transfers(
    path: Path, dialect: Dialect = PLAIN, *, date: datetime | None = None
) -> Transfers:
    """`date` is the time of every transfer in a file with no times, and day 0 of day numbers."""
    grid = read_grid(path, read_bytes(path), USUAL.columns, dialect)
    layout, header = recognise(grid.header)
    keys = [column.key for column in layout.columns]
    if unknown := sorted(dialect.columns.keys() - {*keys, "account", "balance"}):
        raise InputError(f"--column cannot name {unknown[0]!r}, only {', '.join(keys)}.")
    table = pick_columns(path, replace(grid, header=header), layout.columns, dialect)
    del grid
    if "time" not in table and date is None:
        raise missing_column(
            path, header, "time", ", or give all its transfers one time with --date"
        )
    description = own_tables.read_description(table) if layout is OWN else None
    every_row = table = own_tables.unescaped(table) if layout is OWN else layout.adapt(table)
    if layout is OWN:
        table = table.filter(
            table.frame["time"].is_not_null() | table.frame["amount"].is_not_null()
        )
    if table.frame.is_empty() and description is None:
        raise InputError(" ".join([f"{path} has no transfers under its header.", *table.notices]))
    if "amount" in dialect.columns and "decimals" in table and not _is_raw(table):
        table = replace(table, headers={k: h for k, h in table.headers.items() if k != "decimals"})
    table, unit_name = keep_one_asset(table, layout.unit)
    amounts = _in_whole_units(table, read_amounts(table, "amount"))
    if amounts.rounded:
        table = table.noting(f"amounts were rounded to {amounts.decimals} decimals.")
    unit = Unit(unit_name, fewest_decimals(unit_name)) if description is None else description.unit
    unit = replace(unit, decimals=max(unit.decimals, amounts.decimals))
    table, times = _read_times(table, date)
    sender, receiver = _read_parties(table, own=layout is OWN)
    rows = pl.DataFrame(
        {
            "time": times,
            "sender": sender,
            "receiver": receiver,
            "amount": amounts.at(unit.decimals),
            "txid": table.text("txid"),
        }
    )
    if description is None and (repeats := _count_repeats(rows)):
        table = table.noting(
            f"{repeats:,} rows repeat an earlier row exactly. They were kept, since one "
            "transaction can hold equal transfers."
        )
    details = own_tables.read_details(every_row) if layout is OWN else _read_labels(table, rows)
    contract = "" if unit.name in FIAT else (table.text("contract").first() or "")
    return Transfers(unit, rows, details, table.notices, description, str(contract).lower())


def transfers_of(subnetwork: Subnetwork) -> Transfers:
    """A subnetwork as if it had just been read, to give its nodes other roles."""
    rows, description = subnetwork.named_transfers(), own_tables.Description.of(subnetwork)
    return Transfers(subnetwork.unit, rows, subnetwork.nodes, description=description)


def _is_raw(table: Table) -> bool:
    return table.headers["amount"].lower().replace(" ", "_") in ("value", "value_raw")


def _in_whole_units(table: Table, amounts: Amounts) -> Amounts:
    """Some exports count a coin's smallest unit, such as wei."""
    if "decimals" not in table:
        return amounts
    shift = table.text("decimals").cast(pl.UInt8, strict=False)
    table.refuse(
        "amount",
        (shift != shift[0]).fill_null(True) | (shift > MAX_DECIMALS),
        "is in the smallest unit of an asset whose decimals are not known. Choose a column of "
        'whole units with --column "amount=HEADER"',
    )
    return Amounts(amounts.values, amounts.decimals + shift[0]).trimmed()


def _read_times(table: Table, date: datetime | None) -> tuple[Table, pl.Series]:
    if "time" not in table:
        notice = "it has no times, so every transfer has the declared date."
        return table.noting(notice), pl.repeat(date, table.frame.height, dtype=TIME, eager=True)
    if (
        "date" in table
        and table.frame["time"].head(1).cast(pl.String).str.contains(_CLOCK_ONLY).all()
    ):
        day = table.text("date").str.strip_suffix(" 00:00:00")
        joined = day + " " + table.text("time").str.replace("^1899-12-3[01] ", "")
        table = replace(table, frame=table.frame.with_columns(time=joined))
    origin = date or EPOCH
    times = read_times(table, "time", origin=origin)
    if times.counted_in:
        table = table.noting(
            f"its times were read as {times.counted_in} since {origin.date()}. "
            "Set another unit with --time-unit, or another start with --date."
        )
    if (lone := lone_time(times.values)) is not None:
        table = table.noting(
            f"row {table.rows[lone]} is dated {times.values[lone].date()}, years away from all "
            "other rows. Is its year mistyped?"
        )
    return table, times.values


def _read_parties(table: Table, *, own: bool) -> tuple[pl.Series, pl.Series]:
    """Our own tables spell each node one way already, and leave a fee's receiver empty."""
    read = own_tables.as_written if own else read_nodes
    sender, receiver = read(table, "sender"), read(table, "receiver")
    table.refuse("sender", sender.is_null(), "names no sender")
    if "fee" in table:
        table.refuse("receiver", receiver.is_null() & ~table.frame["fee"], "names no receiver")
        return sender, receiver.set(table.frame["fee"], None)  # type: ignore[arg-type]
    if not own:
        table.refuse("receiver", receiver.is_null(), "names no receiver")
    return sender, receiver


def _count_repeats(rows: pl.DataFrame) -> int:
    # Hashes are much quicker to compare than rows, and rule out nearly all of them.
    sketch = rows["time"].to_physical().hash() ^ rows["receiver"].hash()
    ordered = sketch.sort()
    twice = ordered.filter(ordered == ordered.shift())
    alike = rows.filter(sketch.is_in(twice.implode()))
    return alike.height - alike.n_unique()


def _read_labels(table: Table, rows: pl.DataFrame) -> pl.DataFrame | None:
    sides = [
        pl.DataFrame({"node": rows[side], "label": table.text(f"{side}_label")}).drop_nulls()
        for side in ("sender", "receiver")
        if f"{side}_label" in table
    ]
    if not sides:
        return None
    labels = pl.concat(sides).unique().with_columns(pl.col("label").str.normalize("NFC"))
    return labels.group_by("node").agg(pl.col("label").unique().sort().str.join("; "))
