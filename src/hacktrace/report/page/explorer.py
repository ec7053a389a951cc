"""What the graph needs to search for a place and to show the path from the theft to it.

A path runs over *stops*: the outputs or transfers of a trace, after the senders that start one.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from hacktrace.money.columns import as_decimal
from hacktrace.report.graph.layout import Layout
from hacktrace.report.page.lead_tables import role_names
from hacktrace.report.page.table import outpoint
from hacktrace.trace.forest import nearest_marked
from hacktrace.trace.model import Trace


def explorer_tables(
    trace: Trace, layouts: Sequence[Layout], limit: int
) -> tuple[dict[str, pl.DataFrame], int]:
    """At most `limit` stops, largest first, and their nodes; and how many stops are left out."""
    profile, unit = trace.profile, trace.subnetwork.unit
    stops = _stops(trace)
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


def _stops(trace: Trace) -> pl.DataFrame:
    outputs, parents = trace.outputs, trace.parents
    opens = pl.Series(parents == np.arange(len(parents))) & outputs["sender"].is_not_null()
    starts = outputs.filter(opens).group_by(node="sender").agg(pl.sum("stolen")).sort("node")
    start_of = starts["node"].search_sorted(outputs["sender"]).to_numpy()
    ends = trace.ends.group_by("row").agg(pl.sum("stolen"))
    rests = pl.repeat(None, outputs.height, dtype=outputs["stolen"].dtype, eager=True)
    stops = pl.concat(
        [
            starts.with_columns(address="node", hops=pl.lit(0, pl.Int64)),
            outputs.with_columns(rests=rests.scatter(ends["row"], ends["stolen"])),
        ],
        how="diagonal",
    )
    rows = trace.profile.nodes.select("node").with_row_index("row")
    return stops.join(rows, on="node", how="left", maintain_order="left").select(
        *("hops", "time", "detail", "rests"),
        name="address",
        node="row",
        parent=np.append(
            np.arange(starts.height), np.where(opens, start_of, parents + starts.height)
        ),
        amount="stolen",
        reference=outpoint(),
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
