"""Columns as arrays. Profiling uses numpy, since a polars query outlasts a small case's sums."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.subnetwork.model import Role

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Flags = NDArray[np.bool_]
Amounts = NDArray[Any]
"""Exact: 64-bit where no sum can overflow, which is many times faster, or else Python integers."""
_ROLES = tuple(Role)


def amounts_of(column: pl.Series) -> Amounts:
    narrow = column.cast(pl.Int64, strict=False)
    if not narrow.null_count() and np.abs(values := narrow.to_numpy(), dtype=float).sum() < 2**62:
        return values
    return np.array(column.to_list(), dtype=object)


def as_column(name: str, amounts: Amounts) -> pl.Series:
    return pl.Series(name, amounts.tolist() if amounts.dtype == object else amounts, pl.Int128)


def totals(amounts: Amounts, groups: Counts, size: int) -> Amounts:
    """The sum of the amounts in each of the groups 0 to `size` − 1."""
    sums = np.zeros(size, dtype=amounts.dtype)
    np.add.at(sums, groups, amounts)
    return sums


class Roles:
    """Call it with roles, to learn which nodes have any of them."""

    def __init__(self, nodes: pl.DataFrame) -> None:
        self._codes = nodes["role"].cat.physical().to_numpy().astype(np.intp)

    def __call__(self, *roles: Role) -> Flags:
        return np.array([role in roles for role in _ROLES]).take(self._codes)


def ends(transfers: pl.DataFrame, nodes: int) -> tuple[Counts, Counts]:
    """The rows of the senders and receivers. Fees go to the row after the last node."""
    receivers = transfers["receiver"].to_numpy()  # with NaN for null
    return transfers["sender"].to_numpy().astype(int), np.fmin(receivers, nodes).astype(int)


def microseconds(transfers: pl.DataFrame) -> Counts:
    return transfers["time"].to_numpy().view(np.int64)
