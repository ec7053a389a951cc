"""The daily series at all 49 thresholds, from one pass over the transfers."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hacktrace.profile.model import NEVER, RHO, AmountInPlay, Counts, Series
from hacktrace.profile.sums import totals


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
    days: int = transfers.select(pl.max("day").fill_null(0)).item() + 1
    day, amounts = transfers["day"], transfers["amount"]
    shape, cells = (NEVER + 1, days), (NEVER + 1) * days

    def cell(side: str) -> Counts:
        # A fee has no receiver, and leaves play at every threshold.
        bucket = nodes["terminal_from"].gather(transfers[side]).fill_null(0)
        return (bucket.cast(pl.Int64) * days + day).to_numpy()

    into = cell("receiver")
    is_transfer = transfers["receiver"].is_not_null().to_numpy()
    arrivals = np.bincount(into[is_transfer], minlength=cells).reshape(shape)
    gone = totals(amounts, into, cells)
    if form == "net":
        gone -= totals(amounts, cell("sender"), cells)
    gone = gone.astype(object).reshape(shape)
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
