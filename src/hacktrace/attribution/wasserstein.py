"""Exact Wasserstein distances between all pairs of samples."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from hacktrace.errors import InputError
from hacktrace.profile.model import Counts, Floats
from hacktrace.runtime.workers import Threads, Workers
lazy from hacktrace.runtime.compiled import kernel

MAX_ORDER = 20
_STEPS_WORTH_COMPILING = 100_000
_DECIMALS = 13  # so that rounding noise cannot tell equal samples apart


def check_order(order: float) -> None:
    if not 1 <= order <= MAX_ORDER:
        raise InputError(f"The Wasserstein order must be from 1 to {MAX_ORDER}, not {order:g}.")


def distance_matrix(
    samples: Sequence[Floats], order: float = 1.0, workers: Workers | None = None
) -> Floats:
    """W_p(F, G) = (∫ |F⁻¹(u) − G⁻¹(u)|^p du)^(1/p) for every pair, with no bins."""
    check_order(order)
    sizes = np.array([len(sample) for sample in samples], dtype=np.int64)
    rising = [np.sort(sample) for sample in samples]
    values = np.concatenate(rising, dtype=np.float64)
    if not sizes.all() or not np.isfinite(values).all():
        raise InputError("A Wasserstein distance needs samples that are finite and not empty.")
    below = np.concatenate([sample.cumsum() for sample in rising]) - values
    arrays = values, below, np.concatenate([[0], np.cumsum(sizes)])
    steps = (np.minimum if order == 1 else np.maximum).outer(sizes, sizes).sum() // 2
    large = bool(steps > _STEPS_WORTH_COMPILING)
    workers = workers or Threads()
    parts = workers.count if large else 1
    task = partial(_every_nth_row, arrays, float(order), parts, large)
    powers = np.empty((len(samples), len(samples)))
    for first, rows in enumerate(workers.map(task, range(parts))):
        powers[first::parts] = rows
    return np.round((powers + powers.T) ** (1 / order), _DECIMALS)


def _every_nth_row(arrays: Any, order: float, stride: int, large: bool, first: int) -> Floats:
    count = len(arrays[-1]) - 1
    rows = np.zeros((len(range(first, count, stride)), count))
    fill: Any = _compiled_fill() if large or _compiled_fill.cache_info().currsize else _fill
    # What comes over a cluster is read-only, and numba would compile for that again.
    fill(*(np.require(array, requirements="W") for array in arrays), order, first, stride, rows)
    return rows


@cache
def _compiled_fill() -> Callable[..., None]:

    return kernel(_fill)


def _fill(
    values: Floats, below: Floats, starts: Counts, p: float, first: int, stride: int, rows: Floats
) -> None:
    """The p-th power of each row's distance to every earlier sample.

    Steps of the shorter sample's quantile function lie over a run of the longer's. For p = 1, where
    the two do not cross, running sums give the area at once, so ever more steps are tried together.
    """
    for row in range(rows.shape[0]):
        case = first + row * stride
        for other in range(case):
            short, n = starts[case], starts[case + 1] - starts[case]
            long, m = starts[other], starts[other + 1] - starts[other]
            if n > m:
                short, n, long, m = long, m, short, n
            # A position in the longer sample is an index, and the share of that value before it.
            done, steps, low, low_share, low_area, total = 0, 1, long, 0.0, 0.0, 0.0
            while done < n:
                steps = min(steps, n - done)
                step, last, reach = short + done, short + done + steps - 1, (done + steps) * m
                whole = int((reach - 0.5) / n)
                high, share = long + whole, (reach - whole * n) / n
                area = below[high] + share * values[high]
                if p == 1 and (values[step] >= values[high] or values[last] <= values[low]):
                    levels = below[last] - below[step] + values[last]
                    total += abs(area - low_area - levels * m / n)
                    done, steps = done + steps, 2 * steps
                elif steps > 1:
                    steps //= 2
                    continue
                else:
                    for at in range(low, high + 1):
                        width = (share if at == high else 1.0) - (low_share if at == low else 0.0)
                        gap = abs(values[at] - values[step])
                        total += width * (gap if p == 1 else math.pow(gap, p))
                    done += 1
                low, low_share = (high + 1, 0.0) if share == 1 else (high, share)
                low_area = area
            rows[row, other] = total / m
