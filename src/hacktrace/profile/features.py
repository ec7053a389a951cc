"""The paper's eight features. Each is a sample of numbers."""

import math
from itertools import pairwise

import numpy as np

from hacktrace.money.unit import Unit
from hacktrace.profile.columns import Amounts, Flags
from hacktrace.profile.model import Counts, Floats, Series
from hacktrace.profile.series import Moments


def eight_features(
    flows: Amounts, is_source: Flags, by_rho: Counts, series: Series, moments: Moments, unit: Unit
) -> tuple[dict[str, Floats], dict[str, int]]:
    """The samples, and how many undefined terms (log 0, division by 0) each one dropped.

    - `log_balance`: log(received − sent), where that is positive.
    - `in_degree`, `out_degree`: received and sent, over all nodes but the sources.
    - `terminals_by_rho`: the number of terminal nodes at each threshold.
    - `ttn`: transfers to terminal nodes on each day, averaged over the thresholds.
    - `lda`: log(mean AIP(t + 1) / mean AIP(t)), where the mean is 1 before day 0.
    - `second_diff`: (LDA(t + 1) − LDA(t)) / LDA(t).
    - `ldst`: log(var AIP(t + 1) / var AIP(t)), where the variance is 0 before day 0.
    """

    def in_unit(amounts: Amounts) -> Floats:
        # Sorted, so that the names of the nodes leave no mark on a sample.
        return np.sort(amounts.astype(np.float64)) / 10.0**unit.decimals

    (received, sent), lda = flows, _log_ratios(moments.means)
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = {
            "log_balance": np.log(in_unit(received - sent)),
            "in_degree": in_unit(received[~is_source]),
            "out_degree": in_unit(sent[~is_source]),
            "terminals_by_rho": by_rho.astype(np.float64),
            "ttn": series.ttn_mean,
            "lda": lda,
            "second_diff": np.diff(lda) / lda[:-1],
            "ldst": _log_ratios(moments.variances),
        }
    defined = {name: values[np.isfinite(values)] + 0.0 for name, values in terms.items()}
    dropped = {name: len(terms[name]) - len(defined[name]) for name in terms}
    return {name: v if len(v) else np.zeros(1) for name, v in defined.items()}, dropped


def _log_ratios(values: list[int]) -> Floats:
    return np.array([_log_ratio(after, before) for before, after in pairwise(values)])


def _log_ratio(after: int, before: int) -> float:
    if not after or not before:
        return math.nan
    change = (after - before) / before
    # log1p keeps a change of one wei; log keeps a fall to almost nothing.
    return math.log1p(change) if abs(change) < 0.5 else math.log(after / before)
