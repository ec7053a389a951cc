"""Reading a table of prices."""

from pathlib import Path

import polars as pl

from hacktrace.errors import InputError
from hacktrace.money.assets import COINS, DOLLARS, FIAT, unit_name
from hacktrace.money.columns import as_decimal
from hacktrace.money.prices import Prices
from hacktrace.money.unit import Unit
from hacktrace.tables.amounts import read_amounts, units_beside
from hacktrace.tables.columns import Column
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.tables.table import Table, parse_table
from hacktrace.tables.times import TIME_NAMES, read_times
from hacktrace.tables.units import units_named

_MISSING = ["null", "nan", "n/a", "na", "#n/a", "none", "-", "."]


def parse_prices(
    path: Path, content: bytes, asset: str, currency: str | None = None, dialect: Dialect = PLAIN
) -> Prices:
    """A table of times and prices. The currency is never assumed."""
    currency = currency and unit_name(currency).upper()
    table = _of_asset(parse_table(path, content, _columns(asset, currency), dialect), asset)
    if table.frame["price"].dtype == pl.String:
        table = table.filter(~table.text("price").str.to_lowercase().is_in(_MISSING))
    amounts = read_amounts(table, "price", blank=True, signed=True)
    rows = pl.DataFrame({"time": _read_times(table), "price": amounts.values})
    known = (rows["price"] > 0).fill_null(False)  # servers write 0 or -1 for "unknown"
    table, rows = table.filter(known), rows.filter(known)
    if rows.is_empty():
        raise InputError(f"{path} holds no prices.")
    disputed = rows.select(pl.col("price") != pl.col("price").first().over("time")).to_series()
    table.refuse("price", disputed, "differs from the price in an earlier row with the same time")
    rows = rows.unique("time").sort("time")
    return Prices(
        asset,
        _currency(table, currency),
        path.name,
        rows.with_columns(as_decimal(pl.col("price"), Unit("", amounts.decimals))),
    )


def _columns(asset: str, currency: str | None) -> list[Column]:
    wanted, any_fiat = (currency or "USD").lower(), "|".join(FIAT).lower()
    coin = f"({'|'.join(COINS).lower()}|bitcoin|xbt|ether)?"
    words = ("(close|closing|last)(price)?", "(market|average|avg)?price", "rate|value|kurs")
    return [
        Column("time", (*TIME_NAMES, "snappedat|(time|date)(open|utc)|opentime|observationdate")),
        Column(
            "price",
            (
                *(f"{coin}({word})(in)?{wanted}|{coin}{wanted}({word})" for word in words),
                f"{coin}{wanted}",
                *(f"{coin}({word})" for word in words),
                f"{coin}({'|'.join(words)})?(in)?({any_fiat})",
            ),
        ),
        Column("asset", ("asset|coin|symbol|ticker|pair",), required=False),
        Column("currency", ("(fiat|quote)?currency|ccy|fiat",), required=False),
    ]


def _of_asset(table: Table, asset: str) -> Table:
    """Prices of another coin would make every value wrong without anything looking amiss."""
    coins = units_named(table.headers["price"]) & COINS or _pair_in_name(table) & COINS
    if coins and asset not in coins:
        raise InputError(f"{table.path} has prices of {min(coins)}, but the case is in {asset}.")
    for key in ("asset", "currency"):
        names = table.text(key).drop_nulls().unique().sort()
        if any(units_named(name) & COINS for name in names):
            ours = [name for name in names if asset in units_named(name)]
            if not ours:
                listed = ", ".join(names.head(10))
                raise InputError(
                    f"{table.path} has prices of {listed}, but the case is in {asset}."
                )
            table = table.filter(table.text(key).is_in(ours))
    return table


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
        raise InputError(f"{table.path}: its prices are in {listed}, {cause}.")
    return currencies.pop()
