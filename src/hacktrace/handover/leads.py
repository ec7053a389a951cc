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
    }
)


def deposits_of(trace: Trace) -> pl.DataFrame:
    """DEPOSIT_SCHEMA, largest stolen part first. What a kind of ledger cannot know is null."""
    disagreement = pl.format("Other labels disagree: {}.", "conflicts")
    deposits = trace.deposits.with_columns(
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
    """HOLDING_SCHEMA: where stolen money still lies outside services, largest first."""
    tip = trace.origin.tip
    holdings = trace.unspent.with_columns(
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
