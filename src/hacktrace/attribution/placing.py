"""Our verdict on a set of cases: the groups, and how firmly each case sits in one."""

from collections.abc import Mapping, Sequence

import numpy as np

from hacktrace.attribution.attribute import first_days, unfolding
from hacktrace.attribution.behaviour import Behaviour
from hacktrace.attribution.group_model import CONFIDENT, Cases, group_sums
from hacktrace.attribution.grouping import UNKNOWN, find_groups
from hacktrace.attribution.library import chosen, probabilities, trait_likelihoods
from hacktrace.attribution.partitions import numbered
from hacktrace.attribution.results import Membership
from hacktrace.attribution.stability import RESAMPLINGS, share_kept, share_kept_by_chance
from hacktrace.attribution.summary import TheftSummary
from hacktrace.attribution.traits import WITHIN
from hacktrace.notices import Notice
from hacktrace.profile.model import Counts
from hacktrace.runtime.workers import Workers

Placing = tuple[dict[str, Membership], dict[str, Notice]]
"""The cases that have a place, and why each of the others has none."""


def place_cases(
    cases: Sequence[TheftSummary], known: Mapping[str, str], workers: Workers
) -> Placing:
    """Group the finished thefts, then see whether each unfolding one resembles a group."""
    finished = {case: seen for case in cases if (seen := case.finished())}
    memberships = _group(finished, known, workers) if finished else {}
    labels = {name: membership.group for name, membership in memberships.items()}
    by_label = {known[name]: label for name, label in labels.items() if name in known}
    undecided = {}
    for case in cases:
        if case.too_early:
            undecided[case.name] = case.too_early
        elif case.behaviour and case.unfolding:
            place = _place_unfolding(case, case.behaviour, list(finished), labels)
            if place is None:
                undecided[case.name] = unfolding(case)
            elif case.name in known and by_label.get(known[case.name]) != place.group:
                undecided[case.name] = Notice("unlike_known_group")
            else:
                memberships[case.name] = place
    return memberships, undecided


def _group(
    finished: Mapping[TheftSummary, Behaviour], known: Mapping[str, str], workers: Workers
) -> dict[str, Membership]:
    names, cases = [case.name for case in finished], Cases.of(list(finished.values()))
    given = np.where([name in known for name in names], numbered(map(known.get, names)), UNKNOWN)
    labels = find_groups(cases, given)
    resampled = np.stack([seen.resampled[:RESAMPLINGS] for seen in finished.values()], axis=1)
    by_rho = np.stack([case.traits_by_rho for case in finished], axis=1)
    columns = (
        labels,
        share_kept(cases, labels, given, resampled, workers),
        share_kept(cases, labels, given, by_rho, workers),
        share_kept_by_chance(labels),
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return {name: Membership(*row) for name, row in zip(names, rows, strict=True)}


def _place_unfolding(
    case: TheftSummary,
    behaviour: Behaviour,
    finished: list[TheftSummary],
    labels: Mapping[str, int],
) -> Membership | None:
    examples = first_days(finished, case.observed_days)
    if not examples:
        return None
    present: Counts = np.array([labels[name] for name in examples])
    groups, compact = np.unique(present, return_inverse=True)
    sums = group_sums(Cases.of([seen for _, seen in examples.values()]).sums(), compact)
    traits = np.vstack([behaviour.traits, behaviour.resampled[:RESAMPLINGS], case.traits_by_rho])
    variants = Cases(traits / WITHIN, np.broadcast_to(behaviour.noise / WITHIN**2, traits.shape))
    chances = probabilities(*trait_likelihoods(sums, variants.sums()))
    best = chosen(chances[0], CONFIDENT)
    if best is None:
        return None
    resampled, by_rho = np.split(chances[1:].argmax(axis=1) == best, [RESAMPLINGS])
    by_chance = sum(label == groups[best] for label in labels.values()) / len(labels)
    return Membership(int(groups[best]), float(resampled.mean()), float(by_rho.mean()), by_chance)
