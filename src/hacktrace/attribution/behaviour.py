"""A thief's habits as a few numbers, free of the amount, the date and the number of transfers.

Every trait is measured on many small samples of the exits and then averaged. That puts a theft
with 15,000 transfers on the same footing as one with 100, and the scatter between the samples
says how well each trait is known.
"""

from dataclasses import dataclass

import numpy as np

from hacktrace.attribution.exits import HALF_DAY, Exits
from hacktrace.attribution.traits import BETWEEN, DRAWS, TRAIT_NAMES, TRAITS, Samples, tempo
from hacktrace.profile.model import Floats

FEWEST_EXITS = 4
SAMPLE = 32
_NEEDS_DAYS = np.array([trait.needs_days for trait in TRAITS])
_NEEDS_EXITS = np.array([trait.needs_exits for trait in TRAITS])


@dataclass(frozen=True, eq=False)
class Behaviour:
    """One column a trait."""

    traits: Floats
    noise: Floats
    """The variance that comes from seeing only so many exits, over only so many days."""
    resampled: Floats
    """`DRAWS` rows: what the traits might have been, had other exits been seen."""


def measure_behaviour(exits: Exits, progress: float = 1.0, *, goes_on: bool = False) -> Behaviour:
    """Needs `FEWEST_EXITS`. `progress` is the share of the theft that these exits cover.

    If the theft `goes_on`, the rest is taken to follow at the same pace. Otherwise it may do so or
    be a branch that the data lacks, and the tempo is put halfway, with that much doubt.
    """
    count = exits.count
    whole, part = min(SAMPLE, count), min(SAMPLE, max(FEWEST_EXITS - 1, count * 2 // 3))
    samples = Samples(exits, whole)
    measured = _measure(samples)
    traits = _middle_mean(measured)
    scatter = measured if part == whole else _measure(Samples(exits, part))
    # The delete-d jackknife: from samples of `part` exits to the error of all `count`.
    errors = (scatter - scatter.mean(axis=0)) * np.sqrt(part / (count - part))
    noise = errors.var(axis=0) + _blind_spots(exits, samples, traits)
    later = _middle_mean(tempo(samples, progress) - tempo(samples))
    traits[_at("tempo")] += later if goes_on else later / 2
    noise[_at("tempo", "wait")] += (later / (8 if goes_on else 2)) ** 2
    return Behaviour(traits, noise, traits + errors)


def _blind_spots(exits: Exits, samples: Samples, traits: Floats) -> Floats:
    """The variance that no resampling shows, because every sample shares it."""
    width, last = np.median(samples.width), np.median(samples.core[:, -1])
    doubt = (_NEEDS_DAYS / (2 * width + 0.01)) ** 2 + (_NEEDS_EXITS / exits.count) ** 2
    # The shape of a short cash-out after a long wait hangs on a few stragglers.
    waited = np.median(samples.first) / (width + 1)
    doubt[_at("lean", "bursts", "pause", "rhythm")] += (waited / 6) ** 2
    # A few bursts at irregular times are only a few draws, however many exits they hold.
    bursts, rhythm = traits[_at("bursts", "rhythm")].clip(0, 1)
    doubt[_at("lean", "pause")] += bursts * (1 - rhythm) / 2
    doubt[_at("wait")] += bursts * (1 - rhythm) / 6
    # On a peel chain, the hops and the rests between them follow from the number of exits.
    doubt[_at("dwell", "hops")] += traits[_at("peeling")]
    doubt[_at("hours")] += 1e4 * (exits.resolution >= 1)
    noise: Floats = doubt * BETWEEN**2
    noise[_at("wait")] += ((HALF_DAY + exits.resolution) / (last + 1)) ** 2
    return noise


def _at(*names: str) -> list[int]:
    return [TRAIT_NAMES.index(name) for name in names]


def _measure(samples: Samples) -> Floats:
    return np.column_stack([trait.measure(samples) for trait in TRAITS])


def _middle_mean(rows: Floats) -> Floats:
    """Leaves out the samples that happened to draw many strays."""
    return np.asarray(np.sort(rows, axis=0)[DRAWS // 4 : -DRAWS // 4].mean(axis=0))
