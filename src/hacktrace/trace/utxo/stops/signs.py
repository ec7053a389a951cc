"""The signs that an output is a deposit at a service, and the grade that they come to.

A label on the wallet that it is swept into confirms it. Otherwise two signs make it probable, and
one leaves it possible. No sign can follow from another.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from hacktrace.ledger.graph import TransactionGraph
from hacktrace.trace.columns import CONFIRMED, GRADES, POSSIBLE, PROBABLE
from hacktrace.trace.utxo.arithmetic import Amounts
from hacktrace.trace.utxo.engine import layout as col
from hacktrace.trace.utxo.engine.heap import Integers
from hacktrace.trace.utxo.engine.run import distinct, spans
from hacktrace.trace.utxo.wallets import LARGE_CLUSTER

_strangers, _is_swept = pl.col("strangers"), pl.col("state") == col.SWEPT
_cluster = pl.max_horizontal("cluster_strangers", "cluster_strangers_receiver")
SIGNS = {
    # Its spend gathers strangers' coins, or leaves no change on the way into a collecting wallet.
    "sweep": ((_strangers >= col.STRANGERS_INTO_A_SERVICE) & (_is_swept | (pl.col("outputs") > 3)))
    | (_is_swept & pl.col("hot_receiver") & (pl.col("share") == 1)),
    # That spend pays a wallet that takes in the coins of many strangers again and again.
    "receiver": pl.col("hot_receiver"),
    # The address itself is paid by many strangers and pays many, or takes in sweeps.
    "address": pl.col("acts") & pl.col("owner").ne_missing(pl.col("receiver")),
    # Other transactions than this one tie it, or that wallet, to a hundred addresses without loot.
    "cluster": _cluster - pl.col("inputs").fill_null(0) >= LARGE_CLUSTER,
}
GRADE = pl.Enum(GRADES)
WALLETS = pl.Schema(
    {
        "owner": pl.Int64(),
        "flags": pl.Int64(),
        "named": pl.Boolean(),  # a trusted label or a decision says that it is a service's
        "hot": pl.Boolean(),
        "acts": pl.Boolean(),
        "cluster_strangers": pl.Int64(),
    }
)
_MOST = 0.8


def grade_deposits(
    graph: TransactionGraph,
    walked: Amounts,
    wallets: pl.DataFrame,
    clusters_of: Callable[[Integers], Integers],
    services_from: int,
) -> pl.DataFrame:
    """Each `output` that the engine took for a service's, with its `owner`, `spender`, `receiver`
    and `grade`. All outputs of one spend have one grade."""
    outputs, states = walked.amounts["output"].to_numpy(), walked.fates["state"].to_numpy()
    chosen = np.flatnonzero(np.isin(states, (col.SWEPT, col.SUSPECTED, col.UNSPENT)))
    suspects = wallets.filter(pl.col("flags") & col.SUSPECT > 0)["owner"]
    is_held = states[chosen] == col.UNSPENT
    is_suspect = np.isin(graph.owner[outputs[chosen]], suspects)
    chosen = chosen[
        ~is_held | (is_suspect & (outputs[chosen] >= graph.first_output[services_from]))
    ]
    owners = graph.owner[outputs[chosen]].astype(np.int64)
    stops = pl.DataFrame(
        {"output": outputs[chosen].astype(np.int64), "owner": owners}
    ).with_columns(
        state=states[chosen],
        strangers=walked.fates["strangers"].gather(chosen),
        spender=pl.when(pl.lit(states[chosen]) != col.UNSPENT).then(
            pl.lit(graph.spender[outputs[chosen]].astype(np.int64))
        ),
        cluster=clusters_of(owners),
    )
    spends = _spends(graph, distinct(stops["spender"].drop_nulls()), wallets)
    stops = stops.join(spends, "spender", "left").join(wallets, "owner", "left")
    stops = stops.join(
        wallets, left_on="receiver", right_on="owner", how="left", suffix="_receiver"
    )

    signs = pl.sum_horizontal(sign.fill_null(False) for sign in SIGNS.values())
    is_named = pl.col("named_receiver") & _is_swept
    grade = (
        pl.when(is_named, pl.col("share") >= _MOST)
        .then(pl.lit(CONFIRMED, GRADE))
        .when(is_named | (signs >= 2))
        .then(pl.lit(PROBABLE, GRADE))
        .otherwise(pl.lit(POSSIBLE, GRADE))
    )
    rank = pl.col("grade").to_physical()
    # What one spend shows of a wallet holds of its other spends too.
    of_wallet = pl.max_horizontal(rank, rank.max().over("cluster").clip(upper_bound=1))
    of_spend = pl.when(pl.col("spender").is_null()).then(rank).otherwise(rank.max().over("spender"))
    for step in (grade, _graded(of_wallet), _graded(of_spend)):
        stops = stops.with_columns(grade=step)
    return stops.select("output", "owner", "spender", "receiver", "grade", swept=_is_swept).sort(
        "output"
    )


def _graded(rank: pl.Expr) -> pl.Expr:
    return pl.lit(pl.Series(GRADES, dtype=GRADE)).gather(rank)


def _spends(graph: TransactionGraph, spenders: Integers, wallets: pl.DataFrame) -> pl.DataFrame:
    """Their widths, and their `receiver`: the wallet that gets all, or else a service's own."""
    made, position = spans(graph.first_output, spenders)
    paid = pl.DataFrame(
        {
            "spender": spenders[position],
            "owner": graph.owner[made].astype(np.int64),
            "value": graph.value[made],
        }
    ).filter(pl.col("value") > 0)
    share, flags = pl.col("share"), pl.col("flags")
    paid = paid.with_columns(
        share=pl.col("value") / pl.sum("value").over("spender"), outputs=pl.len().over("spender")
    )
    is_change = (flags & col.HOT > 0) & (pl.col("outputs") <= 3)
    receivers = (
        paid.join(wallets, "owner", "left")
        .filter((share == 1) | ((share >= 0.5) & (flags & col.SERVICE > 0)) | is_change)
        .sort("hot", "value", "owner", descending=True, nulls_last=True)
        .unique("spender", keep="first")
        .select("spender", "share", receiver="owner")
    )
    inputs = graph.first_input[spenders + 1] - graph.first_input[spenders]
    widths = {
        "spender": spenders,
        "inputs": inputs,
        "outputs": np.bincount(position, minlength=len(spenders)),
    }
    return pl.DataFrame(widths).join(receivers, "spender", "left")
