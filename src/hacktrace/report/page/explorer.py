"""What the graph needs to search for a place and to show the path from the theft to it.

A path runs over *stops*: the outputs of a theft traced on the chain, and otherwise the nodes.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from hacktrace.profile.model import Profile
from hacktrace.report.findings import Theft
from hacktrace.report.graph.layout import Layout
from hacktrace.report.graph.routes import Routes, nearest_marked
from hacktrace.report.page.lead_tables import role_names
from hacktrace.report.page.table import outpoint
from hacktrace.subnetwork.files import as_decimal
from hacktrace.trace.model import Trace


def explorer_tables(
    theft: Theft, routes: Routes, layouts: Sequence[Layout], limit: int
) -> tuple[dict[str, pl.DataFrame], int]:
    """At most `limit` stops, largest first, and their nodes; and how many stops are left out."""
    profile, unit = theft.profile, theft.profile.subnetwork.unit
    stops = _outputs(theft.trace, profile) if theft.trace else _nodes(profile, routes)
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


def _nodes(profile: Profile, routes: Routes) -> pl.DataFrame:
    arrival = pl.Series(routes.arrival).replace(-1, None)
    payment = profile.transfers.select(pl.col("time", "amount", "txid").gather(arrival))
    return profile.nodes.select(
        name="node",
        node=pl.int_range(pl.len(), dtype=pl.UInt32),
        parent=routes.parent,
        hops=routes.hops,
        time=payment["time"],
        amount=pl.lit(payment["amount"]).fill_null(pl.col("sent")),
        reference=payment["txid"],
        rests=pl.col("balance") > 0,
        weight=pl.when(pl.col("balance") > 0).then("balance").otherwise("sent"),
    )


def _outputs(trace: Trace, profile: Profile) -> pl.DataFrame:
    from hacktrace.trace.paths import Paths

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
        rests=pl.col("fate") != "moved",
        weight="stolen",
    )


def _largest(stops: pl.DataFrame, limit: int) -> pl.DataFrame:
    """Each stop's `parent` becomes its nearest ancestor that is kept, or null."""
    ranked = stops.with_row_index("row").sort("weight", descending=True, maintain_order=True)
    resting = ranked.filter("rests").head(limit // 2)["row"]
    first = pl.col("row").is_in(resting.implode())
    kept = pl.concat([ranked.filter(first), ranked.filter(~first)]).head(limit)
    rows, parent = kept["row"].to_numpy(), stops["parent"].to_numpy()
    position = np.full(stops.height, -1)
    position[rows] = np.arange(len(rows))
    above = position[nearest_marked(parent, position >= 0)[parent[rows]]]
    above[parent[rows] == rows] = -1
    return kept.with_columns(parent=pl.Series(above).replace(-1, None)).drop(
        "row", "rests", "weight"
    )
