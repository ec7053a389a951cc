"""Reading a wallet's history from a table. A tool that we do not know is judged by its values."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import unit_name
from hacktrace.tables.amounts import read_amounts, units_beside
from hacktrace.tables.columns import Column, squeeze
from hacktrace.tables.grid import Grid
from hacktrace.tables.options import Dialect
from hacktrace.tables.table import Table, tidy
from hacktrace.tables.times import read_times
from hacktrace.trace.utxo.histories.columns import (
    directions_in,
    is_fiat,
    is_negative,
    pick_history_columns,
)
from hacktrace.trace.utxo.histories.layouts import (
    NEVER_HAPPENED,
    UNKNOWN,
    HistoryLayout,
    recognise,
)
from hacktrace.trace.utxo.histories.model import History, HistoryRow
from hacktrace.trace.utxo.targets import bare

_DECIMALS = {"btc": 8, "mbtc": 5, "bits": 2, "sat": 0, "tbtc": 8, "test": 8, "regtest": 8}
"""How many places of each unit are satoshis."""
_DUST = 546


def read_history_table(path: Path, grid: Grid, dialect: Dialect, *, timed: bool) -> History | None:
    """None unless it says which transactions left a wallet. `timed` requires readable times."""
    layout = recognise(grid.header)
    if (table := pick_history_columns(path, grid, layout, dialect)) is None:
        return None
    table = _in_bitcoin(_that_happened(table, grid))
    outgoing = _outgoing(table)
    if layout is UNKNOWN and not _is_history(table, outgoing) and _lists_withdrawals(table):
        return _history(table, layout, table.rows.is_not_null(), timed=timed)
    if layout is UNKNOWN and not _is_history(table, outgoing):
        return None
    return _history(table, layout, outgoing, timed=timed)


def read_listed_amounts(path: Path, grid: Grid, dialect: Dialect) -> History | None:
    """The amounts beside a list of txids, if it has any that can be read."""
    table = pick_history_columns(path, grid, UNKNOWN, dialect)
    if table is None or "amount" not in table or "vout" in table:
        return None
    table = _in_bitcoin(table)
    try:
        found = _history(table, UNKNOWN, table.rows.is_not_null(), timed=False)
    except InputError:
        return None
    return replace(found, is_list=True)


def _history(table: Table, layout: HistoryLayout, outgoing: pl.Series, *, timed: bool) -> History:
    path = table.path
    has_txid = table.text("txid").is_not_null()
    off_chain = int((outgoing & ~has_txid).sum())
    listed = has_txid & outgoing.is_not_null()
    table, outgoing = table.filter(listed), outgoing.filter(listed)
    amounts, fees = _amounts(table, layout, outgoing)
    vouts = table.text("vout").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)
    txids, addresses = table.text("txid"), table.text("address")
    times = _times(table, required=timed)
    rows = (
        HistoryRow(
            f"{path}, row {number}",
            bare(txids[at]).lower(),
            outgoing[at],
            amounts[at],
            fees[at],
            times[at],
            layout.includes_fee,
            addresses[at],
            vouts[at],
        )
        for at, number in enumerate(table.rows)
    )
    return History(path, tuple(rows), off_chain=off_chain)


def _that_happened(table: Table, grid: Grid) -> Table:
    for at in Column("", ("(tx|transaction)?(status|state)",)).fits(grid.header):
        states = tidy(grid.cells.to_series(at)).gather(table.rows - grid.first_row)
        table = table.filter(~states.str.contains(f"(?i)^({NEVER_HAPPENED})$").fill_null(False))
    return table


def _in_bitcoin(table: Table) -> Table:
    """An export of all accounts lists other coins too, and some have txids of the same form."""
    names = table.text("asset")
    others = [name for name in names.drop_nulls().unique() if _places(name) is None]
    return table.filter(~names.is_in(others).fill_null(False)) if others else table


def _places(unit: str) -> int | None:
    return _DECIMALS.get(unit_name(unit).lower())


def _outgoing(table: Table) -> pl.Series:
    """Null for a row that neither pays nor receives."""
    if "sent" in table:
        return table.text("sent").str.contains("[1-9]").fill_null(False)
    sign = table.text("sign" if "sign" in table else "amount")
    negative = is_negative(sign)
    if "direction" not in table:
        return negative
    ways = directions_in(table.text("direction"))
    if negative.any():
        ways = ways.fill_null("signed")
    table.refuse(
        "direction",
        ways.is_null() & table.text("txid").is_not_null(),
        "does not say whether the wallet paid or was paid. Write in or out there. If the "
        f"column holds no directions, say `columns=seed={table.headers['txid']}` to take every "
        "transaction whole",
    )
    way = pl.col("way")
    found = pl.when(way == "signed").then(negative).when(way != "neither").then(way == "out")
    return ways.to_frame("way").select(found).to_series()


def _is_history(table: Table, outgoing: pl.Series) -> bool:
    """A list of outputs that has no signs and goes one way names its seeds exactly."""
    if "vout" in table:
        return outgoing.n_unique() > 1 or is_negative(table.text("amount")).any()
    if "seed" in table.dialect.columns:
        return outgoing.any()
    return outgoing.any() or any(key in table for key in ("direction", "sent", "balance"))


def _lists_withdrawals(table: Table) -> bool:
    """An exchange pays many customers at once, and the address and amount tell which output."""
    if "amount" not in table or "vout" in table or "seed" in table.dialect.columns:
        return False
    return (table.text("txid").is_not_null() & table.text("address").is_not_null()).any()


def _amounts(
    table: Table, layout: HistoryLayout, outgoing: pl.Series
) -> tuple[list[int | None], list[int | None]]:
    key = "sent" if "sent" in table else "amount"
    unknown: list[int | None] = [None] * len(outgoing)
    if key not in table or is_fiat(table.headers[key]) or table.frame.is_empty():
        return unknown, unknown
    if "sent" in table:
        table = table.with_cells(sent=table.text("sent").zip_with(outgoing, table.text("received")))
    table = _unsigned(table, key)
    units = [*_units(table, key, layout)]
    amounts = _satoshis(table, key, units)
    if "fee" not in table:
        return amounts, unknown
    own = _unit_in(table.headers["fee"])
    try:
        return amounts, _satoshis(
            _unsigned(table, "fee"), "fee", units if own is None else [own] * len(units)
        )
    except InputError:  # the chain knows the fee too, and no output is taken unless it fits
        return amounts, unknown


def _unsigned(table: Table, key: str) -> Table:
    """The column without its signs, which accountants write in several ways."""
    if table.frame[key].dtype != pl.String:
        return table
    text = table.text(key).str.strip_chars("()-−").str.strip_suffix(".")
    if text.drop_nulls().str.contains(r"^\d{1,3}([.,]\d{3}){2,}$").any():
        text = text.str.replace_all("[.,]", "")  # only satoshis are grouped twice with no fraction
    return table.with_cells(**{key: text.replace("", None)})


def _unit_in(header: str) -> int | None:
    found = re.search("(m?btc|sat)(s|oshis?)?$", squeeze(header).removeprefix("btc") or "btc")
    return _places(found[1]) if found else None


def _units(table: Table, key: str, layout: HistoryLayout) -> Iterator[int | None]:
    """For each row, the places of its unit. A wrong guess fits no output, and is then refused."""
    given = table.dialect.unit
    if given and _places(given) is None:
        raise InputError(f"A wallet's history counts BTC, mBTC or sat, and not `unit={given}`.")
    if given or table.dialect.decimals is not None:
        places = (_places(given or "BTC") or 0) - (table.dialect.decimals or 0)
        yield from [places] * table.frame.height
        return
    usual, stated = _unit_in(table.headers[key]), table.text("asset")
    if usual is None:
        read = read_amounts(table, key, blank=True, signed=True)
        is_whole = not read.decimals and (read.values.abs() >= _DUST).any()
        usual = _places(layout.unit or ("sat" if is_whole else "BTC"))
    else:
        stated = stated.clear(len(stated))
    beside = units_beside(table, key)
    for name in stated if beside is None else beside.fill_null(stated):
        # A column of assets may say BTC of amounts that are in satoshis.
        yield usual if name is None or (beside is None and name == "BTC") else _places(name)


def _satoshis(table: Table, key: str, units: list[int | None]) -> list[int | None]:
    if {*units} == {0} and table.frame[key].dtype == pl.String:  # satoshis have no fractions
        table = table.with_cells(
            **{key: table.text(key).str.replace(r"^(\d{1,3})[.,](\d{3})$", "$1$2")}
        )
    read = read_amounts(table, key, blank=True, signed=True)
    return [
        None if value is None or places is None else _shifted(abs(value), places - read.decimals)
        for value, places in zip(read.values, units, strict=True)
    ]


def _shifted(value: int, places: int) -> int:
    """Rounded, since a spreadsheet leaves noise in the last digits."""
    step: int = 10 ** abs(places)
    return value * step if places >= 0 else (value + step // 2) // step


def _times(table: Table, *, required: bool) -> list[datetime | None]:
    """None for a row that is not confirmed yet. Unless `required`, times are only shown."""
    dated = table.text("time").str.contains("[1-9].*[0-9]").fill_null(False)
    found: dict[int, datetime] = {}
    try:
        if dated.any():
            times = read_times(table.filter(dated), "time").values
            found = dict(zip(dated.arg_true(), times, strict=True))
    except InputError:
        if required:
            raise
    return [found.get(at) for at in range(len(dated))]
