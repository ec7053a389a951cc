"""The daily series at all 49 thresholds, from one pass over the transfers."""

from typing import NamedTuple

import numpy as np

from hacktrace.profile.columns import Amounts, totals
from hacktrace.profile.model import NEVER, RHO, AmountInPlay, Counts, Series


class Moments(NamedTuple):
    """The mean and variance of AIP from the day before the theft, scaled to exact integers.

    In floating point a quiet day could get a tiny slope, and `second_diff` divides by the slope.
    """

    means: list[int]
    variances: list[int]


def daily_series(
    days: Counts, out_of: Counts, into: Counts, amounts: Amounts, stolen: int, form: AmountInPlay
) -> tuple[Series, Moments]:
    """AIP(r, t) = 1 − (fees + what the terminal nodes hold after day t) / H.

    That is the `net` form, a departure. The paper's `gross` form subtracts all that the terminal
    nodes received, which counts a coin again each time it passes between two of them. `out_of` and
    `into` are the `terminal_from` of each transfer's two ends, and −1 for a fee.
    """
    length = int(days.max(initial=0)) + 1
    shape, cells = (NEVER + 1, length), (NEVER + 1) * length
    arrivals = np.bincount((into * length + days)[into >= 0], minlength=cells).reshape(shape)
    gone = totals(amounts, into.clip(0) * length + days, cells)  # fees leave at every threshold
    if form == "net":
        gone -= totals(amounts, out_of * length + days, cells)
    gone = gone.reshape(shape)[:NEVER]
    # Python's integers are slow, so they serve only the thresholds and days that change something.
    rows, columns = ((gone != 0).max(axis) for axis in (1, 0))
    rows[0] = columns[0] = True
    row, column = rows.cumsum() - 1, columns.cumsum() - 1
    gone = gone[rows][:, columns].cumsum(axis=0).cumsum(axis=1).astype(object)
    in_play, repeats = np.clip(stolen - gone, 0, stolen), np.bincount(row).astype(object)
    means, whole = repeats @ in_play, len(RHO) * stolen
    variances = len(RHO) * (repeats @ (in_play * in_play)) - means * means
    ttn = arrivals[:NEVER].cumsum(axis=0)
    series = Series(
        aip=(in_play / stolen).astype(np.float64)[:, column][row],
        aip_mean=(means / whole).astype(np.float64)[column],
        aip_std=np.sqrt((variances / whole**2).astype(np.float64))[column],
        ttn=ttn,
        ttn_mean=ttn.mean(axis=0),
        transfers=arrivals.sum(axis=0),
    )
    return series, Moments([whole, *means[column]], [0, *variances[column]])
