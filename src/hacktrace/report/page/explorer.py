"""What the graph needs to search for a place and to show the path from the theft to it.

A path runs over *stops*: the outputs of a theft traced on the chain, and otherwise its
sources and transfers.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from hacktrace.money.columns import as_decimal
from hacktrace.profile.model import Profile
from hacktrace.report.findings import Theft
from hacktrace.report.graph.forest import depths, nearest_marked
from hacktrace.report.graph.layout import Layout
from hacktrace.report.graph.routes import funding_transfers
from hacktrace.report.page.lead_tables import role_names
from hacktrace.report.page.table import outpoint
from hacktrace.trace.model import Trace
from hacktrace.trace.paths import Paths


def explorer_tables(
    theft: Theft, layouts: Sequence[Layout], limit: int
) -> tuple[dict[str, pl.DataFrame], int]:
    """At most `limit` stops, largest first, and their nodes; and how many stops are left out."""
    profile, unit = theft.profile, theft.profile.subnetwork.unit
    stops = _outputs(theft.trace, profile) if theft.trace else _transfers(profile)
    kept = _largest(stops, limit)
    rows = kept["node"].drop_nulls().unique().sort()
    nodes = profile.nodes[rows].select(
        "label",
        "reason",
        as_decimal(pl.col("received", "sent", "balance"), unit),
        pl.col("rho").round(3),
        name="node",
        kind=role_names(),
        **{f"mark{n}": layout.mark_of[rows.to_numpy()] for n, layout in enumerate(layouts)},
    )
    kept = kept.with_columns(
        as_decimal(pl.col("amount"), unit),
        node=pl.when(pl.col("node").is_not_null()).then(rows.search_sorted(kept["node"])),
    )
    return {"nodes": nodes, "stops": kept}, stops.height - kept.height


def _transfers(profile: Profile) -> pl.DataFrame:
    transfers, nodes, funding = profile.transfers, profile.nodes, funding_transfers(profile)
    is_first = funding == np.arange(len(funding))
    starts = transfers.filter(is_first).group_by(node="sender").agg(pl.sum("amount")).sort("node")
    start_of = starts["node"].search_sorted(transfers["sender"]).to_numpy()
    parent = np.append(
        np.arange(starts.height), np.where(is_first, start_of, funding + len(starts))
    )
    payments = transfers.select("time", "amount", node="receiver", reference="txid")
    largest = pl.col("amount").rank("ordinal", descending=True).over("node") == 1
    return pl.concat([starts, payments], how="diagonal").with_columns(
        name=pl.lit(nodes["node"]).gather("node"),
        parent=parent,
        hops=depths(parent),
        rests=pl.when(largest).then(pl.lit(nodes["balance"]).gather("node")),
    )


def _outputs(trace: Trace, profile: Profile) -> pl.DataFrame:
    rows = profile.nodes.select("node").with_row_index("row")
    return trace.outputs.join(rows, on="node", how="left", maintain_order="left").select(
        "hops",
        "time",
        "detail",
        name="address",
        node="row",
        parent=Paths(trace).parent,
        amount="stolen",
        reference=outpoint(),
        rests=pl.when(pl.col("fate") != "moved").then("stolen"),
    )


def _largest(stops: pl.DataFrame, limit: int) -> pl.DataFrame:
    """Each stop's `parent` becomes its nearest ancestor that is kept, or null."""
    ranked = stops.with_row_index("row").sort("amount", descending=True, maintain_order=True)
    # Half of the room is for the stops where most money `rests`, however small the payment to it.
    resting = (pl.col("rests").rank("ordinal", descending=True) <= limit // 2).fill_null(False)
    kept = ranked.filter(resting | ((~resting).cum_sum() <= limit - resting.sum()))
    rows, parent = kept["row"].to_numpy(), stops["parent"].to_numpy()
    position = np.full(stops.height, -1)
    position[rows] = np.arange(len(rows))
    above = position[nearest_marked(parent, position >= 0)[parent[rows]]]
    above[parent[rows] == rows] = -1
    return kept.with_columns(parent=pl.Series(above).replace(-1, None)).drop("row", "rests")
