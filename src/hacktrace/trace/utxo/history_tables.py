"""Reading a wallet's history from a table. A tool that we do not know is judged by its values."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import FIAT, unit_name
from hacktrace.tables.amounts import read_amounts, units_beside
from hacktrace.tables.columns import Column, squeeze
from hacktrace.tables.grid import Grid
from hacktrace.tables.options import Dialect
from hacktrace.tables.table import Table, pick_columns, tidy
from hacktrace.tables.times import read_times
from hacktrace.tables.units import units_named
from hacktrace.trace.utxo.history import History, HistoryRow
from hacktrace.trace.utxo.history_layouts import (
    DIRECTIONS,
    NEVER_HAPPENED,
    UNKNOWN,
    HistoryLayout,
    columns_of,
    recognise,
)
from hacktrace.trace.utxo.targets import bare

_TXID = r"(?i)(^|/)[0-9a-f]{64}$"
_NUMBER = r"^[-+−(]?\s*\p{Sc}?\s*-?[\d.,][\d.,' \xa0\u202f]*([eE][-+]?\d+)?\)?\s*(\p{Sc}|\w{3,8})?$"
_NEGATIVE = r"^(\p{Sc}\s*)?[-−(].*[1-9]"
_NO_AMOUNT = re.compile("fee|conf|height|block|pos|index|time|zone|offset|balance$")
_DECIMALS = {"btc": 8, "mbtc": 5, "bits": 2, "sat": 0, "tbtc": 8, "test": 8, "regtest": 8}
"""How many places of each unit are satoshis."""
_DUST = 546


def read_history_table(path: Path, grid: Grid, dialect: Dialect, *, timed: bool) -> History | None:
    """None unless it says which transactions left a wallet. `timed` requires readable times."""
    layout = recognise(grid.header)
    if (table := _pick(path, grid, layout, dialect)) is None:
        return None
    table = _in_bitcoin(_that_happened(table, grid))
    outgoing = _outgoing(table)
    if layout is UNKNOWN and not _is_history(table, outgoing):
        return None
    has_txid = table.text("txid").is_not_null()
    off_chain = int((outgoing & ~has_txid).sum())
    listed = has_txid & outgoing.is_not_null()
    table, outgoing = table.filter(listed), outgoing.filter(listed)
    amounts, fees = _amounts(table, layout, outgoing)
    vouts = table.text("vout").cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)
    txids, addresses, times = (
        table.text("txid"),
        table.text("address"),
        _times(table, required=timed),
    )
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


def _pick(path: Path, grid: Grid, layout: HistoryLayout, dialect: Dialect) -> Table | None:
    """Columns by the user's choice, then by their headers, then by their values."""
    columns = columns_of(layout)
    cells = {
        at: tidy(column).drop_nulls()
        for at, column in enumerate(grid.cells)
        if not column.dtype.is_nested() and column.dtype not in (pl.Binary, pl.Duration)
    }
    chosen = {("txid" if key == "seed" else key): name for key, name in dialect.columns.items()}
    found = {
        key: at
        for key, name in chosen.items()
        for at in cells
        if squeeze(grid.header[at]) == squeeze(name) and key in {c.key for c in columns}
    }
    fiat = {at for at in cells if _is_fiat(grid.header[at])}

    def free(test: Callable[[pl.Series], bool]) -> list[int]:
        taken = set(found.values())
        return [at for at, text in cells.items() if at not in taken and len(text) and test(text)]

    for column in columns:
        header = [
            "" if at in fiat or at in found.values() else n for at, n in enumerate(grid.header)
        ]
        test = _TESTS.get(column.key, _any)
        for name in column.names if column.key not in found else ():
            fitting = [at for at in Column("", (name,)).fits(header) if at in cells]
            if fitting := [at for at in fitting if cells[at].is_empty() or test(cells[at])]:
                found[column.key] = fitting[0]
                break
    for key in ("txid", "direction", "asset"):
        fitting = [at for at in free(_BY_VALUE[key]) if "fee" not in squeeze(grid.header[at])]
        if key not in found and fitting:
            found[key] = fitting[0]
    if "txid" not in found or not (layout.signs or _has_txids(cells[found["txid"]])):
        return None
    if "seed" in dialect.columns and not _has_txids(cells[found["txid"]]):
        return None
    if not {"sent", "received"} <= found.keys():
        found = {key: at for key, at in found.items() if key not in ("sent", "received")}
        signed = [at for at in free(_is_signed) if not _NO_AMOUNT.search(squeeze(grid.header[at]))]
        signed.sort(key=fiat.__contains__)
        if signed and "amount" not in found:
            found["amount"] = signed[0]
        elif signed and not _is_signed(cells[found["amount"]]) and "direction" not in found:
            found["sign"] = signed[0]
    # Each column is picked by its place, since a header may be repeated or blank.
    keys = {at: key for key, at in found.items()}
    renamed = replace(grid, header=[keys.get(at, "") for at in range(len(grid.header))])
    wanted = [Column(key, (key,), required=key == "txid") for key in found]
    table = pick_columns(
        path, renamed, [replace(c, required=False) for c in wanted], _plain(dialect)
    )
    table = replace(table, headers={key: grid.header[at] for key, at in found.items()})
    return table.filter(table.text("txid").ne_missing(table.headers["txid"]))


def _plain(dialect: Dialect) -> Dialect:
    return replace(dialect, columns={})


def _is_fiat(header: str) -> bool:
    return bool(units_named(header) & FIAT or re.search("fiat|countervalue", squeeze(header)))


def _any(_: pl.Series) -> bool:
    return True


def _mostly(found: pl.Series) -> bool:
    return found.sum() * 2 >= len(found)


def _has_txids(text: pl.Series) -> bool:
    return text.str.contains(_TXID).any()


def _is_numbers(text: pl.Series) -> bool:
    return _mostly(text.str.contains(_NUMBER))


def _is_signed(text: pl.Series) -> bool:
    return _is_numbers(text) and (text.str.contains(_NEGATIVE) & text.str.contains(_NUMBER)).any()


def _words(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().str.replace_all(r"\W|_", "")


def _is_directions(text: pl.Series) -> bool:
    ways = _words(text).replace_strict(DIRECTIONS, default=None, return_dtype=pl.String)
    both = {"in", "out"} <= {*ways}
    return both or (ways.is_in(["in", "out"]).any() and _mostly(ways.is_not_null()))


def _is_assets(text: pl.Series) -> bool:
    return any(unit_name(name) in ("BTC", "sat") for name in text.unique())


def _is_coins(text: pl.Series) -> bool:
    return any(unit_name(name) not in FIAT for name in text.unique())


_TESTS: dict[str, Callable[[pl.Series], bool]] = {
    **dict.fromkeys(("amount", "sent", "received", "fee", "vout"), _is_numbers),
    "txid": _has_txids,
    "asset": _is_coins,
}
"""What a column must hold to be what its header says."""
_BY_VALUE: dict[str, Callable[[pl.Series], bool]] = {
    "txid": _has_txids,
    "direction": _is_directions,
    "asset": lambda text: _is_assets(text) and _mostly(text.str.contains(r"^\w{2,10}$")),
}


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
    negative = sign.str.contains(_NEGATIVE).fill_null(False)
    if "direction" not in table:
        return negative
    words = _words(table.text("direction"))
    ways = words.replace_strict(DIRECTIONS, default=None, return_dtype=pl.String)
    if negative.any():
        ways = ways.fill_null("signed")
    table.refuse(
        "direction",
        ways.is_null() & table.text("txid").is_not_null(),
        "does not say whether the wallet paid or was paid. Write in or out there",
    )
    way = pl.col("way")
    found = pl.when(way == "signed").then(negative).when(way != "neither").then(way == "out")
    return ways.to_frame("way").select(found).to_series()


def _is_history(table: Table, outgoing: pl.Series) -> bool:
    """A list of outputs that all go one way names its seeds exactly, and so is no history."""
    if "vout" in table:
        return outgoing.n_unique() > 1
    return outgoing.any() or any(key in table for key in ("direction", "sent", "balance"))


def _amounts(
    table: Table, layout: HistoryLayout, outgoing: pl.Series
) -> tuple[list[int | None], list[int | None]]:
    key = "sent" if "sent" in table else "amount"
    unknown: list[int | None] = [None] * len(outgoing)
    if key not in table or _is_fiat(table.headers[key]) or table.frame.is_empty():
        return unknown, unknown
    if "sent" in table:
        table = table.with_cells(sent=table.text("sent").zip_with(outgoing, table.text("received")))
    if table.frame[key].dtype == pl.String:  # accountants put a negative number in brackets
        table = table.with_cells(**{key: table.text(key).str.strip_chars("()")})
    if layout.signs and not table.dialect.decimal_mark and _has_no_comma(table, key):
        table = replace(table, dialect=replace(table.dialect, decimal_mark="."))
    units = [*_units(table, key, layout)]
    amounts = _satoshis(table, key, units)
    if "fee" not in table:
        return amounts, unknown
    own = _unit_in(table.headers["fee"])
    try:
        return amounts, _satoshis(table, "fee", units if own is None else [own] * len(units))
    except InputError:  # the chain knows the fee too, and no output is taken unless it fits
        return amounts, unknown


def _has_no_comma(table: Table, key: str) -> bool:
    return not table.text(key).str.contains(",").any()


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
    usual = _unit_in(table.headers[key])
    if usual is None:
        read = read_amounts(table, key, blank=True, signed=True)
        is_whole = not read.decimals and (read.values.abs() >= _DUST).any()
        usual = _places(layout.unit or ("sat" if is_whole else "BTC"))
        stated = table.text("asset")
    else:
        stated = table.text("no column")
    beside = units_beside(table, key)
    for name in stated if beside is None else beside.fill_null(stated):
        # A column of assets may say BTC of amounts that are in satoshis.
        yield usual if name is None or (beside is None and name == "BTC") else _places(name)


def _satoshis(table: Table, key: str, units: list[int | None]) -> list[int | None]:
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
