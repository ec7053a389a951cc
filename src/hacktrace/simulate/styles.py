"""Cash-out styles: when a simulated thief's exits happen, and how the coins get there.

A style fixes habits, not sizes. Each theft draws its own durations from ranges that span a factor
of two to four, and its amount and number of transfers do not depend on the style.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hacktrace.errors import InputError

Days = NDArray[np.float64]
HOUR = 1 / 24


@dataclass(frozen=True)
class Style:
    name: str
    description: str
    timing: Callable[[Generator, int], Days]
    hops: tuple[int, int] = (0, 2)
    """The fewest and the most wallets between a holding wallet and an exit."""
    dwell_days: float = 2 * HOUR
    """How long coins typically rest in each of those wallets."""
    peels: bool = False
    """Each exit leaves its change in a fresh wallet, so the holding wallet is a chain."""
    shuffles: bool = False
    """Straight after the theft, the coins are split and merged through layers of wallets."""

    def exit_days(self, rng: Generator, count: int) -> Days:
        """When one theft's exits happen, in days after the theft, earliest first."""
        return np.sort(self.timing(rng, count))


def between(rng: Generator, low: float, high: float) -> float:
    """A draw that is uniform on a logarithmic scale."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _steady_leak(rng: Generator, count: int) -> Days:
    return between(rng, 0.5, 4) + between(rng, 120, 420) * rng.beta(1, rng.uniform(1, 1.3), count)


def _wait_then_burst(rng: Generator, count: int) -> Days:
    wait, width = between(rng, 180, 540), between(rng, 3, 9)
    stragglers = rng.random(count) < rng.uniform(0, 0.15)
    return wait + width * np.where(stragglers, rng.uniform(1, 5, count), rng.random(count))


def _immediate_rush(rng: Generator, count: int) -> Days:
    return between(rng, 1, 4) * HOUR + between(rng, 0.5, 1.8) * rng.gamma(1.5, 1, count)


def _periodic_waves(rng: Generator, count: int) -> Days:
    period, waves = between(rng, 22, 45), int(rng.integers(5, 10))
    starts = period * (np.arange(waves) + rng.uniform(0.3, 1) + rng.normal(0, 0.04, waves))
    return starts[rng.permutation(count) % waves] + between(rng, 0.7, 2) * rng.random(count)


def _peel_chain(rng: Generator, count: int) -> Days:
    steps = np.cumsum(rng.gamma(3, 1, count))
    return between(rng, 0.2, 1) + between(rng, 14, 45) * steps / float(steps[-1])


def _mixer_first(rng: Generator, count: int) -> Days:
    return between(rng, 20, 45) + between(rng, 6, 16) * rng.gamma(2, 1, count)


def _two_bursts(rng: Generator, count: int) -> Days:
    early, late = between(rng, 2, 7), between(rng, 100, 300)
    first = rng.permutation(count) < count * rng.uniform(0.35, 0.65)
    return np.where(first, early, late) + between(rng, 2, 6) * rng.random(count)


def _slow_ramp(rng: Generator, count: int) -> Days:
    return between(rng, 60, 170) * rng.beta(rng.uniform(2.5, 4), 1, count)


def _fading(rng: Generator, count: int) -> Days:
    return between(rng, 0.1, 0.5) + between(rng, 6, 18) * rng.weibull(rng.uniform(0.8, 1), count)


def _late_leak(rng: Generator, count: int) -> Days:
    return between(rng, 300, 750) + between(rng, 150, 450) * rng.random(count)


def _weekly_batches(rng: Generator, count: int) -> Days:
    weeks = round(between(rng, 6, 15))
    starts = rng.uniform(2, 7) + 7 * (rng.permutation(count) % weeks)
    return starts + between(rng, 3, 8) * HOUR * rng.random(count)


def _pause_then_dump(rng: Generator, count: int) -> Days:
    return between(rng, 12, 36) + between(rng, 0.3, 1) * rng.random(count)


STYLES = {
    style.name: style
    for style in (
        Style(
            "steady_leak",
            "leaks out evenly for 4 to 14 months",
            _steady_leak,
            hops=(1, 3),
            dwell_days=6 * HOUR,
        ),
        Style("wait_then_burst", "waits 6 to 18 months, then exits in days", _wait_then_burst),
        Style(
            "immediate_rush",
            "exits within days of the theft",
            _immediate_rush,
            dwell_days=HOUR / 2,
        ),
        Style("periodic_waves", "exits in 5 to 9 waves, about a month apart", _periodic_waves),
        Style(
            "peel_chain",
            "peels exits off long chains for 2 to 6 weeks",
            _peel_chain,
            hops=(0, 0),
            peels=True,
        ),
        Style(
            "mixer_first",
            "shuffles the coins at once, rests for 3 to 6 weeks, then exits over weeks",
            _mixer_first,
            shuffles=True,
        ),
        Style("two_bursts", "exits half in the first days and half months later", _two_bursts),
        Style("slow_ramp", "starts slowly and speeds up for 2 to 6 months", _slow_ramp, (1, 3)),
        Style("fading", "starts at once and tails off over weeks", _fading),
        Style(
            "late_leak",
            "waits 10 to 25 months, then peels exits off for 5 to 15 more",
            _late_leak,
            hops=(0, 1),
            peels=True,
        ),
        Style("weekly_batches", "exits on one day a week for 6 to 15 weeks", _weekly_batches),
        Style(
            "pause_then_dump",
            "waits 2 to 5 weeks, then exits within a day",
            _pause_then_dump,
            dwell_days=HOUR / 2,
        ),
    )
}
PAPER_STYLES = ("steady_leak", "wait_then_burst")
"""The paper's groups Alpha and Beta."""
TUNING_STYLES = tuple(STYLES)[:6]
HELD_OUT_STYLES = tuple(STYLES)[6:]
"""Set aside for measuring accuracy: no setting of the attribution model was chosen on them."""


def style_named(name: str) -> Style:
    if name not in STYLES:
        raise InputError(f"There is no style {name!r}. The styles are: {', '.join(STYLES)}.")
    return STYLES[name]
