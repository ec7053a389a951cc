"""One file of transfers as a table of times, nodes and exact amounts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import COIN_FACTS, FIAT, coin_of, fewest_decimals
from hacktrace.money.columns import TIME
from hacktrace.money.unit import Unit
from hacktrace.notices import Notice
from hacktrace.subnetwork.description import Description
from hacktrace.subnetwork.flat_table import as_written, read_description, read_details
from hacktrace.subnetwork.importers.assets import keep_chosen_asset, lacks_asset, one_unit
from hacktrace.subnetwork.importers.describing import describe
from hacktrace.subnetwork.importers.file_reading import FileReading
from hacktrace.subnetwork.importers.judging import UNUSED, heeded, judge_columns
from hacktrace.subnetwork.importers.layouts import OWN, USUAL, FileLayout, recognise
from hacktrace.subnetwork.importers.repeats import without_relistings
from hacktrace.subnetwork.importers.scale import read_whole_units
from hacktrace.subnetwork.importers.statements import reading as statements
from hacktrace.subnetwork.importers.states import keep_completed
from hacktrace.subnetwork.model import TRANSFER_SCHEMA, Subnetwork
from hacktrace.tables.amounts import Amounts, read_amounts
from hacktrace.tables.columns import choices_met, missing_column, require_choices
from hacktrace.tables.grid import EmptyFile, Grid, repeated
from hacktrace.tables.names import read_nodes
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.tables.table import Table, pick_columns, read_grid, tidy
from hacktrace.tables.text import read_bytes
from hacktrace.tables.times import EPOCH, lone_time, read_times

_BALANCE_KEYS = ("account", "balance")  # `columns` serves a ledger's opening balances too
_CLOCK_ONLY = r"(?:1899-12-3[01] )?\d\d?:\d\d"


@dataclass(frozen=True, eq=False)
class Transfers:
    unit: Unit
    rows: pl.DataFrame
    """`time`, `sender`, `receiver` (null for a fee), `amount` (Int128), `txid`; in file order."""
    details: pl.DataFrame | None = None
    """`node` and `label`, and in hacktrace's own tables also `role` and `reason`."""
    notices: tuple[str, ...] = ()
    description: Description | None = None
    """What one of hacktrace's own tables says about its case."""
    contract: str = ""
    """Of the token that the amounts count, since anybody can copy a symbol."""
    readings: tuple[FileReading, ...] = ()
    statement: statements.Statement | None = None


class NoTransfers(InputError):
    """A sound file with nothing to count, which is no fault among other files."""

    def __init__(self, message: str, reading: FileReading, notices: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.reading = reading
        self.notices = (*notices, Notice("file_adds_nothing", file=reading.file))


def read_transfers(
    path: Path, dialect: Dialect = PLAIN, *, date: datetime | None = None, alone: bool = True
) -> Transfers:
    """`date` is the time of every transfer in a file with no times, and day 0 of day numbers."""
    table, layout, grid = _read_columns(path, dialect, dated=date is not None, alone=alone)
    if layout is OWN:
        return _read_own(table, grid)
    table, rivals = judge_columns(table, grid, layout)
    table = keep_completed(layout.adapt(table), layout)
    nothing = " ".join([f"{path} has no transfers under its header.", *table.notices])
    if not table.frame.is_empty():
        held, table = table, keep_chosen_asset(table, layout)
        nothing = lacks_asset(held, layout) if table.frame.is_empty() else nothing
    if table.frame.is_empty():
        raise NoTransfers(nothing, describe(table, grid.header, layout), table.notices)
    table, unit_name = one_unit(table, layout, rivals)
    table, unit_name, amounts = read_whole_units(table, layout, unit_name, alone=alone)
    table, unit, values = _in_unit(table, amounts, Unit(unit_name, fewest_decimals(unit_name)))
    table, times = _read_times(table, date)
    rows = _rows(times, *_read_parties(table), values, table.text("txid"))
    table, rows = without_relistings(table, rows, grid, layout)
    table = _noting_short_names(table, rows)
    contract = "" if unit.name in FIAT else str(table.text("contract").first() or "").lower()
    readings = (describe(table, grid.header, layout, unit, rows["amount"]),)
    read = Transfers(unit, rows, _read_labels(table, rows), table.notices, None, contract, readings)
    return statements.completed(read, grid, table.rows)


def file_choices(dialect: Dialect) -> dict[str, str]:
    """The choices of columns that are about files of transfers."""
    return {key: header for key, header in dialect.columns.items() if key not in _BALANCE_KEYS}


def refuse_namesakes(files: Mapping[Path, Transfers]) -> None:
    """Anybody can make a token called ETH, and it must not be added to the coin."""
    coins = {coin_of(part.unit.name).name for part in files.values() if not part.contract}
    for path, part in files.items():
        coin = COIN_FACTS.get(part.unit.name)
        is_token = part.contract.removeprefix("0x").strip("0e")  # 0x00… and 0xee… mean the coin
        if is_token and coin and not coin.contract and part.unit.name in coins:
            raise InputError(
                f"{path} holds a token ({part.contract}) that calls itself {part.unit.name}, which "
                "cannot be added to the coin in the other files. Leave this file out."
            )


def transfers_of(subnetwork: Subnetwork) -> Transfers:
    """A subnetwork as if it had just been read, to give its nodes other roles."""
    rows, description = subnetwork.named_transfers(), Description.of(subnetwork)
    return Transfers(subnetwork.unit, rows, subnetwork.nodes, description=description)


def _read_columns(
    path: Path, dialect: Dialect, *, dated: bool, alone: bool
) -> tuple[Table, FileLayout, Grid]:
    try:
        grid = read_grid(path, read_bytes(path), (*USUAL.columns, *statements.COLUMNS), dialect)
    except EmptyFile as error:
        reading = FileReading(path.name, None, (), 0, Decimal(0), "")
        raise NoTransfers(str(error), reading) from error
    layout, written = recognise(grid.header)
    keys = [column.key for column in layout.columns]
    if unknown := sorted(
        file_choices(dialect).keys() - {*keys, *(c.key for c in statements.COLUMNS)}
    ):
        raise InputError(f"`columns` cannot name {unknown[0]!r}, only {', '.join(keys)}.")
    if alone:
        require_choices(str(path), written, file_choices(dialect))
    # Among several files, a choice may be meant for another.
    dialect = replace(dialect, columns=choices_met(written, dialect.columns))
    grid = statements.as_transfers(path, grid, dialect) or grid
    layout, header = recognise(grid.header)
    for side in layout.columns:
        unnamed = side.key in ("sender", "receiver") and side.key not in dialect.columns
        if unnamed and not side.fits(header):
            advice = ", or in a statement the other party's with `columns=counterparty=HEADER`"
            raise missing_column(path, written, side.key, advice)
    table = pick_columns(
        path, replace(grid, header=heeded(header, dialect)), layout.columns, dialect
    )
    if "time" not in table and not dated:
        advice = ", or give all its transfers one time with `declared_date`"
        raise missing_column(path, written, "time", advice)
    return table, layout, replace(grid, header=header)


def _read_own(table: Table, grid: Grid) -> Transfers:
    """Our own tables spell each node one way already, and leave a fee's receiver empty."""
    described = read_description(table)
    if described is None or described.escaped:
        bare = table.frame.with_columns(pl.col(pl.String).str.strip_prefix("'"))
        table = replace(table, frame=bare)
    details = read_details(table)
    table = table.filter(table.text("time").is_not_null() | table.text("amount").is_not_null())
    held, table = table, keep_chosen_asset(table, OWN)
    if table.frame.is_empty() and not held.frame.is_empty():
        raise NoTransfers(lacks_asset(held, OWN), describe(table, grid.header, OWN), table.notices)
    table, name = one_unit(table, OWN)
    least = Unit(name, fewest_decimals(name))
    if described:
        least = Unit(described.unit or name, described.decimals)
    table, unit, amounts = _in_unit(table, read_amounts(table, "amount"), least)
    sender, receiver, txid = (as_written(table, key) for key in ("sender", "receiver", "txid"))
    table.require("sender", sender, "names no sender")
    rows = _rows(read_times(table, "time").values, sender, receiver, amounts, txid)
    readings = (describe(table, grid.header, OWN, unit, amounts),)
    return Transfers(unit, rows, details, table.notices, described, readings=readings)


def _rows(*columns: pl.Series) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(TRANSFER_SCHEMA, columns, strict=True)))


def _in_unit(table: Table, amounts: Amounts, least: Unit) -> tuple[Table, Unit, pl.Series]:
    """The unit gets more decimals if the amounts need them."""
    if amounts.rounded:
        table = table.noting("amounts_rounded", decimals=amounts.decimals)
    unit = replace(least, decimals=max(least.decimals, amounts.decimals))
    return table, unit, amounts.at(unit.decimals)


def _read_times(table: Table, date: datetime | None) -> tuple[Table, pl.Series]:
    if "time" not in table:
        return table.noting("times_declared"), repeated(date, table.frame.height, TIME)
    if "date" in table and re.match(_CLOCK_ONLY, tidy(table.frame["time"][:1])[0] or ""):
        day = table.text("date").str.strip_suffix(" 00:00:00")
        clock = table.text("time").str.replace("^1899-12-3[01] ", "")
        table = table.with_cells(time=day + " " + clock)
    elif "date" in table:
        table = table.renamed("date", f"{UNUSED}date")
    origin = date or EPOCH
    times = read_times(table, "time", origin=origin)
    if times.counted_in:
        table = table.noting("times_counted", unit=times.counted_in, origin=str(origin.date()))
    if (lone := lone_time(times.values)) is not None:
        table = table.noting("lone_date", row=table.rows[lone])
    return table, times.values


def _read_parties(table: Table) -> tuple[pl.Series, pl.Series]:
    sender, receiver = read_nodes(table, "sender"), read_nodes(table, "receiver")
    table.require("sender", sender, "names no sender")
    if "fee" not in table:
        table.require("receiver", receiver, "names no receiver")
        return sender, receiver
    table.refuse("receiver", receiver.is_null() & ~table.frame["fee"], "names no receiver")
    return sender, receiver.set(table.frame["fee"], None)


def _noting_short_names(table: Table, rows: pl.DataFrame) -> Table:
    if (short := rows["receiver"].head(10_000).str.contains(r"\w(\.\.\.|…)\w")).any():
        table = table.noting("shortened_names", row=table.rows[short.arg_true()[0]])
    return table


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
