"""All that comparing needs of one theft. It is small, whatever the size of the theft."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from hacktrace.attribution.behaviour import FEWEST_EXITS, Behaviour, measure_behaviour
from hacktrace.attribution.exits import HALF_DAY, CashOut, Exits
from hacktrace.attribution.results import ExitCurve
from hacktrace.attribution.shared import touched_nodes
from hacktrace.errors import InputError
from hacktrace.notices import Notice
from hacktrace.profile.leads import whereabouts
from hacktrace.profile.model import Counts, Floats, Profile
from hacktrace.wording import listed

TRIED_RHO = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9)
FINISHED = 0.4
"""With less than this share cashed out, a theft is still unfolding."""
BEGUN = 0.1


@dataclass(frozen=True, eq=False)
class TheftSummary:
    name: str
    features: dict[str, Floats]
    """The paper's eight samples."""
    exits: Exits
    curve: ExitCurve | None
    cashed_out: float
    """As a share of what was followed and not seized."""
    observed_days: float
    may_be_parked: bool
    """Most of it stopped in unidentified wallets within hours: a rush, or not yet begun."""
    too_early: Notice | None
    """Why its behaviour cannot be compared yet. If there is no reason, it has a `behaviour`."""
    behaviour: Behaviour | None
    traits_by_rho: Floats
    """The traits with the exits taken at each of `TRIED_RHO`."""
    nodes: pl.DataFrame
    """`node` and `kind`, for finding what cases share."""
    notices: tuple[Notice, ...]
    simulated: bool

    @property
    def unfolding(self) -> bool:
        return self.cashed_out < FINISHED

    def finished(self) -> Behaviour | None:
        """Its behaviour, if enough of the cash-out has been seen to stand for the whole."""
        return None if self.unfolding else self.behaviour

    def within(self, days: float) -> Behaviour | None:
        """Its behaviour as it looked after so many days, if there were enough exits by then."""
        seen = self.exits.until(days + self.exits.resolution)
        if seen.count < FEWEST_EXITS:
            return None
        progress = self.cashed_out * seen.weights.sum() / self.exits.weights.sum()
        return measure_behaviour(seen, progress, goes_on=True)


def summarise(profile: Profile) -> TheftSummary:
    cash_out, members = CashOut(profile), profile.subnetwork.members
    rows = cash_out.rows()
    exits = cash_out.exits(rows)
    held = whereabouts(profile)
    followed = profile.stolen - held["seized"] - held["fees"] - held["not_followed"]
    cashed_out = min(1.0, cash_out.share(rows) * profile.stolen / max(followed, 1))
    too_early = None
    if held["not_followed"] > followed:
        too_early = Notice("mostly_not_followed")
    elif exits.count < FEWEST_EXITS:
        too_early = Notice("few_exits", needed=FEWEST_EXITS, count=exits.count)
    elif cashed_out < BEGUN:
        too_early = Notice("barely_begun", share=BEGUN)
    elif cash_out.only_split(rows):
        too_early = Notice("only_split")
    behaviour = None if too_early else _measured(exits, cashed_out)
    named = held["services"] + held["mixed"] + held["pooled"] + held["swapped"] > 0
    at_once = exits.until(HALF_DAY + exits.resolution)
    return TheftSummary(
        name=profile.name,
        features=profile.features,
        exits=exits,
        curve=cash_out.curve(rows) if len(rows) else None,
        cashed_out=cashed_out,
        observed_days=cash_out.last_day(),
        may_be_parked=not named and 2 * at_once.count > exits.count,
        too_early=too_early,
        behaviour=behaviour,
        traits_by_rho=_by_rho(cash_out, rows, behaviour, cashed_out) if behaviour else np.empty(0),
        nodes=touched_nodes(profile, members() if members else None),
        notices=profile.notices + (() if named or too_early else (Notice("no_services"),)),
        simulated=profile.subnetwork.simulated,
    )


def _measured(exits: Exits, cashed_out: float) -> Behaviour:
    return measure_behaviour(exits, cashed_out, goes_on=cashed_out < FINISHED)


def _by_rho(cash_out: CashOut, usual: Counts, behaviour: Behaviour, cashed_out: float) -> Floats:
    measured = {usual.tobytes(): behaviour}
    found = []
    for rows in map(cash_out.rows, TRIED_RHO):
        key = rows.tobytes()
        if key not in measured:
            exits = cash_out.exits(rows)
            enough = exits.count >= FEWEST_EXITS
            measured[key] = _measured(exits, cashed_out) if enough else behaviour
        found.append(measured[key].traits)
    return np.array(found)


def as_summary(theft: Profile | TheftSummary) -> TheftSummary:
    return theft if isinstance(theft, TheftSummary) else summarise(theft)


def by_name(summaries: Sequence[TheftSummary]) -> list[TheftSummary]:
    """In the order of their names, so that the order in which they came changes nothing."""
    ordered = sorted(summaries, key=lambda summary: summary.name)
    for first, second in pairwise(ordered):
        if first.name == second.name:
            raise InputError(f"Two cases are named {first.name}. Give each its own name.")
    return ordered


def gathered_notices(summaries: Sequence[TheftSummary], shown: int = 12) -> list[Notice]:
    """Each notice once, after the names of the cases that have it."""
    cases: dict[Notice, list[str]] = {}
    for summary in summaries:
        for notice in summary.notices:
            cases.setdefault(notice, []).append(summary.name)
    notices = [about("of_cases", names, 3, text=str(text)) for text, names in cases.items()]
    if len(notices) > shown:
        notices[shown:] = [Notice("more_notices", count=len(notices) - shown)]
    return notices


def about(code: str, cases: list[str], shown: int = 8, **fields: str) -> Notice:
    """The sentence names the first few cases, and the field `cases` has them all."""
    return Notice(code, cases=cases, names=listed(cases, shown), **fields)
