"""Comparing thefts: our grouping, with the paper's beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from hacktrace.attribution.group_model import LOOSELY_ALIKE, Cases
from hacktrace.attribution.grouping import find_groups
from hacktrace.attribution.habits import describe_group
from hacktrace.attribution.library import CONFIDENT
from hacktrace.attribution.paper import compare_as_paper
from hacktrace.attribution.partitions import named_groups, score
from hacktrace.attribution.placing import Placing, place_cases
from hacktrace.attribution.results import Comparison, Groups, PaperComparison, Score
from hacktrace.attribution.shared import find_shared
from hacktrace.attribution.summary import Summary, as_summary, by_name, gathered_notices, listed
from hacktrace.attribution.wasserstein import check_order
from hacktrace.errors import InputError
from hacktrace.profile.model import Floats, Profile
from hacktrace.runtime.progress import Progress, silent
from hacktrace.runtime.workers import Threads, Workers

MAX_CASES = 5_000


def compare_thefts(
    profiles: Sequence[Profile | Summary],
    known: Mapping[str, str] | None = None,
    order: float = 1.0,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Find how many groups of cash-out behaviour there are, and which theft is in which.

    `known` gives the group of some cases by name: those with one label stay together and those
    with different labels apart. `order` is that of the paper's Wasserstein distances.
    """
    known, workers = known or {}, workers or Threads()
    check_comparison([profile.name for profile in profiles], known, order)
    cases = by_name([as_summary(profile) for profile in profiles])
    features = {case.name: case.features for case in cases}
    paper = compare_as_paper(features, order=order, workers=workers, progress=progress)
    progress("Grouping the cases, and testing how firmly", 0, None)
    placing = place_cases(cases, known, workers)
    placed = list(placing.memberships)
    groups = named_groups(placed, np.array([m.group for m in placing.memberships.values()]))
    position = {name: at for at, group in enumerate(groups) for name in group}
    seen = {case.name: (case.exits, found) for case in cases if (found := case.finished())}
    distances = _distances(cases)
    loose = _loose_groups(groups, paper.names, distances)
    return Comparison(
        names=paper.names,
        groups=groups,
        group_labels=tuple(next((known[n] for n in group if n in known), None) for group in groups),
        descriptions=tuple(describe_group([seen[n] for n in g if n in seen]) for g in groups),
        memberships={n: replace(placing.memberships[n], group=position[n]) for n in sorted(placed)},
        undecided=placing.undecided,
        distances=distances,
        curves={case.name: case.curve for case in cases if case.curve},
        shared=find_shared({case.name: case.nodes for case in cases}),
        paper=paper,
        scores=scores_against(known, cases, paper),
        verdict=_verdict(groups, placing, identical=bool((distances < 1e-6).all()), loose=loose),
        notices=(*gathered_notices(cases), *_notices(cases, placing, paper)),
        simulated=any(case.simulated for case in cases),
    )


def check_comparison(names: Sequence[str], known: Mapping[str, str], order: float = 1.0) -> None:
    """Fail before any case is profiled if `compare_thefts` would refuse these."""
    check_order(order)
    if not 1 <= len(names) <= MAX_CASES:
        raise InputError(f"A comparison takes 1 to {MAX_CASES:,} cases, not {len(names):,}.")
    if strangers := sorted(known.keys() - set(names)):
        raise InputError(
            f"A group is given for {listed(strangers)}, but no case has that name. "
            f"The cases are {listed(sorted(names), 8)}."
        )


def scores_against(
    known: Mapping[str, str], cases: Sequence[Summary], paper: PaperComparison
) -> dict[str, Score]:
    """How well each method finds the known groups when it is not told them."""
    if len(known) < 2:
        return {}
    seen = {case.name: found for case in cases if (found := case.finished())}
    ours = named_groups(list(seen), find_groups(Cases.of(list(seen.values())))) if seen else ()
    verdicts = {
        "ours": ours,
        "paper.all": paper.all.groups,
        "paper.temporal": paper.temporal.groups,
    }
    return {method: score(groups, known) for method, groups in verdicts.items()}


def _distances(cases: Sequence[Summary]) -> Floats:
    seen = {at: found for at, case in enumerate(cases) if (found := case.finished())}
    distances = np.full((len(cases), len(cases)), np.nan)
    if seen:
        finished = Cases.of(list(seen.values()))
        distances[np.ix_(list(seen), list(seen))] = finished.distances(finished)
    return distances


def _loose_groups(groups: Groups, names: Sequence[str], distances: Floats) -> list[str]:
    """The numbers of groups that may hold together only for want of evidence against them."""
    loose = []
    for number, group in enumerate(groups, 1):
        inside = np.isin(names, group) & np.isfinite(distances.diagonal())
        pairs = distances[np.ix_(inside, inside)][np.triu_indices(inside.sum(), 1)]
        if len(pairs) and np.median(pairs) > LOOSELY_ALIKE:
            loose.append(str(number))
    return loose


def _verdict(groups: Groups, placing: Placing, *, identical: bool, loose: list[str]) -> str:
    placed, waiting = len(placing.memberships), len(placing.undecided)
    if placed + waiting == 1:
        return "One case cannot be compared: name two or more."
    if placed < 2:
        return f"Too early to say: {placed} of the {placed + waiting} cases can be compared."
    if identical:
        return f"The {placed} cases behave identically: they are one group, or copies of one case."
    if len(groups) == 1 and loose:
        text = f"Nothing divides the {placed:,} cases firmly, but they are only loosely alike."
    elif len(groups) == 1:
        text = f"The {placed:,} cases resemble each other: nothing divides them into groups."
    elif len(groups) == placed:
        text = f"None of the {placed:,} cases resembles another."
    else:
        sizes = sorted(map(len, groups), reverse=True)
        each = f", of {', '.join(map(str, sizes[:-1]))} and {sizes[-1]}" if len(sizes) <= 8 else ""
        text = f"The {placed:,} cases fall into {len(groups):,} groups by cash-out behaviour{each}."
    if loose and len(groups) > 1:
        text += f" Only loosely alike: the cases of group {listed(loose, 8)}."
    return text + (f" It is too early to place {waiting:,} more." if waiting else "")


def _notices(cases: Sequence[Summary], placing: Placing, paper: PaperComparison) -> list[str]:
    notices = []
    places = placing.memberships
    shaky = [n for n, m in places.items() if min(m.under_resampling, m.across_rho) < CONFIDENT]
    if shaky:
        notices.append(f"Small changes in the data would move {listed(shaky, 8)}.")
    if windowed := [case.name for case in cases if case.unfolding and case.name in places]:
        notices.append(
            f"Still unfolding, and compared with the same first days of the others: "
            f"{listed(windowed, 8)}."
        )
    if len(cases) > 1 and not paper.partitions:
        why = (
            "needs three cases or more"
            if len(cases) < 3
            else "finds all the cases equally far apart"
        )
        notices.append(f"The paper's method {why}, so it makes no split.")
    return notices
