"""The twelve traits of a cash-out, each measured on samples of its exits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hacktrace.attribution.exits import HALF_DAY, Exits
from hacktrace.profile.model import Floats

DRAWS = 48
_TINY_GAP = 0.2
_CYCLES = np.arange(2, 20, 0.25, dtype=np.float32)


class Samples:
    """One row a sample of the exits, in time order. Dust is seldom drawn."""

    def __init__(self, exits: Exits, size: int) -> None:
        keys = np.random.default_rng(size).random((DRAWS, len(exits.days)))
        keys /= np.maximum(exits.weights, 1e-12)
        drawn = np.sort(np.argpartition(keys, size - 1, axis=1)[:, :size], axis=1)
        self.days = exits.days[drawn]
        self.values = (exits.values / exits.weights.clip(1e-12))[drawn]
        self.rest, self.hops, self.peels, self.merged = exits.routes.T[:, drawn]
        self.core = _without_strays(self.days)
        self.first, self.width = self.core[:, 0], np.ptp(self.core, axis=1)

    @cached_property
    def gaps(self) -> Floats:
        """Between the exits of the core, as multiples of their mean."""
        gaps = np.diff(self.core, axis=1) + 1e-9
        return np.asarray(gaps / gaps.mean(axis=1, keepdims=True))


def _without_strays(days: Floats) -> Floats:
    """The middle three quarters of each sample, or another three if they lie far closer."""
    strays = (days.shape[1] + 2) // 8 * 2
    runs = np.lib.stride_tricks.sliding_window_view(days, days.shape[1] - strays, axis=1)
    widths = runs[:, :, -1] - runs[:, :, 0] + HALF_DAY
    widths[:, strays // 2] /= 3
    return np.asarray(runs[np.arange(len(days)), widths.argmin(axis=1)])


def tempo(samples: Samples, progress: float = 1.0) -> Floats:
    """The mean day of the exits. If they are only a share, the rest follow at the same pace."""
    after_first = samples.core.mean(axis=1) - samples.first
    return np.asarray(np.log(samples.first + after_first / progress + HALF_DAY))


def _wait(samples: Samples) -> Floats:
    """The wait against the width. Beyond twenty to one either way, more tells nothing."""
    floor = (samples.first + samples.width) / 20
    # These hours make a cash-out of a day or so read as one without a wait, however it falls.
    return np.asarray(np.log((samples.first + floor + 0.25) / (samples.width + floor + 1)))


def _lean(samples: Samples) -> Floats:
    """Below 0 if the exits crowd at the start, above 0 if at the end."""
    middle = samples.core.mean(axis=1) - samples.first - samples.width / 2
    return np.asarray(middle / (samples.width + HALF_DAY))


def _bursts(samples: Samples) -> Floats:
    """0 for exits at random times, 1 for a few sharp bursts."""
    gaps = samples.gaps
    count = gaps.shape[1]
    unequal = np.abs(gaps - 1).mean(axis=1) / 2
    by_chance, most = (1 - 1 / count) ** count, 1 - 1 / count
    # With two or three exits a burst, the gaps are hardly unequal, but many are tiny.
    tiny = (np.exp(-gaps / _TINY_GAP).mean(axis=1) * (1 + _TINY_GAP)) - _TINY_GAP
    uneven = (unequal - by_chance) / max(most - by_chance, 0.25)
    return np.asarray(np.maximum((uneven + tiny) / 2, -0.05))


def _pause(samples: Samples) -> Floats:
    """The longest pause as a share of the width, above what chance would leave."""
    count = samples.gaps.shape[1]
    by_chance = (1 / np.arange(1, count + 1)).mean()
    return np.asarray((samples.gaps.max(axis=1) / count - by_chance) / max(1 - by_chance, 0.25))


def _rhythm(samples: Samples) -> Floats:
    """How well the best period fits: 0 as by chance, 1 if every exit is on the beat."""
    place = (samples.days - samples.first[:, None]) / (samples.width[:, None] + 1e-9)
    # Evenly spaced exits would fit a beat of one exit each.
    cycles = _CYCLES[: 1 + np.searchsorted(_CYCLES, 0.7 * samples.gaps.shape[1])]
    fit = _concentration(place.astype(np.float32)[:, None, :] * cycles[:, None]).max(axis=1)
    by_chance = 1 - np.exp(-4.3 / samples.days.shape[1])
    # Two bursts fit some period too, but one pause is no rhythm.
    repeats = np.clip(3 * (0.8 - samples.gaps.max(axis=1) / samples.gaps.shape[1]), 0, 1)
    return np.asarray(repeats * (fit - by_chance) / (1 - by_chance), dtype=np.float64)


def _hours(samples: Samples) -> Floats:
    """0 for exits around the clock, 1 for all at one time of day."""
    size = samples.days.shape[1]
    return np.asarray((size * _concentration(samples.days) - 1) / (size - 1))


def _large_first(samples: Samples) -> Floats:
    """How far the exits by value run ahead of the exits by count."""
    place = np.linspace(0.5, -0.5, samples.days.shape[1])
    return np.asarray(samples.values @ place / samples.values.sum(axis=1))


def _dwell(samples: Samples) -> Floats:
    """0 if coins pass straight through their last wallet, ½ for a day's rest, 1 for weeks."""
    return np.asarray((samples.rest / (samples.rest + 1)).mean(axis=1))


def _hops(samples: Samples) -> Floats:
    return np.asarray(np.log(samples.hops).mean(axis=1))


def _peeling(samples: Samples) -> Floats:
    return np.asarray((samples.peels >= 2).mean(axis=1))


def _merging(samples: Samples) -> Floats:
    return np.asarray(samples.merged.mean(axis=1))


def _concentration(turns: NDArray[np.floating]) -> Floats:
    angles = 2 * np.pi * turns
    return np.asarray(np.cos(angles).mean(axis=-1) ** 2 + np.sin(angles).mean(axis=-1) ** 2)


@dataclass(frozen=True)
class Trait:
    name: str
    measure: Callable[[Samples], Floats]
    within: float
    """How much it usually differs between the thefts of one group, as a standard deviation."""
    between: float
    """How much it differs between groups that do not share it."""
    shared: float
    """The chance that two different groups share it."""
    loose: float
    """The chance that it is no habit at all, and differs as much inside a group as between."""
    lapse: float = 0.0
    """The chance that thefts of one group are plainly unlike in it. It caps what the trait can
    say against them, so that the route alone, which tools and tracing shape, splits no group."""
    needs_days: float = 0.0
    """It says little about exits that last fewer days than this."""
    needs_exits: float = 1.5
    """Nor about fewer exits than this, however little the samples differ."""


TRAITS = (
    # name, measure, within, between, shared, loose, lapse
    Trait("tempo", tempo, 0.38, 1.8, 0.25, 0.01),
    Trait("wait", _wait, 0.25, 1.5, 0.35, 0.01),
    Trait("lean", _lean, 0.04, 0.10, 0.6, 0.1, 0.02, needs_days=2),
    Trait("bursts", _bursts, 0.08, 0.35, 0.55, 0.05, needs_days=4, needs_exits=5),
    Trait("pause", _pause, 0.07, 0.3, 0.8, 0.05, 0.005, needs_days=4),
    Trait("rhythm", _rhythm, 0.1, 0.4, 0.6, 0.05, needs_days=4, needs_exits=6),
    Trait("hours", _hours, 0.1, 0.3, 0.85, 0.2, 0.01, needs_days=6),
    Trait("large_first", _large_first, 0.04, 0.1, 0.85, 0.2, 0.05),
    Trait("dwell", _dwell, 0.13, 0.3, 0.7, 0.3, 0.05),
    Trait("hops", _hops, 0.2, 0.5, 0.7, 0.3, 0.1),
    Trait("peeling", _peeling, 0.13, 0.45, 0.75, 0.1, 0.004, needs_exits=4),
    Trait("merging", _merging, 0.13, 0.45, 0.8, 0.15, 0.02),
)
TRAIT_NAMES = tuple(trait.name for trait in TRAITS)
WITHIN = np.array([trait.within for trait in TRAITS])
BETWEEN = np.array([trait.between for trait in TRAITS])
