"""Thefts whose groups are known, and the probability that another belongs to each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hacktrace.attribution.group_model import LIKELY, learn_spreads, log_likelihoods
from hacktrace.attribution.summary import TheftSummary, as_summary, by_name, gathered_notices
from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.profile.model import Floats, Profile

NONE_BEFOREHAND = 0.4
"""The chance that a new theft is from none of the groups, before looking at it."""


@dataclass(frozen=True, eq=False)
class Library:
    """`build_library` makes one."""

    cases: tuple[TheftSummary, ...]
    """In the order of their names."""
    groups: dict[str, str]
    """Each case's group."""
    notices: tuple[Notice, ...]

    @property
    def examples(self) -> list[TheftSummary]:
        """The cases that can stand for their group."""
        return [case for case in self.cases if case.finished()]


def build_library(groups: Mapping[str, Sequence[Profile | TheftSummary]]) -> Library:
    """From each group's name and its thefts, of which two or more are best."""
    members = {group: [as_summary(theft) for theft in groups[group]] for group in sorted(groups)}
    cases = by_name([case for found in members.values() for case in found])
    notices = gathered_notices(cases)
    notices += [
        Notice("no_example", name=case.name, why=str(case.too_early or "It is still unfolding."))
        for case in cases
        if not case.finished()
    ]
    for group, found in members.items():
        usable = sum(case.finished() is not None for case in found)
        if usable < 2:
            code = "group_of_one" if usable else "group_without_example"
            notices.append(Notice(code, group=group))
    group_of = {case.name: group for group, found in members.items() for case in found}
    library = Library(tuple(cases), {c.name: group_of[c.name] for c in cases}, tuple(notices))
    if not library.examples:
        raise InputError(" ".join(["The library has no case to compare with.", *notices[-3:]]))
    return library


def trait_likelihoods(groups: Floats, new: Floats) -> tuple[Floats, Floats]:
    """`log_likelihoods` of each new case under each group: (case, group, trait)."""
    return log_likelihoods(groups, new[:, None], learn_spreads(groups))


def probabilities(same: Floats, other: Floats) -> Floats:
    """From `trait_likelihoods`, a column for each group and a last one for none of them.

    A group outside the library is taken to be like one inside it, but for some traits.
    """
    count = same.shape[-2]
    # Without evidence, a library of one group must not make that group the likely answer.
    none = max(NONE_BEFOREHAND, 1 / (count + 1))
    inside = same.sum(axis=-1) + np.log((1 - none) / count)
    outside = np.logaddexp.reduce(other.sum(axis=-1), axis=-1) + np.log(none / count)
    logs = np.concatenate([inside, outside[..., None]], axis=-1)
    return np.asarray(np.exp(logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True)))


def chosen(chances: Floats, at_least: float = LIKELY) -> int | None:
    """The group that one row of `probabilities` points to, if any."""
    best = int(chances[:-1].argmax())
    return best if chances[best] > at_least else None
