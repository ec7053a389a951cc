"""The prices that a case keeps, since price services vanish."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit

import polars as pl

from hacktrace.case.valuation import theft_time
from hacktrace.errors import InputError, SourceError
from hacktrace.money.assets import FIAT, coin_of
from hacktrace.money.columns import TIME
from hacktrace.money.prices import VALID_FOR, Prices
from hacktrace.notices import Notice
from hacktrace.profile.model import Profile
from hacktrace.runtime import http
from hacktrace.tables.options import Dialect
from hacktrace.tables.prices import parse_prices
from hacktrace.tables.spreadsheets import csv_bytes
from hacktrace.tables.text import read_bytes, unpack
from hacktrace.trace.files import Files, json_bytes, read_json

PRICE_FILES = _DESCRIPTION, _TABLE = "prices.json", "prices.csv"
_API_PATH = re.compile(r"(?:|(.*)/api(?:/v1)?)/?")


@dataclass(frozen=True)
class _Description:
    asset: str
    currency: str
    source: str
    decimals: int


def fetch_prices(
    profile: Profile, source: str | Path, currency: str | None, dialect: Dialect, proxy: str | None
) -> Prices:
    """What the theft can use: from a file, the URL of a file, or a mempool server's API."""
    asset = coin_of(profile.subnetwork.unit.name).name
    if not asset:
        raise InputError(
            f"{profile.name} does not say what its amounts count. Import it again with a unit, "
            "such as `unit=BTC` or `unit=sat`."
        )
    if asset in FIAT:
        raise InputError(f"The amounts of {profile.name} are in {asset}, and need no prices.")
    if isinstance(source, str) and http.is_url(source):
        prices = _download(source, asset, currency, dialect, proxy)
    else:
        prices = parse_prices(Path(source), read_bytes(Path(source)), asset, currency, dialect)
    return _since(prices, theft_time(profile))


def prices_in(files: Files) -> Prices:
    described = read_json(files, _DESCRIPTION, _Description)
    schema = pl.Schema({"time": TIME, "price": pl.Decimal(38, described.decimals)})
    table = pl.read_csv(files[_TABLE], schema=schema).drop_nulls().sort("time")  # type: ignore[arg-type]
    if table.is_empty():
        raise ValueError(f"{_TABLE} holds no prices")
    return Prices(described.asset, described.currency, described.source, table)


def price_files(prices: Prices) -> dict[str, bytes]:
    kind = prices.table.schema["price"]
    assert isinstance(kind, pl.Decimal)
    described = _Description(prices.asset, prices.currency, prices.source, kind.scale)
    return {_DESCRIPTION: json_bytes(described), _TABLE: csv_bytes(prices.table)}


def _download(
    url: str, asset: str, currency: str | None, dialect: Dialect, proxy: str | None
) -> Prices:
    """The whole series is asked for, so the server does not learn which times are of interest."""
    parts = urlsplit(url.strip())
    if api := _API_PATH.fullmatch(parts.path):
        if asset != "BTC":
            raise InputError(f"A mempool server has prices of BTC only, not of {asset}.")
        if not re.fullmatch("[A-Za-z]{3}", currency := currency or "USD"):
            raise InputError(f"`currency={currency}` is not a code like USD or EUR.")
        query = "&".join(filter(None, [parts.query, f"currency={currency.upper()}"]))
        url = urlunsplit(
            parts._replace(path=f"{api[1] or ''}/api/v1/historical-price", query=query)
        )
    name = http.server_name(url)
    # The file's own name may say which currency it holds, but it may also hold a key.
    place = Path(urlsplit(url).path.rpartition("/")[2] or "prices")
    content = http.download(url, proxy=proxy)
    try:
        prices = parse_prices(place, unpack(place, content), asset, currency, dialect)
    except InputError as error:
        cause = http.without_secrets(str(error), url, proxy or "")
        raise SourceError(f"The answer of {name} is not a table of prices. {cause}") from None
    notices = (Notice(each.code, **each.fields | {"file": name}) for each in prices.notices)
    return replace(prices, source=name, notices=tuple(notices))


def _since(prices: Prices, start: datetime) -> Prices:
    """Only what the case can use, and no more than one price an hour."""
    usable = prices.table.filter(pl.col("time") > start - VALID_FOR)
    if usable.is_empty():
        raise InputError(
            f"The prices in {prices.source} end on {prices.table['time'][-1].date()}, before the "
            f"theft on {start.date()}. Give prices that reach that day."
        )
    return replace(
        prices, table=usable.filter(pl.col("time").dt.truncate("1h").is_first_distinct())
    )
