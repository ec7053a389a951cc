"""The prices that a case keeps, since price services vanish."""

import json
import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit

import polars as pl

from hacktrace.case.store import CaseFiles, changing, commit, is_case, json_bytes, read_case_files
from hacktrace.errors import InputError, SourceError, StoreError
from hacktrace.money.assets import FIAT, coin_of
from hacktrace.money.columns import TIME
from hacktrace.money.prices import VALID_FOR, Prices
from hacktrace.profile.build import profile_theft
from hacktrace.report.valuation import Valuation, theft_time, value_theft
from hacktrace.runtime import http
from hacktrace.subnetwork.files import from_files
from hacktrace.tables.options import PLAIN, Dialect
from hacktrace.tables.prices import parse_prices
from hacktrace.tables.spreadsheets import csv_bytes
from hacktrace.tables.text import read_bytes, unpack

_DESCRIPTION, _TABLE = "prices.json", "prices.csv"
_API_PATH = re.compile(r"(?:|(.*)/api(?:/v1)?)/?")


def add_prices(
    case: str | Path,
    source: str | Path,
    *,
    currency: str | None = None,
    dialect: Dialect = PLAIN,
    proxy: str | None = None,
    overwrite: bool = False,
) -> Valuation:
    """Keep prices in a case: from a file, the URL of a file, or a mempool server's API."""
    case = Path(case)
    read_case_files(case)  # a place that is no case must not get a lock file
    with changing(case):
        files = read_case_files(case).files
        if _DESCRIPTION in files and not overwrite:
            raise InputError(f"{case} already has prices. Add --overwrite to replace them.")
        profile = profile_theft(from_files(case.resolve().name, files))
        asset = coin_of(profile.subnetwork.unit.name).name
        if not asset:
            raise InputError(
                f"{case} does not say what its amounts count. Import it again with --unit, such "
                "as --unit BTC or --unit sat."
            )
        if asset in FIAT:
            raise InputError(f"The amounts of {case} are in {asset} already, and need no prices.")
        if isinstance(source, str) and http.is_url(source):
            prices = _download(source, asset, currency, dialect, proxy)
        else:
            prices = parse_prices(Path(source), read_bytes(Path(source)), asset, currency, dialect)
        prices = _since(prices, theft_time(profile))
        commit(case, {**files, **_to_files(prices)})
    return value_theft(profile, prices)


def read_prices(case: str | Path) -> Prices | None:
    return stored_prices(read_case_files(Path(case))) if is_case(Path(case)) else None


def stored_prices(case: CaseFiles) -> Prices | None:
    if _DESCRIPTION not in case.files:
        return None
    try:
        described = json.loads(case.files[_DESCRIPTION])
        schema = pl.Schema({"time": TIME, "price": pl.Decimal(38, described["decimals"])})
        table = pl.read_csv(case.files[_TABLE], schema=schema).drop_nulls().sort("time")
        if table.is_empty():
            raise ValueError("no prices")
        asset, currency, source = (str(described[key]) for key in ("asset", "currency", "source"))
        return Prices(asset, currency, source, table)
    except (KeyError, TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise StoreError(
            f"The prices in {case.folder} are damaged. Add them again with `hacktrace prices`."
        ) from error


def _download(
    url: str, asset: str, currency: str | None, dialect: Dialect, proxy: str | None
) -> Prices:
    """The whole series is asked for, so the server does not learn which times are of interest."""
    parts = urlsplit(url.strip())
    if api := _API_PATH.fullmatch(parts.path):
        if asset != "BTC":
            raise InputError(f"A mempool server has prices of BTC only, not of {asset}.")
        if not re.fullmatch("[A-Za-z]{3}", currency := currency or "USD"):
            raise InputError(f"--currency {currency} is not a code like USD or EUR.")
        query = "&".join(filter(None, [parts.query, f"currency={currency.upper()}"]))
        url = urlunsplit(
            parts._replace(path=f"{api[1] or ''}/api/v1/historical-price", query=query)
        )
    name = http.server_name(url)
    place = Path(name.partition("://")[2])
    content = unpack(place, http.download(url, proxy=proxy))
    try:
        return replace(parse_prices(place, content, asset, currency, dialect), source=name)
    except InputError as error:
        raise SourceError(f"The server's answer is not a table of prices. {error}") from error


def _since(prices: Prices, start: datetime) -> Prices:
    """Only what the case can use, and no more than one price an hour."""
    usable = prices.table.filter(pl.col("time") > start - VALID_FOR)
    if usable.is_empty():
        raise InputError(
            f"The prices in {prices.source} end on {prices.table['time'][-1].date()}, before the "
            f"theft on {start.date()}."
        )
    return replace(
        prices, table=usable.filter(pl.col("time").dt.truncate("1h").is_first_distinct())
    )


def _to_files(prices: Prices) -> dict[str, bytes]:
    kind = prices.table.schema["price"]
    assert isinstance(kind, pl.Decimal)
    described = {
        "asset": prices.asset,
        "currency": prices.currency,
        "source": prices.source,
        "decimals": kind.scale,
    }
    table = csv_bytes(prices.table)
    return {_DESCRIPTION: json_bytes(described), _TABLE: table}
