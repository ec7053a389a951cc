"""Folding a trace into a subnetwork: clusters become nodes, and each edge keeps its txid.

The names of nodes are part of the case format, since `verify` works them out again.
"""

import numpy as np
import polars as pl

from hacktrace.money.unit import BITCOIN
from hacktrace.subnetwork.build import number_names
from hacktrace.subnetwork.model import NODE_SCHEMA, TRANSFER_SCHEMA, Role, Subnetwork
from hacktrace.trace.grounds import in_words
from hacktrace.trace.model import Cut
from hacktrace.trace.utxo.engine.run import distinct
from hacktrace.trace.utxo.evidence import ROW, Evidence
from hacktrace.trace.utxo.seeds import note
from hacktrace.trace.utxo.stops.model import GOES_ON

_fate, _wallet, _by_rho = pl.col("fate"), pl.col("wallet"), pl.col("reason") == Cut.RHO.value
OWN_NODE = (
    pl.when(_fate.is_in(["services", "pooled", "swapped"]))
    .then("service")
    .when(_fate == "mixed")
    .then("CoinJoin " + pl.col("spent_by"))
    .when(_fate == "seized")
    .then(pl.format("{} ({})", _wallet, "reason"))
    .when(_fate == "not_followed", ~_by_rho)
    .then(_wallet + " (not followed)")
)
"""The node of an output that does not end in its `wallet`, which is its cluster's name."""
_STRETCH = 1 << 16
_ROLES = {"services": "service", "mixed": "mixed", "seized": "seized", "not_followed": "abandoned"}
_ROLES |= {"pooled": "pooled", "swapped": "swapped"}


def fold(
    name: str,
    evidence: Evidence,
    places: pl.DataFrame,
    stops: pl.DataFrame,
    fees: pl.DataFrame,
    claims: pl.DataFrame,
) -> Subnetwork:
    """The seeds' clusters are the sources, and amounts are stolen parts.

    `places` are the touched outputs, and `stops` are those with a stop or a remark, as text and
    with their `row`. Until the end a node is a row of `names`, which start with the addresses.
    """
    names = evidence.addresses["address"]
    apart = stops.select("row", name=OWN_NODE).drop_nulls()
    own, numbers = number_names(apart["name"])
    outputs = places.select(
        *("transaction", "spender", "stolen", "fate", "wallet", "seeded", "claimed"),
        node=places["wallet"].clone().scatter(apart["row"], numbers + len(names)),
    )
    # Coins rest in the thief's own wallet until the CoinJoin spends them.
    outputs = outputs.with_columns(first=pl.when(fate="mixed").then("wallet").otherwise("node"))
    senders, shared = _senders(outputs, len(evidence.txids), len(names) + len(own))
    names = pl.concat([names, own, "Transaction " + evidence.txids.gather(shared)])
    transfers = _merged(_transfers(outputs, senders, shared, fees, claims))
    seeds = outputs["transaction", "wallet"].with_row_index("row").filter(outputs["seeded"] > 0)
    del outputs
    # A seed that never moved is a node all the same.
    is_used = np.zeros(len(names), np.bool_)
    for mentioned in (transfers["sender"], transfers["receiver"].drop_nulls(), seeds["wallet"]):
        is_used[mentioned.to_numpy()] = True
    used = np.flatnonzero(is_used)
    nodes, rows = number_names(names.gather(used))
    row_of = pl.repeat(None, len(names), dtype=ROW, eager=True).scatter(used, rows)
    # A block may be stamped before its parent, but money does not leave before it arrives.
    times = evidence.transactions["time"].drop_nulls().cum_max()
    transfers = transfers.select(
        time=times.gather(transfers["transaction"]),
        sender=row_of.gather(transfers["sender"]),
        receiver=row_of.gather(transfers["receiver"]),
        amount="amount",
        txid=evidence.txids.gather(transfers["transaction"]),
    )
    details = _details(stops, seeds.select("row", node=names.gather(seeds["wallet"])))
    table = nodes.to_frame("node").join(details, "node", "left", maintain_order="left")
    return Subnetwork(
        name,
        BITCOIN,
        table.with_columns(pl.col("role").fill_null(Role.WALLET.value)).cast(NODE_SCHEMA),
        transfers.cast(TRANSFER_SCHEMA),
        theft_time=times[seeds["transaction"][0]],
        observed_until=times[-1],
        traced=True,
    )


def _senders(outputs: pl.DataFrame, size: int, first_free: int) -> tuple[pl.Series, pl.Series]:
    """Each transaction's sending node, and the transactions that are a node themselves.

    Only a CoinJoin that the analyst went through has several senders.
    """
    moved = outputs.filter(pl.col("stolen") > 0, fate="moved")
    spenders, wallets = moved["spender"].to_numpy(), moved["wallet"].to_numpy()
    senders = np.zeros(size, np.uint32)
    senders[spenders] = wallets
    shared = distinct(spenders[senders[spenders] != wallets])
    senders[shared] = first_free + np.arange(len(shared))
    return pl.Series(senders), pl.Series(shared, dtype=ROW)


def _transfers(
    outputs: pl.DataFrame,
    senders: pl.Series,
    shared: pl.Series,
    fees: pl.DataFrame,
    claims: pl.DataFrame,
) -> list[pl.LazyFrame]:
    sender, joint = (pl.lit(senders).gather(key) for key in ("transaction", "spender"))
    rows = outputs.lazy()
    joined = rows.filter(pl.col("spender").is_in(shared.implode()), fate="moved")
    passed_on = pl.col("stolen") - pl.col("seeded") - pl.col("claimed")
    claimed = outputs[claims["row"]].with_columns(
        claims["stolen"], mix=outputs["node"].gather(claims["source"])
    )
    return [
        table.select(transaction=number, sender=source, receiver=target, amount=amount).filter(
            pl.col("amount") > 0, pl.col("sender").ne_missing(pl.col("receiver"))
        )
        for table, number, source, target, amount in (
            (joined, "spender", "wallet", joint, "stolen"),
            (rows.filter(fate="mixed"), "spender", "wallet", "node", "stolen"),
            (rows, "transaction", sender, "first", passed_on),
            (fees.lazy(), "transaction", sender, pl.lit(None, ROW), "stolen"),
            (rows, "transaction", "wallet", "first", "seeded"),
            (claimed.lazy(), "transaction", "mix", "first", "stolen"),
        )
    ]


def _merged(parts: list[pl.LazyFrame]) -> pl.DataFrame:
    """One row for each transaction, sender and receiver, in chain order.

    Grouping a stretch of the chain at a time is quicker, and takes far less memory.
    """
    rows = pl.concat(parts).collect()
    last = rows.select(pl.max("transaction")).item() or 0
    stretches = (
        rows.filter(pl.col("transaction").is_between(first, first + _STRETCH, "left"))
        .group_by("transaction", "sender", "receiver", maintain_order=True)
        .agg(pl.sum("amount"))
        .sort("transaction", maintain_order=True)
        for first in range(0, last + 1, _STRETCH)
    )
    return pl.concat(stretches, rechunk=True)


def _details(stops: pl.DataFrame, seeds: pl.DataFrame) -> pl.DataFrame:
    sources = seeds.join(stops["row", "label"], "row", "left", maintain_order="left").select(
        "node", "label", role=pl.lit(Role.SOURCE.value), reason=note("holds_a_seed")
    )
    role = _fate.cast(pl.String).replace_strict(_ROLES, default=Role.WALLET.value)
    noted = stops.filter(pl.col("stolen") > 0, ~GOES_ON | pl.col("label").is_not_null())
    others = noted.select(
        pl.coalesce(OWN_NODE, "wallet").alias("node"),
        "label",
        role=pl.when(_by_rho).then(pl.lit(Role.WALLET.value)).otherwise(role),
        reason=pl.when(~GOES_ON).then("detail_codes"),
    )
    details = (
        pl.concat([sources, others])
        .group_by("node")
        .agg(pl.first("role"), pl.col("label", "reason").first(ignore_nulls=True))
    )
    return details.with_columns(reason=in_words(details["reason"]))
