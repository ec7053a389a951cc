"""Finding a history's columns: by the user's choice, by their headers, then by their values."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import polars as pl

from hacktrace.money.assets import FIAT, unit_name
from hacktrace.tables.columns import Column, squeeze
from hacktrace.tables.grid import Grid
from hacktrace.tables.options import Dialect
from hacktrace.tables.table import Table, pick_columns, tidy
from hacktrace.tables.units import units_named
from hacktrace.trace.utxo.histories.layouts import DIRECTIONS, KIND_NAME, HistoryLayout, columns_of

_TXID = r"(?i)(^|/)[0-9a-f]{64}$"
_NUMBER = r"^[-+−(]?\s*\p{Sc}?\s*-?[\d.,][\d.,'’\s]*([eE][-+]?\d+)?[-)]?\s*(\p{Sc}|\pL{3,8})?$"
_NEGATIVE = r"^(\p{Sc}\s*)?[-−(].*[1-9]|[1-9].*-$"
_FREE_TEXT = re.compile("label|note|memo|comment|remark")
_NO_DIRECTION = re.compile("status|network|chain")
_NO_AMOUNT = re.compile("fee|conf|height|block|pos|index|time|zone|offset|balance$|put")


def pick_history_columns(
    path: Path, grid: Grid, layout: HistoryLayout, dialect: Dialect
) -> Table | None:
    """None unless a column holds txids."""
    cells = {
        at: tidy(column).drop_nulls()
        for at, column in enumerate(grid.cells)
        if not column.dtype.is_nested() and column.dtype not in (pl.Binary, pl.Duration)
    }
    headers = {at: grid.header[at] for at in cells}
    found = _by_header(headers, cells, layout, dialect)
    free = {at: text for at, text in cells.items() if at not in found.values() and len(text)}
    # An owner may well label a payment into the wallet "withdrawal".
    free = {
        at: text
        for at, text in free.items()
        if not _FREE_TEXT.search(squeeze(headers[at])) or _has_txids(text)
    }
    for key, test in _BY_VALUE.items() if not layout.signs else ():
        fitting = (at for at in free if "fee" not in squeeze(headers[at]) and test(free[at]))
        if key not in found and (at := next(fitting, None)) is not None:
            found[key] = at
            del free[at]
    if "txid" not in found:
        return None
    if not (_has_txids(cells[found["txid"]]) or (layout.signs and "seed" not in dialect.columns)):
        return None
    if not {"sent", "received"} <= found.keys():
        found = {key: at for key, at in found.items() if key not in ("sent", "received")}
        if not layout.signs and not ("amount" in found and _is_signed(cells[found["amount"]])):
            found = _other_signs(headers, free, found, dialect) | found
    # Each column is picked by its place, since a header may be repeated or blank.
    keys = {at: key for key, at in found.items()}
    renamed = replace(grid, header=[keys.get(at, "") for at in range(len(grid.header))])
    wanted = [Column(key, (key,), required=False) for key in found]
    table = pick_columns(path, renamed, wanted, replace(dialect, columns={}))
    table = replace(table, dialect=dialect, headers={key: headers[at] for key, at in found.items()})
    return table.filter(table.text("txid").ne_missing(table.headers["txid"]))


def _by_header(
    headers: dict[int, str], cells: dict[int, pl.Series], layout: HistoryLayout, dialect: Dialect
) -> dict[str, int]:
    columns = columns_of(layout)
    chosen = {("txid" if key == "seed" else key): name for key, name in dialect.columns.items()}
    found = {
        column.key: at
        for column in columns
        for at, header in headers.items()
        if column.key in chosen and squeeze(header) == squeeze(chosen[column.key])
    }
    for column in columns:
        test = _REQUIRED_VALUES.get(column.key)
        fitting = (
            at
            for name in column.names
            for at, header in headers.items()
            if Column("", (name,)).fits([header]) and not is_fiat(header)
            if at not in found.values() and (not test or cells[at].is_empty() or test(cells[at]))
        )
        if column.key not in found and (at := next(fitting, None)) is not None:
            found[column.key] = at
    return found


def _other_signs(
    headers: dict[int, str], free: dict[int, pl.Series], found: dict[str, int], dialect: Dialect
) -> dict[str, int]:
    """What else could tell which rows are outgoing, where no amount of that name is negative."""
    signed = [
        at for at in free if _is_signed(free[at]) and not _NO_AMOUNT.search(squeeze(headers[at]))
    ]
    signed.sort(key=lambda at: is_fiat(headers[at]))
    if signed and "amount" not in found:
        return {"amount": signed[0]}
    if signed and re.search("amount|value|change|delta|net", squeeze(headers[signed[0]])):
        return {"sign": signed[0]}
    kinds = [at for at in free if re.fullmatch(KIND_NAME, squeeze(headers[at]))]
    # Beside amounts, two words that we do not know may be "in" and "out" in another language.
    unknown = [at for at in free if not _NO_DIRECTION.search(squeeze(headers[at]))]
    kinds += [at for at in unknown if "amount" in found and _is_two_words(free[at])]
    if (
        kinds
        and free[kinds[0]].n_unique() > 1
        and not {"seed", "vout"} & {*dialect.columns, *found}
    ):
        return {"direction": kinds[0]}
    return {}


def is_fiat(header: str) -> bool:
    return bool(units_named(header) & FIAT or re.search("fiat|countervalue", squeeze(header)))


def is_negative(text: pl.Series) -> pl.Series:
    return (text.str.contains(_NEGATIVE) & text.str.contains(_NUMBER)).fill_null(False)


def directions_in(text: pl.Series) -> pl.Series:
    """Null for a word that we do not know."""
    words = text.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"\PL", "")
    return words.replace_strict(DIRECTIONS, default=None, return_dtype=pl.String)


def _mostly(found: pl.Series) -> bool:
    return found.sum() * 2 >= len(found)


def _has_txids(text: pl.Series) -> bool:
    return text.str.contains(_TXID).any()


def _is_numbers(text: pl.Series) -> bool:
    return _mostly(text.str.contains(_NUMBER))


def _is_signed(text: pl.Series) -> bool:
    return _is_numbers(text) and is_negative(text).any()


def _is_directions(text: pl.Series) -> bool:
    ways = directions_in(text)
    seen = {"in", "out"} & {*ways.unique()}
    return len(seen) == 2 or (bool(seen) and _mostly(ways.is_not_null()))


def _is_two_words(text: pl.Series) -> bool:
    return text.n_unique() == 2 and text.str.contains(r"^[\pL\pM]{1,16}$").all()


def _is_tickers(text: pl.Series) -> bool:
    if not _mostly(text.str.contains(r"^\w{2,10}$")):
        return False
    return any(unit_name(name) in ("BTC", "sat") for name in text.unique())


_Test = Callable[[pl.Series], bool]
_REQUIRED_VALUES: dict[str, _Test] = {
    **dict.fromkeys(("amount", "sent", "received", "fee", "vout"), _is_numbers),
    "txid": _has_txids,
    "asset": lambda text: any(unit_name(name) not in FIAT for name in text.unique()),
}
"""What a column must hold to be what its header says."""
_BY_VALUE: dict[str, _Test] = {
    "txid": _has_txids,
    "direction": _is_directions,
    "asset": _is_tickers,
}
