"""Fees that a statement lists beside its payments, as rows of their own."""

import polars as pl


def with_fee_rows(
    rows: pl.DataFrame, about: pl.DataFrame, owners: pl.Series, fees: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each fee follows its payment. `about` is as in `Statement.rows`."""
    both = rows.hstack(about).with_columns(place=2 * pl.col("place")).with_row_index("at")
    charged = both.with_columns(
        sender=owners,
        receiver=pl.lit(None, pl.String),
        amount=fees,
        txid=pl.lit(None, pl.String),
        pays=True,
        place=pl.col("place") + 1,
    )
    both = pl.concat([both, charged.filter(fees > 0)]).sort("at", maintain_order=True)
    return both.select(rows.columns), both.select(about.columns)
