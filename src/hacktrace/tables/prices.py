"""Reading a table of prices."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import COINS, DOLLARS, FIAT, unit_name
from hacktrace.money.columns import as_decimal
from hacktrace.money.price_ranges import RANGED_ASSETS, plausible_range
from hacktrace.money.prices import Prices
from hacktrace.money.unit import Unit
from hacktrace.notices import Notice
from hacktrace.tables.amounts import Amounts, read_amounts, units_beside
from hacktrace.tables.candles import are_period_ends, header_for, period_of
from hacktrace.tables.columns import Column, count_known, squeeze
from hacktrace.tables.grid import HEAD_ROWS, Grid
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.tables.table import Table, is_text, pick_columns, read_grid
from hacktrace.tables.text import decode
from hacktrace.tables.times import TIME_NAMES, read_times
from hacktrace.tables.units import units_named

_MISSING = ["null", "nan", "n/a", "na", "#n/a", "none", "-", "."]
_OF_A_PERIOD = re.compile("clos(e|ing)|schluss|average|avg|mean|vwap|high|low")
_ANY_FIAT = "|".join(sorted(FIAT))
_PAIR_IN_NAME = re.compile(
    rf"(?<![A-Za-z])([A-Z]{{2,6}}?)[-_]?(?:{_ANY_FIAT})[TC]?(?![A-Za-z])|([a-z0-9]+)-(?i:{_ANY_FIAT})-max\b"
)
"""As exchanges and Yahoo name a download, and as CoinGecko does."""
_NO_TICKERS = ("PRICE", "PRICES", "DAILY", "CLOSE", "RATE", "RATES", "XXBTZ", "XETHZ")
_MOST_OUTLIERS = 0.1


def parse_prices(
    path: Path, content: bytes, asset: str, currency: str | None = None, dialect: Dialect = PLAIN
) -> Prices:
    """A table of times and prices, each dated when it was known. The currency is never assumed."""
    currency = currency and unit_name(currency).upper()
    columns = _columns(asset, currency)
    grid = _read_grid(path, content, columns, dialect)
    table = _of_asset(pick_columns(path, grid, columns, dialect), asset)
    amounts = _read_prices(table, "price")
    priced = (amounts.values > 0).fill_null(False)  # servers write 0 or -1 for "unknown"
    if not priced.any():
        raise InputError(f"{path} holds no prices. Give a file that has a price in its rows.")
    # A row without a price still shows how long a period is.
    dated = priced | table.text("time").str.contains("[0-9]{2}").fill_null(False)
    table, amounts = table.filter(dated), replace(amounts, values=amounts.values.filter(dated))
    rows = pl.DataFrame({"time": _read_times(table), "price": amounts.values})
    rows = rows.with_columns(pl.when(pl.col("price") > 0).then("price"))
    disputed = rows.select(pl.col("price") != pl.col("price").drop_nulls().first().over("time"))
    cause = "differs from the price in an earlier row with the same time. Keep one of the two"
    table.refuse("price", disputed.to_series(), cause)
    currency = _currency(table.filter(rows["price"].is_not_null()), currency)
    rows = rows.with_columns(as_decimal(pl.col("price"), Unit("", amounts.decimals)))
    rows, notices = _plausible(table, rows, asset, currency)
    if _is_of_a_period(table, grid, rows["time"]):
        rows, notice = _when_known(table, rows, asset, currency)
        notices.append(notice)
    rows = rows.drop_nulls().unique("time", keep="first").sort("time")
    if rows.is_empty():
        raise InputError(f"The one period in {path} has not ended yet. Give earlier prices too.")
    return Prices(asset, currency, path.name, rows, tuple(notices))


def _read_grid(path: Path, content: bytes, columns: list[Column], dialect: Dialect) -> Grid:
    if not is_text(content):
        return read_grid(path, content, columns, dialect)
    text = decode(path, content, dialect.encoding)
    if _has_header(text, columns, dialect) or not (found := header_for(path, text)):
        return read_grid(path, content, columns, dialect)
    start, header = found
    headed = (text[:start] + header + text[start:]).encode()
    grid = read_grid(path, headed, columns, replace(dialect, encoding=PLAIN.encoding))
    return replace(grid, first_row=grid.first_row - 1)


def _has_header(text: str, columns: list[Column], dialect: Dialect) -> bool:
    """One with a name that we know, or a line of words as wide as the row below it."""
    rows = [re.split(r"[,;\t|]", line) for line in text[: 2**14].splitlines()[:HEAD_ROWS]]
    return any(
        count_known(row, columns, dialect.columns) or (all(row) and len(row) == len(below))
        for row, below in zip(rows, [*rows[1:], []], strict=False)
        if len(row) > 1 and not re.match(r'\s*"?\d', row[0])
    )


def _read_prices(table: Table, key: str) -> Amounts:
    if table.frame[key].dtype == pl.String:
        text = table.text(key)
        missing = text.str.to_lowercase().is_in(_MISSING).fill_null(False)
        table = table.with_cells(**{key: text.set(missing, None)})
    return read_amounts(table, key, blank=True, signed=True)


def _is_of_a_period(table: Table, grid: Grid, times: pl.Series) -> bool:
    """A close, an average or an extreme. A `Price` beside a high or an open is a close too."""
    name = squeeze(table.headers["price"])
    if "open" in name:
        return False
    beside = "open" in table or Column("", (r"\w{0,5}(high|low)\w{0,5}",)).fits(grid.header)
    is_tick = times.dt.time().n_unique() > 2 and (times.dt.second() != 0).any()
    return bool(_OF_A_PERIOD.search(name) or ((beside or "last" in name) and not is_tick))


def _when_known(
    table: Table, rows: pl.DataFrame, asset: str, currency: str
) -> tuple[pl.DataFrame, Notice]:
    """Each close at the end of its period. An open stands in where no close comes before it."""
    times = rows["time"]
    ended = are_period_ends(times)
    if ended:
        times = times.dt.truncate("1s") + timedelta(seconds=1)
    period = period_of(times, table.path.name)
    if ended or re.search("close|end", squeeze(table.headers["time"])):
        starts, ends = period.after(times, -1), times
    else:
        starts, ends = times, period.after(times)
    parts = [rows.with_columns(time=ends).filter(pl.col("time") <= datetime.now(UTC))]
    if "open" in table and "price" not in table.dialect.columns:
        opens = _read_prices(table, "open")
        price = as_decimal(pl.col("price"), Unit("", opens.decimals))
        found = pl.DataFrame({"time": starts, "price": opens.values}).filter(pl.col("price") > 0)
        found = found.with_columns(price)
        parts.append(found.filter(~_is_implausible(found, asset, currency)))
    notice = Notice("prices_at_period_end", file=table.path.name, period=period.name)
    return pl.concat(parts, how="vertical_relaxed"), notice


def _is_implausible(rows: pl.DataFrame, asset: str, currency: str) -> pl.Series:
    year, price = pl.col("time").dt.year(), pl.col("price").cast(pl.Float64)
    ranges = {y: plausible_range(asset, currency, y) for y in rows["time"].dt.year().unique()}
    wrong = [(year == y) & ~price.is_between(*ends) for y, ends in ranges.items() if ends]
    return rows.with_columns(wrong=pl.any_horizontal(False, *wrong).fill_null(False))["wrong"]


def _plausible(
    table: Table, rows: pl.DataFrame, asset: str, currency: str
) -> tuple[pl.DataFrame, list[Notice]]:
    """A few odd prices are slips and are left out. Many mean that the series is another's."""
    wrong = _is_implausible(rows, asset, currency)
    if not wrong.any():
        return rows, []
    first = wrong.arg_true()[0]
    if wrong.sum() > _MOST_OUTLIERS * rows["price"].count():
        raise table.error(
            "price",
            first,
            f"cannot be the price of one {asset} in {currency} in {rows['time'][first].year}. "
            f"Give a file of {asset} prices. If this is one, correct the row, or check `currency` "
            "and `columns=price=HEADER`",
        )
    fields = {"count": int(wrong.sum()), "asset": asset, "row": table.rows[first]}
    notice = Notice("prices_implausible", file=table.path.name, **fields)
    return rows.with_columns(pl.when(~wrong).then("price")), [notice]


def _columns(asset: str, currency: str | None) -> list[Column]:
    wanted, any_fiat = (currency or "USD").lower(), "|".join(FIAT).lower()
    coin = f"({'|'.join(COINS).lower()}|bitcoin|xbt|ether)?"
    words = (
        "(close|closing|last|closelast)(price)?",
        "(market|average|avg)?price",
        "rate|value|(schluss)?kurs",
    )
    return [
        Column(
            "time",
            (
                *TIME_NAMES,
                "snappedat|(time|date)(open|utc)|opentime|observationdate",
                "start|(time|date)close|closetime|end",
            ),
        ),
        Column(
            "price",
            (
                *(f"{coin}({word})(in)?{wanted}|{coin}{wanted}({word})" for word in words),
                f"{coin}{wanted}",
                *(f"{coin}({word})" for word in words),
                f"{coin}({'|'.join(words)})?(in)?({any_fiat})",
            ),
        ),
        Column(
            "open",
            (f"{coin}open(ing)?(price)?(in)?{wanted}", f"{coin}open(ing)?(price)?"),
            required=False,
        ),
        Column("asset", ("asset|coin|symbol|ticker|pair",), required=False),
        Column("currency", ("(fiat|quote)?currency|ccy|fiat",), required=False),
    ]


def _of_asset(table: Table, asset: str) -> Table:
    """Prices of another coin would make every value wrong without anything looking amiss."""
    coins = units_named(table.headers["price"]) & COINS or _pair_in_name(table) & COINS
    # Where we know what the asset costs, the values decide better than a word in the name.
    if not coins and asset not in RANGED_ASSETS and (pair := _PAIR_IN_NAME.search(table.path.name)):
        coins = {unit_name(pair[1] or pair[2]).upper()} - {*_NO_TICKERS, *FIAT}
    if coins and asset.upper() not in coins:
        raise _other_asset(table, min(coins), asset)
    for key in ("asset", "currency"):
        names = table.text(key).drop_nulls().unique().sort()
        if any(units_named(name) & COINS for name in names):
            ours = [name for name in names if asset in units_named(name)]
            if not ours:
                raise _other_asset(table, ", ".join(names.head(10)), asset)
            table = table.filter(table.text(key).is_in(ours))
    return table


def _other_asset(table: Table, other: str, asset: str) -> InputError:
    return InputError(
        f"{table.path} has prices of {other}, but the case is in {asset}. Give a file of {asset} "
        "prices."
    )


def _pair_in_name(table: Table) -> set[str]:
    """Downloads often say what they hold only in a name such as `BTC-USD.csv`."""
    named = units_named(table.path.name)
    return named if named & COINS and named & FIAT else set()


def _read_times(table: Table) -> pl.Series:
    times = read_times(table, "time")
    if times.counted_in:
        raise table.error("time", 0, "is not a date")
    return times.values


def _currency(table: Table, given: str | None) -> str:
    beside = units_beside(table, "price")
    texts = [
        table.headers["price"],
        *table.text("asset").unique(),
        *table.text("currency").unique(),
    ]
    texts += [] if beside is None else beside.unique().to_list()
    stated = {name for text in texts if text for name in units_named(text) & FIAT}
    stated = stated or _pair_in_name(table) & FIAT
    if given in DOLLARS and beside is not None:
        stated.discard("USD")  # many dollars share the sign
    currencies = stated | ({given} if given else set())
    if not currencies:
        raise InputError(f"{table.path} names no currency. Give one, such as `currency=USD`.")
    if len(currencies) > 1:
        cause = f"not in {given}" if len(stated) == 1 else "and must be in one currency"
        listed = " and ".join(sorted(stated))
        cure = "Leave out `currency`" if len(stated) == 1 else "Keep the rows of one"
        raise InputError(f"{table.path}: its prices are in {listed}, {cause}. {cure}.")
    return currencies.pop()
