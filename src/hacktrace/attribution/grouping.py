"""Finding the groups, and how many there are: join sets of cases while the odds favour it."""

import math

import numpy as np
lazy from scipy.cluster.hierarchy import fcluster, linkage

from hacktrace.attribution.group_model import (
    ENOUGH_CASES,
    USUAL_SPREADS,
    Cases,
    group_sums,
    learn_spreads,
    log_likelihoods,
    sizes,
)
from hacktrace.attribution.partitions import numbered, pairs
from hacktrace.profile.model import Counts, Floats

UNKNOWN = -1
_LOG_NEW_GROUP = -0.5
_FEW_CASES = 48
_ALIKE = 1.0
_LOG_GAMMA = np.array([0.0] + [math.lgamma(n) for n in range(1, 2 * ENOUGH_CASES + 1)])


def find_groups(cases: Cases, known: Counts | None = None) -> Counts:
    """A group number for each case. Cases with the same `known` number, if it is not `UNKNOWN`,
    stay together, and those with different ones stay apart.

    The search runs twice: the groups of the first run show how widely these cases scatter.
    """
    known = np.full(len(cases), UNKNOWN) if known is None else known
    sums, seeds = cases.sums(), _seeds(cases, known)
    labels, spreads = seeds, USUAL_SPREADS
    for _ in range(2):
        labels = _join(sums, seeds, known, spreads)
        labels = _join(sums, _move(sums, labels, known, spreads), known, spreads)
        spreads = learn_spreads(group_sums(sums, labels))
    return labels


def _seeds(cases: Cases, known: Counts) -> Counts:
    """Each case by itself, or among many cases, small knots of those that are plainly alike."""
    knots = np.arange(len(cases))
    if len(cases) > _FEW_CASES:
        # A few rows at a time stay in the processor's cache, and skip the lower half.
        rows = (cases[at : at + 32].distances(cases[at:]) for at in range(0, len(cases), 32))
        tree = linkage(np.concatenate([*map(pairs, rows)]), "average")
        knots = fcluster(tree, _ALIKE, "distance").astype(np.int64)
    return numbered(np.where(known == UNKNOWN, knots, -1 - known).tolist())


def _join(sums: Floats, labels: Counts, known: Counts, spreads: Floats) -> Counts:
    groups, labels = group_sums(sums, labels), labels.copy()
    alive, is_known = np.ones(len(groups), np.bool_), np.zeros(len(groups), np.bool_)
    is_known[labels[known != UNKNOWN]] = True
    odds = _odds_of_joining(groups[:, None], groups, spreads)
    odds = (odds + odds.T) / 2
    odds[np.outer(is_known, is_known) | np.eye(len(groups), dtype=np.bool_)] = -np.inf
    while odds.max() > 0:
        kept, gone = divmod(int(odds.argmax()), len(groups))
        labels[labels == gone] = kept
        groups[kept] += groups[gone]
        is_known[kept] |= is_known[gone]
        alive[gone] = False
        others = alive & ~(is_known & is_known[kept])
        others[kept] = False
        odds[[kept, gone]] = odds[:, [kept, gone]] = -np.inf
        odds[kept, others] = odds[others, kept] = _odds_of_joining(
            groups[kept], groups[others], spreads
        )
    return numbered(labels.tolist())


def _move(sums: Floats, labels: Counts, known: Counts, spreads: Floats) -> Counts:
    """Move each case to the group that fits it best: an early join cannot see the later ones."""
    groups, rows = group_sums(sums, labels), np.arange(len(labels))
    few = np.array_split(groups[:, None], 1 + len(groups) // 8)
    odds = np.vstack([_odds_of_joining(some, sums, spreads) for some in few]).T
    in_company = sizes(groups)[labels] > 1
    odds[rows, labels] = np.inf
    rows, own = rows[in_company], labels[in_company]
    odds[rows, own] = _odds_of_joining(groups[own] - sums[rows], sums[rows], spreads)
    moves = (known == UNKNOWN) & (odds.max(axis=1) > 0)
    return numbered(np.where(moves, odds.argmax(axis=1), labels).tolist())


def _odds_of_joining(first: Floats, second: Floats, spreads: Floats) -> Floats:
    """With a Chinese restaurant prior, which allows for the many ways to split a set by chance."""
    a, b = (sizes(sums).clip(max=ENOUGH_CASES).round().astype(np.int64) for sums in (first, second))
    prior = _LOG_GAMMA[a + b] - _LOG_GAMMA[a] - _LOG_GAMMA[b] - _LOG_NEW_GROUP
    same, other = log_likelihoods(first, second, spreads)
    return np.asarray((same - other).sum(axis=-1) + prior)
