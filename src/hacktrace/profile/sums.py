"""Exact sums of amounts: in 64 bits where no sum can overflow, which is several times faster."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray


def narrowed(amounts: pl.Series) -> pl.Series:
    return amounts.cast(pl.Int64) if amounts.abs().sum() < 2**63 else amounts


def totals(amounts: pl.Series, groups: NDArray[Any], size: int) -> NDArray[Any]:
    """The sum of the amounts in each of the groups 0 to `size` − 1."""
    amounts = narrowed(amounts)
    narrow = amounts.dtype == pl.Int64
    values = amounts.to_numpy() if narrow else np.array(amounts.to_list(), dtype=object)
    sums = np.zeros(size, dtype=values.dtype)
    np.add.at(sums, groups, values)
    return sums
