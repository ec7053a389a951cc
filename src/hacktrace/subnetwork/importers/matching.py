"""Finding the rows of two tables that are one transfer."""

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

SECOND, MINUTE, DAY = (timedelta(seconds=n) // timedelta.resolution for n in (1, 60, 86_400))
PAYMENT = ("sender", "receiver", "amount")
PAIRS = pl.Schema({"first": pl.UInt32(), "second": pl.UInt32()})


def time_step(ticks: pl.Series) -> int:
    """How exactly a file gives its times, in microseconds."""
    return next((step for step in (DAY, MINUTE, SECOND) if (ticks % step == 0).all()), 1)


def window(step: int) -> tuple[int, int]:
    """How far the true time can be from one that was cut or rounded. Nobody rounds a date up."""
    return 0 if step == DAY else -(step // 2), step - 1


def pair_up(
    first: pl.DataFrame, second: pl.DataFrame, same: Sequence[str], within: tuple[int, int]
) -> pl.DataFrame:
    """As many pairs of `id` as can be, with each row in at most one.

    The rows of a pair agree in the columns `same`, and the first's `tick` less the second's lies
    `within` the limits.
    """
    if first.is_empty() or second.is_empty():
        return PAIRS.to_frame()
    exact, nth = [*same, "tick"], pl.int_range(pl.len()).over(*same, "tick").alias("nth")
    one, other = first.select(*exact, nth, first="id"), second.select(*exact, nth, second="id")
    pairs = one.join(other, [*exact, "nth"], nulls_equal=True).select(PAIRS.names())

    def rest() -> tuple[pl.DataFrame, pl.DataFrame]:
        return unpaired(first, pairs["first"]), unpaired(second, pairs["second"])

    pairs = pl.concat([pairs, _near(*rest(), same, within)])
    # Daily payments that each take a day pair up exactly too, but leave over the first and last.
    one, other = rest()
    if (stuck := one.join(other, same, "semi", nulls_equal=True)).height:
        one, other = (rows.join(stuck, same, "semi", nulls_equal=True) for rows in (first, second))
        others = pairs.filter(~pl.col("first").is_in(one["id"].implode()))
        pairs = max(pairs, pl.concat([others, _near(one, other, same, within)]), key=len)
    return pairs.sort("second")


def unpaired(rows: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    return rows.filter(~pl.col("id").is_in(ids.implode()))


def side_by_side(pairs: pl.DataFrame, first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
    """The columns of the second row end in `_2`."""
    both = pairs.join(first, left_on="first", right_on="id", maintain_order="left")
    return both.join(second, left_on="second", right_on="id", suffix="_2", maintain_order="left")


def _near(
    first: pl.DataFrame, second: pl.DataFrame, same: Sequence[str], within: tuple[int, int]
) -> pl.DataFrame:
    """With both in time order, pairing the earliest that fit leaves the fewest over."""
    kinds = first.select(same).unique().with_row_index("kind")
    kinds = kinds.join(second, same, "semi", nulls_equal=True)
    ones, others = (
        rows.join(kinds, same, nulls_equal=True, maintain_order="left")["kind", "tick", "id"]
        .sort("kind", "tick", maintain_order=True)
        .iter_rows()
        for rows in (first, second)
    )
    one, other, pairs = next(ones, None), next(others, None), []
    while one and other:
        if one[:2] < (other[0], other[1] + within[0]):
            one = next(ones, None)
        elif one[:2] > (other[0], other[1] + within[1]):
            other = next(others, None)
        else:
            pairs.append((one[2], other[2]))
            one, other = next(ones, None), next(others, None)
    return pl.DataFrame(pairs, PAIRS, orient="row")
