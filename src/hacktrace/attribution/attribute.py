"""Which known group a new theft resembles, if any, and why."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from hacktrace.attribution.behaviour import Behaviour
from hacktrace.attribution.group_model import CONFIDENT, LIKELY, LOOSELY_ALIKE, Cases, group_sums
from hacktrace.attribution.habits import Seen, duration, habit
from hacktrace.attribution.library import Library, chosen, probabilities, trait_likelihoods
from hacktrace.attribution.partitions import numbered
from hacktrace.attribution.results import Attribution, Neighbour, Reason
from hacktrace.attribution.shared import find_shared
from hacktrace.attribution.summary import TheftSummary, as_summary
from hacktrace.attribution.traits import TRAIT_NAMES
from hacktrace.notices import Notice
from hacktrace.profile.model import Floats, Profile

NEAREST = 5
_MOSTLY_OUT = 2 / 3
_WORTH_SAYING = 0.25
_ALWAYS_SAID = ("tempo", "wait")


def attribute_theft(theft: Profile | TheftSummary, library: Library) -> Attribution:
    """Score a theft's behaviour against each group. Shared addresses are reported, not scored."""
    case = as_summary(theft)
    library = _apart_from(case.name, library)
    everyone = (case, *library.cases)
    result = Attribution(
        name=case.name,
        probabilities={},
        curves={c.name: c.curve for c in everyone if c.curve},
        library=library.groups,
        shared=find_shared({c.name: c.nodes for c in everyone}, only=case.name),
        verdict="",
        notices=case.notices + library.notices,
        simulated=any(c.simulated for c in everyone),
    )
    if case.too_early:
        return _too_early(result, case.too_early)
    if finished := case.finished():
        whole = {c.name: (c.exits, c.behaviour) for c in library.examples if c.behaviour}
        found = _scored(result, (case.exits, finished), whole)
        if found.group is None and case.may_be_parked:
            return _too_early(found, Notice("parked"))
        # While much is still in play, "none of them" may only mean "not yet".
        if found.group is not None or case.cashed_out >= _MOSTLY_OUT:
            return found
    result = replace(result, window_days=case.observed_days)
    examples = first_days(library.examples, case.observed_days)
    if examples and (so_far := case.within(case.observed_days)):
        result = _scored(result, (case.exits, so_far), examples)
    if result.group is None:
        return _too_early(result, unfolding(case))
    return result


def first_days(examples: list[TheftSummary], days: float) -> dict[str, Seen]:
    """The examples as they looked after so many days. Those with too few exits by then drop out."""
    return {c.name: (c.exits.until(days), seen) for c in examples if (seen := c.within(days))}


def unfolding(case: TheftSummary) -> Notice:
    return Notice("unfolding", share=case.cashed_out, duration=duration(case.observed_days))


def stated(probability: float) -> str:
    """No model of habits earns a 100% or a 0%."""
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"


def _scored(result: Attribution, seen: Seen, examples: Mapping[str, Seen]) -> Attribution:
    names = list(examples)
    group_of = [result.library[name] for name in names]
    groups = list(dict.fromkeys(group_of))
    known, new = Cases.of([behaviour for _, behaviour in examples.values()]), Cases.of([seen[1]])
    same, other = trait_likelihoods(group_sums(known.sums(), numbered(group_of)), new.sums())
    chances = probabilities(same, other)[0]
    best = chosen(chances, LIKELY if result.window_days is None else CONFIDENT)
    closest = int(same[0].sum(axis=-1).argmax())
    members = [examples[name] for name in names if result.library[name] == groups[closest]]
    by_group = dict.fromkeys(sorted(set(result.library.values())), 0.0)
    by_group |= zip(groups, chances.tolist(), strict=False)
    distances = new.distances(known)[0]
    result = replace(
        result,
        group=None if best is None else groups[best],
        probabilities=dict(sorted(by_group.items(), key=lambda item: -item[1])),
        none_probability=float(chances[-1]),
        nearest=tuple(
            Neighbour(names[at], group_of[at], float(distances[at]))
            for at in np.argsort(distances, kind="stable")[:NEAREST]
        ),
        reasons=_reasons(seen, groups[closest], members, (same - other)[0, closest]),
        notices=result.notices + _copies(seen[1], examples),
    )
    return replace(result, verdict=_verdict(result, groups[closest], float(chances[-1])))


def _reasons(seen: Seen, group: str, members: list[Seen], weights: Floats) -> tuple[Reason, ...]:
    """The traits that weighed most, those against the group first."""
    reasons = []
    for at in np.lexsort((-np.abs(weights), weights >= 0)):
        trait, fits = TRAIT_NAMES[at], bool(weights[at] >= 0)
        if trait in _ALWAYS_SAID or abs(weights[at]) >= _WORTH_SAYING:
            own, theirs = habit(trait, [seen]), habit(trait, members)
            if own != theirs:
                text = f"Here {own}; in {group}, {theirs}."
            elif fits:
                text = f"As in {group}, {own}."
            else:
                text = f"As in {group}, {own}, but to a different degree."
            reasons.append(Reason(trait, fits, text))
    return tuple(reasons)


def _verdict(result: Attribution, closest: str, none: float) -> str:
    subject = result.name
    if result.window_days is not None:
        subject = f"Over its first {duration(result.window_days)}, {subject}"
    if result.group is not None:
        chance = result.probabilities[result.group]
        near = any(n.group == result.group and n.distance <= LOOSELY_ALIKE for n in result.nearest)
        how = "resembles" if near and chance >= CONFIDENT else "loosely resembles"
        return f"{subject} {how} {result.group} ({stated(chance)})."
    if none > LIKELY:
        return f"{subject} resembles none of the groups ({stated(none)}). The closest is {closest}."
    likeliest = [f"{g} ({stated(p)})" for g, p in result.probabilities.items() if p >= 0.1]
    return f"{subject} resembles no one group clearly: it could be {', '.join(likeliest)} or none."


def _copies(behaviour: Behaviour, examples: Mapping[str, Seen]) -> tuple[Notice, ...]:
    return tuple(
        Notice("same_theft", name=name)
        for name, (_, other) in examples.items()
        if np.allclose(other.traits, behaviour.traits, atol=1e-6)
    )


def _too_early(result: Attribution, why: Notice) -> Attribution:
    verdict = f"Too early to say what {result.name} resembles. {why}"
    return replace(
        result, probabilities={}, none_probability=None, reasons=(), too_early=why, verdict=verdict
    )


def _apart_from(name: str, library: Library) -> Library:
    """A library case with the new theft's name goes by its group's name too."""
    if name not in library.groups:
        return library
    longer = f"{library.groups[name]}/{name}"
    cases = tuple(replace(c, name=longer) if c.name == name else c for c in library.cases)
    groups = {longer if case == name else case: group for case, group in library.groups.items()}
    return Library(cases, groups, library.notices)
