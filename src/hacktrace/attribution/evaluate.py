"""How well attribution works on a labelled library: each case in turn is treated as new."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hacktrace.attribution.compare import check_comparison, scores_against
from hacktrace.attribution.group_model import Cases, group_sums, sizes
from hacktrace.attribution.library import Library, chosen, probabilities, trait_likelihoods
from hacktrace.attribution.paper import compare_as_paper
from hacktrace.attribution.results import (
    CalibrationBand,
    Evaluation,
    LeftOutCase,
    PaperComparison,
    PermutationTest,
    Worth,
)
from hacktrace.attribution.traits import TRAIT_NAMES
from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.profile.model import FEATURES, TEMPORAL_FEATURES, Counts, Floats
from hacktrace.runtime.progress import Progress, silent

PERMUTATIONS = 9_999
_BANDS = (0.0, 0.6, 0.8, 0.95, 1.0)
_NONE = -1


def evaluate_library(library: Library, progress: Progress = silent) -> Evaluation:
    """Leave one out. A group with a single usable example has nothing to be tested against."""
    counts = Counter(library.groups[case.name] for case in library.examples)
    names = sorted(group for group, count in counts.items() if count > 1)
    examples = [case for case in library.examples if library.groups[case.name] in names]
    if not examples:
        raise InputError("Leaving one out needs a group with two usable examples or more.")
    known = {case.name: library.groups[case.name] for case in examples}
    check_comparison(list(known), known)
    labels = np.array([names.index(group) for group in known.values()])
    cases = Cases.of([seen for case in examples if (seen := case.finished())])
    same, other = _left_out(cases.sums(), labels)
    chances = probabilities(same, other)
    given = _choices(chances)
    answers = tuple(
        LeftOutCase(name, group, None if choice == _NONE else names[choice], float(row[choice]))
        for (name, group), choice, row in zip(known.items(), given, chances, strict=True)
    )
    paper = compare_as_paper({case.name: case.features for case in examples}, progress=progress)
    several = len(names) > 1
    permutation = _permutation_test(cases.distances(cases), labels) if several else None
    tally = Counter((answer.known, answer.group) for answer in answers)
    alone = [Notice("group_not_tested", group=group) for group in counts if group not in names]
    return Evaluation(
        answers=answers,
        accuracy=float((given == labels).mean()),
        confusion={truth: {group: tally[truth, group] for group in names} for truth in names},
        missed={truth: tally[truth, None] for truth in names},
        strangers_refused=_strangers_refused(cases.sums(), labels) if several else None,
        calibration=_calibration(answers),
        permutation=permutation,
        traits=_worth(same, other, labels) if several else {},
        paper_nearest=_paper_nearest(paper, labels) if several else {},
        scores=scores_against(known, examples, paper),
        verdict=_verdict(int((given == labels).sum()), len(labels), permutation),
        notices=(*library.notices, *alone),
        simulated=any(case.simulated for case in examples),
    )


def _left_out(sums: Floats, labels: Counts) -> tuple[Floats, Floats]:
    """Each case's `trait_likelihoods`, with nothing learnt from the case itself."""
    groups, found = group_sums(sums, labels), []
    for case, label in zip(sums, labels, strict=True):
        others = groups.copy()
        others[label] -= case
        found.append(trait_likelihoods(others, case[None]))
    same, other = np.concatenate(found, axis=1)
    return same, other


def _choices(chances: Floats) -> Counts:
    return np.array([_NONE if (best := chosen(row)) is None else best for row in chances])


def _strangers_refused(sums: Floats, labels: Counts) -> float:
    groups, refused = group_sums(sums, labels), 0
    for label in range(len(sizes(groups))):
        likelihoods = trait_likelihoods(np.delete(groups, label, axis=0), sums[labels == label])
        refused += int((_choices(probabilities(*likelihoods)) == _NONE).sum())
    return refused / len(labels)


def _calibration(answers: Sequence[LeftOutCase]) -> tuple[CalibrationBand, ...]:
    bands = []
    for low, high in pairwise(_BANDS):
        inside = [a for a in answers if low <= min(a.probability, 0.999) < high]
        if inside:
            stated, right = np.mean([(a.probability, a.group == a.known) for a in inside], axis=0)
            bands.append(CalibrationBand(low, high, len(inside), float(stated), float(right)))
    return tuple(bands)


def _worth(same: Floats, other: Floats, labels: Counts) -> dict[str, Worth]:
    worth = {}
    for at, trait in enumerate(TRAIT_NAMES):
        rest = probabilities(np.delete(same, at, axis=-1), np.delete(other, at, axis=-1))
        alone = _share_right(-same[..., at], np.arange(same.shape[1]), labels)
        worth[trait] = Worth(alone, float((_choices(rest) == labels).mean()))
    return worth


def _share_right(costs: Floats, candidates: Counts, labels: Counts) -> float:
    """How often the cheapest candidate in a row has the row's label. Ties share the credit."""
    best = costs <= costs.min(axis=1, keepdims=True) + 1e-12
    return float(((best & (candidates == labels[:, None])).sum(axis=1) / best.sum(axis=1)).mean())


def _to_others(distances: Floats) -> Floats:
    return distances + np.diag(np.full(len(distances), np.inf))


def _permutation_test(distances: Floats, labels: Counts) -> PermutationTest:
    nearest = _to_others(distances).argmin(axis=1)
    decks = np.tile(labels.astype(np.int16), (PERMUTATIONS, 1))
    dealt = np.random.default_rng(0).permuted(decks, axis=1)
    observed = (labels[nearest] == labels).mean()
    shuffled = (dealt[:, nearest] == dealt).mean(axis=1)
    p_value = (1 + int((shuffled >= observed).sum())) / (1 + PERMUTATIONS)
    return PermutationTest(float(observed), float(shuffled.mean()), p_value, PERMUTATIONS)


def _paper_nearest(paper: PaperComparison, labels: Counts) -> dict[str, float]:
    sets = {feature: (feature,) for feature in FEATURES}
    found = {}
    for name, features in {**sets, "temporal": TEMPORAL_FEATURES, "all": FEATURES}.items():
        unlike = -np.sum([paper.similarity(feature) for feature in features], axis=0)
        found[name] = _share_right(_to_others(unlike), labels, labels)
    return found


def _verdict(right: int, count: int, permutation: PermutationTest | None) -> str:
    text = f"Left out in turn, {right:,} of {count:,} cases get their own group."
    if permutation is None:
        return f"{text} With one group, that says nothing about telling groups apart."
    p_value = f"p = {permutation.p_value:.2g}"
    if permutation.p_value <= 0.05:
        return f"{text} The groups differ by more than chance ({p_value})."
    return f"{text} With these cases, the groups cannot be told from chance ({p_value})."
