"""The sanctioned and abusive addresses on a trace's way."""

from collections.abc import Callable

import polars as pl

from hacktrace.labels import Kind, is_sanctioned
from hacktrace.labels.model import labels_in

_LABEL = pl.Schema(
    {
        **dict.fromkeys(("address", "label", "category", "source"), pl.String()),
        "sanctioned": pl.Boolean(),
    }
)


def flagged_addresses(
    labels: pl.DataFrame, received_by: Callable[[pl.Series], pl.DataFrame]
) -> pl.DataFrame:
    """Each `address` with its `label`, `category` and `source`, whether it is `sanctioned`, and the
    `stolen` amount and `first_time` of what it received."""
    found = labels_in(labels.filter(pl.col("kind").is_in([Kind.ABUSE.value, Kind.THIEF.value])))
    rows = [(f.subject, f.label, f.category, f.source, is_sanctioned(f)) for f in found]
    claims = pl.DataFrame(rows, _LABEL, orient="row")
    claims = claims.sort("sanctioned", descending=True, maintain_order=True)
    received = received_by(claims["address"])
    sent = received.group_by("address", txid="spent_by").agg(sent=pl.sum("stolen"))
    paid = (
        received.group_by("address", "txid")
        .agg(pl.sum("stolen"), pl.min("time"))
        .join(sent, ["address", "txid"], "left")
        # Its own change did not reach it anew.
        .with_columns(pl.col("stolen") - pl.min_horizontal("stolen", pl.col("sent").fill_null(0)))
        .group_by("address")
    )
    return (
        claims.unique("address", keep="first")
        .join(paid.agg(pl.sum("stolen"), first_time=pl.min("time")), "address")
        .filter(pl.col("stolen") > 0)
        .sort("sanctioned", "stolen", "address", descending=[True, True, False])
    )
