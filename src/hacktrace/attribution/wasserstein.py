"""Exact Wasserstein distances between all pairs of samples."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from hacktrace.errors import InputError
from hacktrace.profile.model import Counts, Floats
from hacktrace.runtime.workers import Threads, Workers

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
    values = np.concatenate([np.sort(sample) for sample in samples], dtype=np.float64)
    if not sizes.all() or not np.isfinite(values).all():
        raise InputError("A Wasserstein distance needs samples that are finite and not empty.")
    starts = np.concatenate([[0], np.cumsum(sizes)])
    steps = (np.minimum if order == 1 else np.maximum).outer(sizes, sizes).sum() // 2
    large = bool(steps > _STEPS_WORTH_COMPILING)
    workers = workers or Threads()
    parts = workers.count if large else 1
    task = partial(_every_nth_row, values, starts, float(order), parts, large)
    powers = np.empty((len(samples), len(samples)))
    for first, rows in enumerate(workers.map(task, range(parts))):
        powers[first::parts] = rows
    return np.round((powers + powers.T) ** (1 / order), _DECIMALS)


def _every_nth_row(
    values: Floats, starts: Counts, order: float, stride: int, large: bool, first: int
) -> Floats:
    count = len(starts) - 1
    sums = np.concatenate([np.cumsum(sample) for sample in np.split(values, starts[1:-1])])
    rows = np.zeros((len(range(first, count, stride)), count))
    fill = _compiled_fill() if large or _compiled_fill.cache_info().currsize else _fill
    fill(values.copy(), sums - values, starts.copy(), order, first, stride, rows)
    return rows


@cache
def _compiled_fill() -> Callable[..., None]:
    from hacktrace.runtime.compiled import kernel

    return kernel(_fill)


def _fill(
    values: Floats,
    below: Floats,
    starts: Counts,
    order: float,
    first: int,
    stride: int,
    rows: Floats,
) -> None:
    """The p-th power of each row's distance to every earlier sample.

    Each step of the shorter sample's quantile function lies over a run of the longer's. For p = 1,
    where the two do not cross, running sums give the area at once: a pair costs the shorter's
    length.
    """
    for row in range(rows.shape[0]):
        case = first + row * stride
        for other in range(case):
            short, n = starts[case], starts[case + 1] - starts[case]
            long, m = starts[other], starts[other + 1] - starts[other]
            if n > m:
                short, n, long, m = long, m, short, n
            # A position in the longer sample is an index, plus a remainder in n-ths of one.
            whole, part, nth = m // n, m % n, 1.0 / n
            index, remainder, area, total = long, 0, 0.0, 0.0
            for step in range(short, short + n):
                level, low, low_remainder, low_area = values[step], index, remainder, area
                remainder += part
                carry = int(remainder >= n)
                index, remainder = index + whole + carry, remainder - carry * n
                high = index - int(remainder == 0)
                covered = remainder * nth if remainder else 1.0
                area = below[high] + covered * values[high]
                if order == 1 and (level - values[low]) * (level - values[high]) >= 0:
                    total += abs(area - low_area - level * m * nth)
                    continue
                for at in range(low, high + 1):
                    width = covered if at == high else 1.0
                    if at == low:
                        width -= low_remainder * nth
                    gap = abs(values[at] - level)
                    total += width * (gap if order == 1 else math.pow(gap, order))
            rows[row, other] = total / m
