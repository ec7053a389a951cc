"""The odds that two sets of thefts come from one group.

A group has a centre for each trait, and its thefts scatter about it. How widely is not known, so
everything is worked out at several spreads and averaged by how well each fits the cases in hand.
Two different groups may share any one trait, so agreeing on a trait is weak evidence while
differing on one can be strong. All of it is in units of each trait's usual spread.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hacktrace.attribution.behaviour import Behaviour
from hacktrace.attribution.traits import BETWEEN, TRAITS, WITHIN
from hacktrace.profile.model import Counts, Floats

LIKELY, CONFIDENT = 0.5, 0.8
LOOSELY_ALIKE = 1.5
"""Cases further apart than this are less alike than is usual inside a group."""
ENOUGH_CASES = 6
"""A larger group counts as this many. Otherwise trifles would divide a large library."""
_BETWEEN = BETWEEN / WITHIN
_SHARED = np.array([trait.shared for trait in TRAITS])
_LOOSE = np.array([trait.loose for trait in TRAITS])
_LAPSE = np.array([trait.lapse for trait in TRAITS])
_SPREADS = np.vstack([np.outer([0.5, 0.75, 1.1, 1.6], np.ones(len(TRAITS))), _BETWEEN.clip(2.3)])
_OWN_SPREAD = 0.4
"""The chance that a group scatters in a way of its own, whatever the other groups do."""

USUAL_SPREADS = np.vstack([np.outer([0.15, 0.35, 0.35, 0.15], 1 - _LOOSE), _LOOSE])
"""The chance of each spread (rows) for each trait (columns), before any group has been seen."""


@dataclass(frozen=True, eq=False)
class Cases:
    """One row a case, one column a trait."""

    traits: Floats
    noise: Floats

    @classmethod
    def of(cls, behaviours: Sequence[Behaviour]) -> Cases:
        traits, noise = np.array([(b.traits, b.noise) for b in behaviours]).swapaxes(0, 1)
        return cls(traits / WITHIN, noise / WITHIN**2)

    def __len__(self) -> int:
        return len(self.traits)

    def __getitem__(self, rows: Counts | slice) -> Cases:
        return Cases(self.traits[rows], self.noise[rows])

    def sums(self) -> Floats:
        """What the model needs of each case: (case, sum, spread, trait). A group's is the total."""
        weight = 1 / (_SPREADS**2 + self.noise[:, None])
        value = self.traits[:, None]
        terms = np.ones_like(weight), weight, weight * value, weight * value**2 - np.log(weight)
        return np.stack(terms, axis=1)

    def distances(self, others: Cases) -> Floats:
        """How unlike the cases are, pair by pair: about 1 inside a group.

        Each trait counts by how often it tells groups apart, and by how well it is known.
        """
        total = np.zeros((len(self), len(others)))
        worth = (1 - _SHARED) * (1 - _LOOSE)
        for trait, weight in enumerate(worth / worth.sum()):
            gap = np.subtract.outer(self.traits[:, trait], others.traits[:, trait])
            doubt = np.add.outer(self.noise[:, trait], others.noise[:, trait])
            total += weight * gap**2 / (1 + doubt)
        return np.sqrt(total)


def group_sums(sums: Floats, labels: Counts) -> Floats:
    return np.stack([sums[labels == label].sum(axis=0) for label in range(labels.max() + 1)])


def learn_spreads(groups: Floats) -> Floats:
    """The chance of each spread, given how these groups scatter."""
    *_, fit = _estimates(groups)
    likelihood = np.exp(fit - fit.max(axis=-2, keepdims=True))
    own = (USUAL_SPREADS * likelihood).sum(axis=-2, keepdims=True)
    support = np.log((1 - _OWN_SPREAD) * likelihood + _OWN_SPREAD * own).sum(axis=0)
    common = USUAL_SPREADS * np.exp(support - support.max(axis=0))
    return np.asarray((1 - _OWN_SPREAD) * common / common.sum(axis=0) + _OWN_SPREAD * USUAL_SPREADS)


def log_likelihoods(known: Floats, new: Floats, spreads: Floats) -> tuple[Floats, Floats]:
    """For each trait, of `new` if it is from the `known` group, and if it is from another.

    The arguments are sums, and broadcast against each other.
    """
    centre, doubt, fit = _estimates(known)
    new_centre, new_doubt, new_fit = _estimates(new)
    chance = spreads * np.exp(fit - fit.max(axis=-2, keepdims=True))
    chance /= chance.sum(axis=-2, keepdims=True)
    chance = chance * np.exp(new_fit - new_fit.max(axis=-2, keepdims=True))
    gap, doubt = (centre - new_centre) ** 2, doubt + new_doubt
    same, apart = (
        (chance * np.exp(-gap / (2 * variance)) / np.sqrt(variance)).sum(axis=-2) + 1e-300
        for variance in (doubt, doubt + 2 * _BETWEEN**2)
    )
    other = _SHARED * same + (1 - _SHARED) * apart
    return np.log((1 - _LAPSE) * same + _LAPSE * other), np.log(other)


def sizes(sums: Floats) -> Floats:
    return sums[..., 0, 0, 0]


def _estimates(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """At each spread: a centre, its variance, and the log-likelihood of the scatter about it."""
    count, weight, total, squares = np.moveaxis(sums, -3, 0)
    counted = np.minimum(1, ENOUGH_CASES / count)
    fit = -counted * (squares - total**2 / weight + np.log(weight)) / 2
    return total / weight, 1 / (counted * weight), fit
