"""What a statement's running balance shows: the order of its rows, and the opening balance."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True, eq=False)
class RunningBalance:
    places: pl.Series
    """Each row's place in its account's history. Null where the balances do not show it."""
    ends: pl.DataFrame
    """Each `owner` whose balances add up, with the `opening` and the `closing` one."""
    broken_at: int | None
    """The number of a row at which they do not."""


def follow_balance(rows: pl.DataFrame) -> RunningBalance:
    """`rows` has `row`, `owner`, `time`, `change` and `balance`, which may have gaps.

    The rows of one time can be listed oldest or newest first, whichever way the days run.
    """
    tried = pl.concat(
        _implied(listed).with_columns(way=way)
        for way, listed in enumerate((rows.with_row_index("at"), rows.with_row_index("at")[::-1]))
    )
    fitting = tried.filter(pl.col("misfit").sum().over("owner", "way") == 0)
    ways = fitting.group_by("owner").agg(
        pl.min("way"),
        opening=pl.col("opening").drop_nulls().first(),
        change=pl.col("change").filter(pl.col("way") == pl.min("way")).sum(),
        one_way=pl.n_unique("way") == 1,
        one_opening=pl.col("opening").drop_nulls().n_unique() == 1,
    )
    placed = fitting.join(ways.filter("one_way"), ["owner", "way"], "semi")
    places = rows.with_row_index("at").join(
        placed.filter(pl.col("opening").is_not_null()), "at", "left", maintain_order="left"
    )
    broken = tried.filter("misfit").join(ways, "owner", "anti")
    nearest = broken.filter(pl.len().over("way") == pl.len().over("way").min())
    return RunningBalance(
        places["place"],
        ways.filter("one_opening").select(
            "owner", "opening", closing=pl.col("opening") + pl.col("change")
        ),
        nearest["row"][0] if nearest.height else None,
    )


def _implied(rows: pl.DataFrame) -> pl.DataFrame:
    """The opening balance that each row implies. If the order is right, all imply the same."""
    rows = rows.sort("owner", "time", maintain_order=True).with_row_index("place")
    # Some statements repeat the balance after a day or a transaction on each of its rows.
    repeats = pl.all_horizontal(
        pl.col(c) == pl.col(c).shift(-1) for c in ("owner", "time", "balance")
    )
    opening = pl.when(~repeats.fill_null(False)).then(
        pl.col("balance") - pl.col("change").cum_sum().over("owner")
    )
    earlier = pl.col("opening").forward_fill().shift().over("owner")
    return rows.with_columns(opening=opening).with_columns(
        misfit=(pl.col("opening") != earlier).fill_null(False)
    )
