"""The tables that go with a request, with amounts as exact decimals."""

import re

import polars as pl

from hacktrace.case.model import Case
from hacktrace.errors import InputError
from hacktrace.money.columns import as_decimal

_EXPLORERS = {
    "mainnet": "https://mempool.space",
    "testnet3": "https://mempool.space/testnet",
    "testnet4": "https://mempool.space/testnet4",
}
_HEADERS = {"lower": "stolen_at_least", "upper": "stolen_at_most"}


def with_values(deposits: pl.DataFrame, case: Case, explorer: str | None) -> pl.DataFrame:
    """Add what the stolen part was worth when it arrived, and a link to its transaction."""
    base = _explorer(case, explorer)
    txid = pl.col("txid")
    link = pl.when(txid.str.contains("^(0x)?[0-9a-fA-F]{64}$")).then(pl.lit(base, pl.String) + txid)
    if not (prices := case.prices):
        blank = ("fiat_value", "fiat_currency", "price", "price_time")
        return deposits.with_columns(**dict.fromkeys(blank, pl.lit(None, pl.String)), link=link)
    unit = case.profile.subnetwork.unit
    return deposits.with_columns(
        prices.values(deposits["stolen"], unit, deposits["time"]).alias("fiat_value"),
        pl.lit(prices.currency).alias("fiat_currency"),
        *prices.at(deposits["time"]),
        link=link,
    )


def for_spreadsheet(leads: pl.DataFrame, case: Case) -> pl.DataFrame:
    """Deposits or holdings, as they are handed over."""
    unit = case.profile.subnetwork.unit
    table = leads.with_columns(as_decimal(pl.col(pl.Int128), unit)).drop("row", strict=False)
    named = pl.repeat(unit.name or None, table.height, dtype=pl.String, eager=True).alias("unit")
    # New columns go last, for programs that read by position.
    table = table.select(pl.exclude("grade"), pl.selectors.by_name("grade", require_all=False))
    return table.insert_column(table.columns.index("amount"), named).rename(_HEADERS)


def _explorer(case: Case, given: str | None) -> str | None:
    if given:
        if not re.fullmatch(r"https?://\S+", given):
            raise InputError("`explorer` must look like https://mempool.space.")
        return given.rstrip("/").removesuffix("/tx") + "/tx/"
    subnetwork = case.profile.subnetwork
    imported_bitcoin = "mainnet" if subnetwork.unit.name in ("BTC", "sat") else ""
    site = _EXPLORERS.get(case.trace.origin.network or imported_bitcoin)
    return f"{site}/tx/" if site and not subnetwork.simulated else None
