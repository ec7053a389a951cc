"""Folding a trace into a subnetwork: clusters become nodes, and each edge keeps its txid."""

from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction

import numpy as np
import polars as pl

from hacktrace.money.unit import BITCOIN
from hacktrace.subnetwork.build import build_subnetwork
from hacktrace.subnetwork.model import Role, Subnetwork
from hacktrace.trace.model import Cut, Trace
from hacktrace.trace.settings import CONSERVING
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import WalkResult
from hacktrace.trace.utxo.engine_inputs import EngineInputs
from hacktrace.trace.utxo.evidence import Evidence

_fate = pl.col("fate")
_ROLE = (
    pl.when(pl.col("reason") == Cut.RHO.value)
    .then(pl.lit(Role.WALLET.value))
    .otherwise(
        _fate.replace_strict(
            ["services", "mixed", "seized", "not_followed"],
            [Role.SERVICE.value, Role.MIXED.value, Role.SEIZED.value, Role.ABANDONED.value],
            default=Role.WALLET.value,
        )
    )
)


def name_nodes(outputs: pl.DataFrame, clusters: Integers) -> pl.DataFrame:
    """Add each output's `wallet`, which is its cluster, and the `node` at which it ends."""
    wallet = pl.col("wallet")
    _, first, number = np.unique(clusters, return_index=True, return_inverse=True)
    return outputs.with_columns(wallet=outputs["address"].gather(first[number])).with_columns(
        node=pl.when(_fate == "services")
        .then("service")
        .when(_fate == "mixed")
        .then("CoinJoin " + pl.col("spent_by"))
        .when(_fate == "seized")
        .then(pl.format("{} ({})", wallet, "reason"))
        .when(_fate == "not_followed", pl.col("reason") != Cut.RHO.value)
        .then(wallet + " (not followed)")
        .otherwise(wallet)
    )


def fold(
    name: str, trace: Trace, wallets: pl.Series, evidence: Evidence, *, simulated: bool
) -> Subnetwork:
    """The seeds' clusters are the sources, and amounts are stolen parts."""
    seeded = trace.seed_outputs.select("txid", "vout", seeded="stolen")
    claimed = trace.claims.group_by("txid", "vout").agg(claimed=pl.sum("stolen"))
    outputs = (
        trace.outputs.select("txid", "vout", "stolen", "fate", "spent_by", "node", wallet=wallets)
        .filter(pl.col("stolen") > 0)
        .join(seeded, ["txid", "vout"], "left", maintain_order="left")
        .join(claimed, ["txid", "vout"], "left", maintain_order="left")
        .with_columns(pl.col("seeded", "claimed").fill_null(0))
        # Coins rest in the thief's own wallet until the CoinJoin spends them.
        .with_columns(first_node=pl.when(_fate == "mixed").then("wallet").otherwise("node"))
    )
    # A block may be stamped before its parent, but money does not leave before it arrives.
    times = evidence.transactions.select("txid", pl.col("time").cum_max())
    transfers = (
        pl.concat(_transfers(trace, outputs))
        .filter(pl.col("amount") > 0, pl.col("sender").ne_missing(pl.col("receiver")))
        .group_by("txid", "sender", "receiver", maintain_order=True)
        .agg(pl.sum("amount"))
        .join(times.with_row_index(), "txid", maintain_order="left")
        .sort("index", maintain_order=True)
    )
    seeds = outputs.filter(pl.col("seeded") > 0)
    # A seed that never moved is a node all the same.
    stays = seeds.unique("wallet", keep="first", maintain_order=True).select(
        "txid", sender="wallet", receiver="wallet", amount=pl.lit(0, pl.Int64)
    )
    stays = stays.join(times, "txid", maintain_order="left")
    subnetwork = build_subnetwork(
        name,
        BITCOIN,
        pl.concat([stays, transfers.drop("index")]),
        details=_details(trace.outputs, seeds),
    )
    return replace(
        subnetwork,
        transfers=subnetwork.transfers.slice(stays.height),
        declared_amount=trace.stolen,
        theft_time=stays["time"].sort()[0],
        observed_until=max(datetime.fromtimestamp(trace.origin.tip.time, UTC), times["time"][-1]),
        traced=True,
        simulated=simulated,
        notices=trace.notices,
    )


def _transfers(trace: Trace, outputs: pl.DataFrame) -> list[pl.DataFrame]:
    moved = outputs.select("fate", "spent_by", "wallet", "stolen").filter(fate="moved")
    # Only a CoinJoin that the analyst went through has several senders, and it then is a node.
    senders = moved.group_by(txid="spent_by").agg(
        sender=pl.first("wallet"), several=pl.col("wallet").n_unique() > 1
    )
    senders = senders.with_columns(
        sender=pl.when("several").then("Transaction " + pl.col("txid")).otherwise("sender")
    )
    mixes = senders.filter("several")
    joined = moved.join(mixes, left_on="spent_by", right_on="txid", maintain_order="left")
    passed_on = pl.col("stolen") - pl.col("seeded") - pl.col("claimed")
    paid = outputs.select("txid", "first_node", passed_on).join(
        senders, "txid", maintain_order="left"
    )
    fees = trace.spends.select("txid", "fee").join(senders, "txid", maintain_order="left")
    places = outputs.select("txid", "vout", "node", "first_node")
    claims = trace.claims.join(places, ["txid", "vout"], maintain_order="left").join(
        places, left_on=["from_txid", "from_vout"], right_on=["txid", "vout"], maintain_order="left"
    )
    return [
        table.select(txid=txid, sender=sender, receiver=receiver, amount=amount)
        for table, txid, sender, receiver, amount in (
            (joined, "spent_by", "wallet", "sender", "stolen"),
            (outputs.filter(fate="mixed"), "spent_by", "wallet", "node", "stolen"),
            (paid, "txid", "sender", "first_node", "stolen"),
            (fees, "txid", "sender", pl.lit(None, pl.String), "fee"),
            (outputs.filter(pl.col("seeded") > 0), "txid", "wallet", "first_node", "seeded"),
            (claims, "txid", "node_right", "first_node", "stolen"),
        )
    ]


def _details(outputs: pl.DataFrame, seeds: pl.DataFrame) -> pl.DataFrame:
    labelled = outputs.select("txid", "vout", "label").drop_nulls()
    sources = seeds.join(labelled, ["txid", "vout"], "left", maintain_order="left").select(
        node="wallet", role=pl.lit(Role.SOURCE.value), label="label", reason=pl.lit("holds a seed")
    )
    is_plain = _fate.is_in(["moved", "unspent"])
    noted = outputs.filter(pl.col("stolen") > 0, ~is_plain | pl.col("label").is_not_null())
    others = noted.select(
        "node", role=_ROLE, label="label", reason=pl.when(~is_plain).then("detail")
    )
    return (
        pl.concat([sources, others])
        .group_by("node")
        .agg(pl.first("role"), pl.col("label", "reason").drop_nulls().first())
    )


def terminal_by_rho(evidence: Evidence, course: EngineInputs, reach: WalkResult) -> list[int]:
    """The spent outputs of each cluster that sent on at most `stop_rho` of what it received."""
    settings, rows = course.plan.settings, reach.touched
    limit = Fraction(settings.stop_rho or 0).limit_denominator(10_000)
    stolen, number = pl.col("stolen").cast(pl.Int128), pl.col("number")
    outputs = pl.DataFrame(
        {
            "number": rows[:, col.OUTPUT],
            "maker": rows[:, col.TRANSACTION],
            "spender": evidence.graph.spender[rows[:, col.OUTPUT]].astype(np.int64),
            "cluster": evidence.wallets["cluster"].to_numpy()[rows[:, col.OWNER]],
            "stolen": rows[:, CONSERVING.index(settings.accounting)],
            "state": rows[:, col.FATE],
        }
    )
    senders = outputs.filter(state=col.MOVED).select("cluster", maker="spender").unique()
    outputs = outputs.join(senders.with_columns(is_change=True), ["maker", "cluster"], "left")
    received = stolen.filter(pl.col("is_change").is_null()).sum()
    sent = received - stolen.filter(pl.col("state") == col.UNSPENT).sum()
    terminal = outputs.group_by("cluster").agg(
        terminal=(sent * limit.denominator <= received * limit.numerator)
        & ~number.is_in(course.seeds).any()
    )
    spent = outputs.join(terminal.filter("terminal"), "cluster", "semi").filter(state=col.MOVED)
    return sorted(spent["number"])
