"""Comparing thefts: our grouping, with the paper's beside it."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from hacktrace.attribution.group_model import CONFIDENT, LOOSELY_ALIKE, Cases
from hacktrace.attribution.grouping import find_groups
from hacktrace.attribution.habits import describe_group
from hacktrace.attribution.paper import compare_as_paper
from hacktrace.attribution.partitions import named_groups, pairs, score
from hacktrace.attribution.placing import place_cases
from hacktrace.attribution.results import Comparison, Groups, Membership, PaperComparison, Score
from hacktrace.attribution.shared import find_shared
from hacktrace.attribution.summary import TheftSummary, about, as_summary, by_name, gathered_notices
from hacktrace.attribution.wasserstein import check_order
from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.profile.model import Floats, Profile
from hacktrace.runtime.progress import Progress, silent
from hacktrace.runtime.workers import Threads, Workers
from hacktrace.wording import listed

MAX_CASES = 5_000


def compare_thefts(
    profiles: Sequence[Profile | TheftSummary],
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
    with ThreadPoolExecutor(1) as beside:  # each method has stretches that use only one core
        placing = beside.submit(place_cases, cases, known, workers)
        paper = compare_as_paper(features, order=order, workers=workers, progress=progress)
        progress("Grouping the cases, and testing how firmly", 0, None)
    places, undecided = placing.result()
    groups = named_groups(list(places), np.array([place.group for place in places.values()]))
    position = {name: at for at, group in enumerate(groups) for name in group}
    seen = {case.name: (case.exits, found) for case in cases if (found := case.finished())}
    distances = _distances(cases)
    loose = _loose_groups(groups, paper.names, distances)
    return Comparison(
        names=paper.names,
        groups=groups,
        group_labels=tuple(next((known[n] for n in group if n in known), None) for group in groups),
        descriptions=tuple(describe_group([seen[n] for n in g if n in seen]) for g in groups),
        memberships={n: replace(places[n], group=position[n]) for n in sorted(places)},
        undecided=undecided,
        distances=distances,
        curves={case.name: case.curve for case in cases if case.curve},
        shared=find_shared({case.name: case.nodes for case in cases}),
        paper=paper,
        scores=scores_against(known, cases, paper),
        verdict=_verdict(groups, len(undecided), loose, identical=bool((distances < 1e-6).all())),
        notices=(*gathered_notices(cases), *_notices(cases, places, paper)),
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
    known: Mapping[str, str], cases: Sequence[TheftSummary], paper: PaperComparison
) -> dict[str, Score]:
    """How well each method finds the known groups when it is not told them."""
    if len(known) < 2:
        return {}
    seen = {case.name: habits for case in cases if (habits := case.finished())}
    ours = named_groups(list(seen), find_groups(Cases.of(list(seen.values())))) if seen else ()
    found = {"ours": ours, "paper.all": paper.all.groups, "paper.temporal": paper.temporal.groups}
    return {method: score(groups, known) for method, groups in found.items()}


def _distances(cases: Sequence[TheftSummary]) -> Floats:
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
        if inside.sum() > 1 and np.median(pairs(distances[np.ix_(inside, inside)])) > LOOSELY_ALIKE:
            loose.append(str(number))
    return loose


def _verdict(groups: Groups, waiting: int, loose: list[str], *, identical: bool) -> str:
    placed = sum(map(len, groups))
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


def _notices(
    cases: Sequence[TheftSummary], places: Mapping[str, Membership], paper: PaperComparison
) -> list[Notice]:
    shaky = [n for n, m in places.items() if min(m.under_resampling, m.across_rho) < CONFIDENT]
    windowed = [case.name for case in cases if case.unfolding and case.name in places]
    notices = [about(code, n) for code, n in (("unstable", shaky), ("windowed", windowed)) if n]
    if len(cases) > 1 and not paper.partitions:
        notices.append(Notice("paper_needs_three" if len(cases) < 3 else "paper_finds_no_split"))
    return notices
