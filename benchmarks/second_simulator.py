"""Simulated thefts that share no code with `hacktrace.simulate`, and shaped no setting.

The loot goes to a few holding wallets, and each exit leaves one by up to two more hops. A style
sets only the days of the exits: half of the thefts in every style also peel.
"""

from itertools import count, pairwise

import numpy as np
import polars as pl

from hacktrace import build_subnetwork
from hacktrace.money.columns import TIME
from hacktrace.money.unit import BITCOIN


def _wait(rng, size):
    delays = rng.exponential(rng.uniform(1, 4), size)
    return rng.uniform(180, 540) + np.where(
        rng.random(size) < 0.15, rng.uniform(0, 60, size), delays
    )


def _waves(rng, size):
    return rng.uniform(20, 50) * rng.integers(1, rng.integers(5, 9), size) + rng.uniform(0, 2, size)


def _two_phases(rng, size):
    later = rng.uniform(120, 300) + rng.exponential(4, size)
    return np.where(rng.random(size) < 0.5, rng.exponential(2, size), later)


EXIT_DAYS = {
    "leak": lambda rng, size: rng.uniform(0.5, rng.uniform(90, 400), size),
    "late": lambda rng, size: rng.uniform(60, 150) + rng.uniform(0, rng.uniform(80, 200), size),
    "rush": lambda rng, size: rng.exponential(rng.uniform(0.7, 3), size) + 0.05,
    "wait": _wait,
    "waves": _waves,
    "two_phases": _two_phases,
}


def simulate(style, seed):
    rng = np.random.default_rng([list(EXIT_DAYS).index(style), seed])
    size = int(np.exp(rng.uniform(np.log(12), np.log(600))))
    days = np.sort(EXIT_DAYS[style](rng, size))
    amounts = (rng.lognormal(0, rng.uniform(0.4, 1.3), size) * 1e7).astype(int) + 1000
    holders = rng.integers(0, rng.integers(1, 6), size)
    fresh = map(str, count())
    exchanges = [next(fresh) for _ in range(rng.integers(2, 9))] if rng.random() < 0.5 else None
    rows = []
    for holder in np.unique(holders):
        own = holders == holder
        wallet, left = next(fresh), int(amounts[own].sum() * rng.uniform(1, 1.1))
        rows.append((rng.uniform(0, 0.02), "source", wallet, left))
        for day, amount in zip(days[own], amounts[own].tolist(), strict=True):
            rests = rng.exponential(0 if seed % 2 else 0.1, rng.integers(0, 3))
            times = [*np.sort(np.maximum(day - rests, 0.03)), day]
            end = str(rng.choice(exchanges)) if exchanges else next(fresh)
            hops = pairwise([wallet, *(next(fresh) for _ in rests), end])
            if rng.random() > 0.05:  # the others are missing
                rows += [(time, *hop, amount) for time, hop in zip(times, hops, strict=True)]
            left -= amount
            if seed % 2:
                rows.append((day, wallet, wallet := next(fresh), left))
    for at in rng.integers(len(rows), size=len(rows) // 33):
        stray = int(rng.integers(500, 50_000))
        rows.append((rng.uniform(0, 1.2 * days[-1]), rows[at][2], next(fresh), stray))
    table = pl.DataFrame(rows, ["day", "sender", "receiver", "amount"], orient="row")
    time = (rng.uniform(1.4e9, 1.7e9) + pl.col("day") * 86_400) * 1e6
    transfers = table.with_columns(time=time.cast(pl.Int64).cast(TIME))
    return build_subnetwork(f"{style}-{seed}", BITCOIN, transfers)
