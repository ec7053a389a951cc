"""How firmly each case sits in its group."""

from functools import partial

import numpy as np

from hacktrace.attribution.group_model import Cases
from hacktrace.attribution.grouping import find_groups
from hacktrace.attribution.partitions import overlaps
from hacktrace.attribution.traits import WITHIN
from hacktrace.profile.model import Counts, Floats
from hacktrace.runtime.workers import Workers

RESAMPLINGS = 20
_DEALS = 200


def share_kept(
    cases: Cases, labels: Counts, known: Counts, variants: Floats, workers: Workers
) -> Floats:
    """Group the cases afresh with each variant of their traits: (variant, case, trait)."""
    distinct, counts = np.unique(variants, axis=0, return_counts=True)
    regrouped = workers.map(partial(_regroup, cases.noise, known), distinct)
    kept = [keeps_its_place(labels, other) for other in regrouped]
    return np.asarray(np.average(kept, axis=0, weights=counts))


def share_kept_by_chance(labels: Counts) -> Floats:
    """The same share if groups of these sizes were dealt out at random."""
    rng = np.random.default_rng(0)
    by_size = np.sort(np.bincount(labels))
    dealt = np.repeat(np.arange(len(by_size)), by_size)
    kept = np.mean([keeps_its_place(dealt, rng.permutation(dealt)) for _ in range(_DEALS)], axis=0)
    sizes, own = by_size[dealt], np.bincount(labels)[labels]
    return np.asarray(np.bincount(sizes, kept)[own] / np.bincount(sizes)[own])


def keeps_its_place(labels: Counts, other: Counts) -> Floats:
    """1 for a case whose two groups have over half of all their members in common."""
    common = overlaps(labels, other)[labels, other]
    either = np.bincount(labels)[labels] + np.bincount(other)[other] - common
    return np.asarray(2 * common > either, dtype=np.float64)


def _regroup(noise: Floats, known: Counts, traits: Floats) -> Counts:
    return find_groups(Cases(traits / WITHIN, noise), known)
