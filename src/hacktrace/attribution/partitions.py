"""Groupings of cases: naming them, and scoring one against another."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hacktrace.attribution.results import Groups, Score
from hacktrace.profile.model import Counts, Floats


def named_groups(names: Sequence[str], labels: Counts) -> Groups:
    members: dict[int, list[str]] = {}
    for name, label in sorted(zip(names, labels.tolist(), strict=True)):
        members.setdefault(label, []).append(name)
    return tuple(map(tuple, members.values()))


def numbered(values: Iterable[object]) -> Counts:
    """Numbers from 0 in order of first appearance, so that equal groupings have equal labels."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int64)


def pairs(matrix: Floats) -> Floats:
    """What lies above the diagonal, row by row."""
    return np.concatenate([row[at + 1 :] for at, row in enumerate(matrix)])


def overlaps(first: Counts, second: Counts) -> Counts:
    """How many cases each group of one grouping shares with each group of the other."""
    table = np.zeros((first.max() + 1, second.max() + 1), dtype=np.int64)
    np.add.at(table, (first, second), 1)
    return table


def adjusted_rand(first: Counts, second: Counts) -> float:
    """Hubert and Arabie's index: agreement on pairs of cases, corrected for chance."""
    table = overlaps(first, second)
    both, in_first, in_second, possible = (
        int((counts * (counts - 1)).sum())
        for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum())
    )
    if both == in_first == in_second:
        return 1.0
    expected = in_first * in_second / possible
    return (both - expected) / ((in_first + in_second) / 2 - expected)


def score(groups: Groups, known: Mapping[str, str]) -> Score:
    """Over the cases with a known group. One that `groups` leaves out counts as standing alone."""
    place: dict[str, object] = {name: at for at, group in enumerate(groups) for name in group}
    found, truth = numbered(place.get(name, name) for name in known), numbered(known.values())
    return Score(adjusted_rand(found, truth), exact=bool((found == truth).all()))
