"""Deposits and holdings in one shape, whether a case was traced on a chain, in accounts, or not."""

import polars as pl

from hacktrace.handover.steps import Steps
from hacktrace.money.columns import TIME
from hacktrace.report.findings import Theft
from hacktrace.subnetwork.model import Role
from hacktrace.tables.names import BY_LABEL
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
        "row": pl.Int64(),  # in `Trace.outputs`, or else in `Profile.transfers`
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
_PAYMENT = ("time", "sender", "receiver", "txid")


def deposits_of(theft: Theft, steps: Steps) -> pl.DataFrame:
    """DEPOSIT_SCHEMA, largest stolen part first. What a kind of case cannot know is null."""
    found = _chain_deposits(theft.trace) if theft.trace else _other_deposits(theft, steps)
    return _shaped(found, DEPOSIT_SCHEMA).sort(
        "stolen", "time", "address", "txid", "row", descending=[True, False, False, False, False]
    )


def holdings_of(theft: Theft, steps: Steps) -> pl.DataFrame:
    """HOLDING_SCHEMA: where stolen money still lies outside services, largest first."""
    found = _chain_holdings(theft.trace) if theft.trace else _other_holdings(theft, steps)
    return _shaped(found, HOLDING_SCHEMA).sort(
        "stolen", "address", "outpoint", descending=[True, False, False]
    )


def _shaped(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    absent = [pl.lit(None).alias(name) for name in schema if name not in table.columns]
    return table.with_columns(absent).select(schema.names()).cast(schema)


def _chain_deposits(trace: Trace) -> pl.DataFrame:
    rows = trace.outputs.select("txid", "vout").with_row_index("row")
    has_name = pl.col("label_address").is_not_null() | (pl.col("reason") == "decision")
    return trace.deposits.join(rows, on=["txid", "vout"]).with_columns(
        label=pl.when(has_name).then("label"),
        block="height",
        amount="value",
        grounds=pl.concat_str(
            "detail",
            pl.format("Other labels disagree: {}.", "conflicts"),
            separator=" ",
            ignore_nulls=True,
        ),
    )


def _other_deposits(theft: Theft, steps: Steps) -> pl.DataFrame:
    profile = theft.profile
    node = {name: pl.lit(profile.nodes[name]).gather("receiver") for name in profile.nodes.columns}
    payments = profile.transfers.with_row_index("row").filter(node["role"] == Role.SERVICE.value)
    # A label in a file of transfers may be one word for many services, such as "terminal".
    named = node["reason"].str.starts_with(BY_LABEL)
    deposits = (
        payments.group_by(_PAYMENT)
        .agg(pl.min("row"), stolen=pl.sum("amount"))
        .with_columns(
            service=pl.when(named).then(node["label"]).otherwise(node["node"]),
            label=node["label"],
            address=node["node"],
            hops=pl.lit(steps.lengths).gather("row"),
            grounds=pl.when(named)
            .then(pl.format("It is {}.", node["reason"]))
            .otherwise(pl.lit("It is on our list of services' addresses.")),
            sender=pl.lit(profile.nodes["node"]).gather("sender"),
            receiver=node["node"],
        )
    )
    if theft.accounts:
        whole, parts = theft.accounts.transfers, ["amount", "lower", "upper"]
    elif not profile.subnetwork.traced:
        whole, parts = profile.subnetwork.named_transfers(), ["amount"]
    else:
        return deposits
    whole = whole.filter(pl.col("receiver").is_in(deposits["receiver"].unique().implode()))
    sums = whole.group_by(_PAYMENT).agg(pl.sum(*parts))
    return deposits.join(sums, on=_PAYMENT, how="left", nulls_equal=True)


def _chain_holdings(trace: Trace) -> pl.DataFrame:
    return trace.unspent.with_columns(
        outpoint=pl.format("{}:{}", "txid", "vout"),
        amount="value",
        last_movement="time",
        as_of_block=trace.origin.tip.height,
        as_of_time=pl.lit(trace.origin.tip.time).mul(10**6).cast(pl.Int64).cast(TIME),
    )


def _other_holdings(theft: Theft, steps: Steps) -> pl.DataFrame:
    profile, subnetwork = theft.profile, theft.profile.subnetwork
    moves = pl.concat(
        [
            profile.transfers.select("time", row="receiver", hops=steps.lengths),
            profile.transfers.select("time", row="sender", hops=steps.lengths - 1),
        ]
    )
    latest = moves.group_by("row").agg(pl.min("hops"), last_movement=pl.max("time"))
    nodes = profile.nodes.with_row_index("row").join(latest, on="row", how="left")
    nodes = nodes.with_columns(stolen="balance")
    if theft.accounts:
        seen = nodes.select("node", "hops", "last_movement")
        nodes = theft.accounts.holdings.join(seen, on="node", how="left")
    keepers = [Role.WALLET.value, Role.SOURCE.value]
    return nodes.filter(pl.col("role").is_in(keepers), pl.col("stolen") > 0).with_columns(
        address="node",
        as_of_time=pl.lit(subnetwork.observed_until or subnetwork.transfers["time"].max(), TIME),
    )
