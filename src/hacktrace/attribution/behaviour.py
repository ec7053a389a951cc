"""A thief's habits as a few numbers, free of the amount, the date and the number of transfers.

Every trait is measured on many small samples of the exits and then averaged. That puts a theft
with 15,000 transfers on the same footing as one with 100, and the scatter between the samples
says how well each trait is known.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hacktrace.attribution.exits import Exits
from hacktrace.profile.model import Floats

FEWEST_EXITS = 4
FINISHED = 0.4
"""With less than this share cashed out, a theft is still unfolding."""
SAMPLE = 32
DRAWS = 48
_HALF_DAY = 0.5
_TINY_GAP = 0.2
_CYCLES = np.arange(2, 20, 0.25, dtype=np.float32)


class Samples:
    """One row a sample of the exits, in time order. Dust is seldom drawn."""

    def __init__(self, exits: Exits, size: int) -> None:
        keys = np.random.default_rng(size).random((DRAWS, len(exits.days)))
        keys /= np.maximum(exits.weights, 1e-12)
        drawn = np.sort(np.argpartition(keys, size - 1, axis=1)[:, :size], axis=1)
        self.days, self.values = (
            exits.days[drawn],
            (exits.values / exits.weights.clip(1e-12))[drawn],
        )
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
    widths = runs[:, :, -1] - runs[:, :, 0] + _HALF_DAY
    widths[:, strays // 2] /= 3
    return np.asarray(runs[np.arange(len(days)), widths.argmin(axis=1)])


def _tempo(samples: Samples, progress: float = 1.0) -> Floats:
    """The mean day of the exits. If they are only a share, the rest follow at the same pace."""
    after_first = samples.core.mean(axis=1) - samples.first
    return np.asarray(np.log(samples.first + after_first / progress + _HALF_DAY))


def _wait(samples: Samples) -> Floats:
    """The wait against the width. Beyond twenty to one either way, more tells nothing."""
    floor = (samples.first + samples.width) / 20
    # These hours make a cash-out of a day or so read as one without a wait, however it falls.
    return np.log((samples.first + floor + 0.25) / (samples.width + floor + 1))


def _lean(samples: Samples) -> Floats:
    """Below 0 if the exits crowd at the start, above 0 if at the end."""
    middle = samples.core.mean(axis=1) - samples.first - samples.width / 2
    return np.asarray(middle / (samples.width + _HALF_DAY))


def _bursts(samples: Samples) -> Floats:
    """0 for exits at random times, 1 for a few sharp bursts."""
    gaps = samples.gaps
    count = gaps.shape[1]
    unequal = np.abs(gaps - 1).mean(axis=1) / 2
    by_chance, most = (1 - 1 / count) ** count, 1 - 1 / count
    # With two or three exits a burst, the gaps are hardly unequal, but many are tiny.
    tiny = (np.exp(-gaps / _TINY_GAP).mean(axis=1) * (1 + _TINY_GAP)) - _TINY_GAP
    return np.maximum(((unequal - by_chance) / max(most - by_chance, 0.25) + tiny) / 2, -0.05)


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
    return (size * _concentration(samples.days) - 1) / (size - 1)


def _large_first(samples: Samples) -> Floats:
    """How far the exits by value run ahead of the exits by count."""
    place = np.linspace(0.5, -0.5, samples.days.shape[1])
    return np.asarray(samples.values @ place / samples.values.sum(axis=1))


def _concentration(turns: Floats) -> Floats:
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
    needs_days: float = 0.0
    """It says little about exits that last fewer days than this."""
    needs_exits: float = 1.5
    """Nor about fewer exits than this, however little the samples differ."""


TRAITS = (
    Trait("tempo", _tempo, 0.38, 1.8, 0.25, 0.01),
    Trait("wait", _wait, 0.25, 1.5, 0.35, 0.01),
    Trait("lean", _lean, 0.04, 0.10, 0.6, 0.1, 2),
    Trait("bursts", _bursts, 0.08, 0.35, 0.55, 0.05, 4, 5),
    Trait("pause", _pause, 0.07, 0.3, 0.8, 0.05, 4),
    Trait("rhythm", _rhythm, 0.1, 0.4, 0.6, 0.05, 4, 6),
    Trait("hours", _hours, 0.1, 0.3, 0.85, 0.2, 6),
    Trait("large_first", _large_first, 0.04, 0.1, 0.85, 0.2),
    Trait("dwell", lambda s: (s.rest / (s.rest + 1)).mean(axis=1), 0.13, 0.3, 0.7, 0.3),
    Trait("hops", lambda s: np.log(s.hops).mean(axis=1), 0.2, 0.5, 0.7, 0.3),
    Trait("peeling", lambda s: (s.peels >= 2).mean(axis=1), 0.13, 0.45, 0.75, 0.1, 0, 4),
    Trait("merging", lambda s: s.merged.mean(axis=1), 0.13, 0.45, 0.8, 0.15),
)
TRAIT_NAMES = tuple(trait.name for trait in TRAITS)
WITHIN = np.array([trait.within for trait in TRAITS])
_BETWEEN = np.array([trait.between for trait in TRAITS])
_NEEDS_DAYS = np.array([trait.needs_days for trait in TRAITS])
_NEEDS_EXITS = np.array([trait.needs_exits for trait in TRAITS])
_TEMPO, _WAIT, _HOURS = map(TRAIT_NAMES.index, ("tempo", "wait", "hours"))


@dataclass(frozen=True, eq=False)
class Behaviour:
    """One column a trait."""

    traits: Floats
    noise: Floats
    """The variance that comes from seeing only so many exits, over only so many days."""
    resampled: Floats
    """`DRAWS` rows: what the traits might have been, had other exits been seen."""


def measure_behaviour(exits: Exits, progress: float = 1.0) -> Behaviour:
    """Needs `FEWEST_EXITS`. `progress` is the share of the cash-out that these exits cover."""
    count = exits.count
    whole, part = min(SAMPLE, count), min(SAMPLE, max(FEWEST_EXITS - 1, count * 2 // 3))
    samples = Samples(exits, whole)
    measured = _measure(samples)
    traits = _middle_mean(measured)
    # What has not left may yet leave at the same pace, or may be a branch that the data lacks.
    later = _middle_mean(_tempo(samples, progress) - _tempo(samples))
    traits[_TEMPO] += later if progress < FINISHED else later / 2
    scatter = measured if part == whole else _measure(Samples(exits, part))
    # The delete-d jackknife: from samples of `part` exits to the error of all `count`.
    errors = (scatter - scatter.mean(axis=0)) * np.sqrt(part / (count - part))
    brevity = _NEEDS_DAYS / (float(np.median(samples.width)) + 0.01)
    noise = errors.var(axis=0) + _BETWEEN**2 * (brevity**2 / 4 + (_NEEDS_EXITS / count) ** 2)
    noise[[_TEMPO, _WAIT]] += (later / 2) ** 2
    last = float(np.median(samples.core[:, -1]))
    noise[_WAIT] += ((_HALF_DAY + exits.resolution) / (last + 1)) ** 2
    if exits.resolution >= 1:
        noise[_HOURS] += 100
    return Behaviour(traits, noise, traits + errors)


def _measure(samples: Samples) -> Floats:
    return np.column_stack([trait.measure(samples) for trait in TRAITS])


def _middle_mean(rows: Floats) -> Floats:
    """Leaves out the samples that happened to draw many strays."""
    return np.asarray(np.sort(rows, axis=0)[DRAWS // 4 : -DRAWS // 4].mean(axis=0))
