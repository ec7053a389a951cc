"""Deposits and holdings as they are handed over."""

import polars as pl

from hacktrace.money.columns import TIME
from hacktrace.trace.model import Trace

_PARTS = dict.fromkeys(("amount", "stolen", "lower", "upper"), pl.Int128())
DEPOSIT_SCHEMA = pl.Schema(
    {
        "service": pl.String(),  # the same for all deposits that go into one request
        "label": pl.String(),
        "address": pl.String(),
        "txid": pl.String(),
        "vout": pl.Int64(),
        "block": pl.Int64(),
        "time": TIME,
        **_PARTS,
        "estimated": pl.Boolean(),
        "hops": pl.Int64(),
        "grounds": pl.String(),  # why the address is thought to be the service's
        "grade": pl.String(),
        "row": pl.Int64(),  # in `Trace.outputs`
    }
)
HOLDING_SCHEMA = pl.Schema(
    {
        "outpoint": pl.String(),
        "address": pl.String(),
        "label": pl.String(),
        **_PARTS,
        "last_movement": TIME,
        "hops": pl.Int64(),
        "as_of_block": pl.Int64(),
        "as_of_time": TIME,
        "doubt": pl.String(),  # why a service may have it instead
    }
)


def deposits_of(trace: Trace, fate: str = "services") -> pl.DataFrame:
    """DEPOSIT_SCHEMA, largest stolen part first. What a kind of ledger cannot know is null."""
    disagreement = pl.format("Other labels disagree: {}.", "conflicts")
    deposits = (trace.deposits if fate == "services" else trace.ends_in(fate)).with_columns(
        block="height",
        amount="value",
        grounds=pl.concat_str("detail", disagreement, separator=" ", ignore_nulls=True),
    )
    return (
        deposits.select(DEPOSIT_SCHEMA.names())
        .cast(DEPOSIT_SCHEMA)
        .sort("stolen", "time", "address", "txid", "row", descending=[True, *[False] * 4])
    )


def holdings_of(trace: Trace) -> pl.DataFrame:
    """HOLDING_SCHEMA: where stolen money still lies outside services, or may, largest first."""
    tip = trace.origin.tip
    in_doubt = trace.possible_deposits.filter(
        pl.col("spent_by").is_null(), pl.col("vout").is_not_null()
    )
    past = pl.format("it lies beyond {}, which may be a service's sweep", "pool")
    held = [
        trace.unspent.with_columns(doubt="remark"),
        in_doubt.with_columns(doubt="detail"),
        trace.beyond.filter(fate="unspent").with_columns(doubt=past),
    ]
    holdings = pl.concat(held, how="diagonal_relaxed").with_columns(
        outpoint=pl.format("{}:{}", "txid", "vout"),
        amount="value",
        last_movement="time",
        as_of_block=pl.lit(tip.height if tip else None),
        as_of_time=pl.lit(trace.as_of, TIME),
    )
    return (
        holdings.select(HOLDING_SCHEMA.names())
        .cast(HOLDING_SCHEMA)
        .sort("stolen", "address", "outpoint", descending=[True, False, False])
    )


def swaps_of(trace: Trace) -> pl.DataFrame:
    """Largest stolen part first."""
    swaps = trace.swaps.with_columns(amount="value", block="height", grounds="detail")
    place = "address", "txid", "vout", "block", "time"
    terms = "protocol", "asset", "destination", "grade"
    return swaps.select(*terms, *place, pl.col(*_PARTS).cast(pl.Int128), "grounds")
