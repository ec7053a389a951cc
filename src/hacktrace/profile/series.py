"""The daily series at all 49 thresholds, from one pass over the transfers."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hacktrace.profile.model import NEVER, RHO, AmountInPlay, Series


@dataclass(frozen=True, eq=False)
class Moments:
    """The mean and variance of amount in play each day, scaled to exact integers.

    In floating point a quiet day could get a tiny slope, and `second_diff` divides by the slope.
    """

    mean_before_theft: int
    means: list[int]
    variances: list[int]


def daily_series(
    nodes: pl.DataFrame, transfers: pl.DataFrame, stolen: int, form: AmountInPlay
) -> tuple[Series, Moments]:
    """AIP(r, t) = 1 − (fees + what the terminal nodes hold after day t) / H.

    That is the `net` form, a departure. The paper's `gross` form subtracts all that the terminal
    nodes received, which counts a coin again each time it passes between two of them.
    """
    days = transfers.select(pl.max("day").fill_null(0)).item() + 1
    bucket = pl.lit(nodes["terminal_from"])
    flows = transfers.select(
        "day",
        "amount",
        into=bucket.gather("receiver").fill_null(0),  # a fee leaves play at every threshold
        out_of=bucket.gather("sender"),
        counted=pl.col("receiver").is_not_null(),
    )
    day, into, amount, count = flows.group_by("day", "into").agg(pl.sum("amount", "counted"))
    gone = np.zeros((NEVER + 1, days), dtype=object)
    gone[into.to_numpy(), day.to_numpy()] = _exact(amount)
    arrivals = np.zeros((NEVER + 1, days), dtype=np.int64)
    arrivals[into.to_numpy(), day.to_numpy()] = count.to_numpy()
    if form == "net":
        day, out_of, amount = flows.group_by("day", "out_of").agg(pl.sum("amount"))
        gone[out_of.to_numpy(), day.to_numpy()] -= _exact(amount)
    in_play = np.clip(stolen - gone[:NEVER].cumsum(axis=0).cumsum(axis=1), 0, stolen)
    means = in_play.sum(axis=0)
    variances = len(RHO) * (in_play * in_play).sum(axis=0) - means * means
    whole = len(RHO) * stolen
    ttn = arrivals[:NEVER].cumsum(axis=0)
    series = Series(
        aip=(in_play / stolen).astype(np.float64),
        aip_mean=(means / whole).astype(np.float64),
        aip_std=np.sqrt((variances / whole**2).astype(np.float64)),
        ttn=ttn,
        ttn_mean=ttn.mean(axis=0),
        transfers=arrivals.sum(axis=0),
    )
    return series, Moments(whole, means.tolist(), variances.tolist())


def _exact(amounts: pl.Series) -> NDArray[np.object_]:
    return np.array(amounts.to_list(), dtype=object)
