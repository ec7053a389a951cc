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
from hacktrace.profile.leads import whereabouts
from hacktrace.profile.model import Counts, Floats, Profile

TRIED_RHO = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9)
FINISHED = 0.4
"""With less than this share cashed out, a theft is still unfolding."""
BEGUN = 0.1
_NO_SERVICES = (
    "No service is named, so the wallets where the coins stop count as exits. If the thief still "
    "holds them, it is too early to compare this theft."
)


@dataclass(frozen=True, eq=False)
class Summary:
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
    too_early: str | None
    """Why its behaviour cannot be compared yet. If there is no reason, it has a `behaviour`."""
    behaviour: Behaviour | None
    traits_by_rho: Floats
    """The traits with the exits taken at each of `TRIED_RHO`."""
    nodes: pl.DataFrame
    """`node` and `kind`, for finding what cases share."""
    notices: tuple[str, ...]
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


def summarise(profile: Profile) -> Summary:
    cash_out, members = CashOut(profile), profile.subnetwork.members
    rows = cash_out.rows()
    exits = cash_out.exits(rows)
    held = whereabouts(profile)
    followed = profile.stolen - held["seized"] - held["fees"] - held["not_followed"]
    cashed_out = min(1.0, cash_out.share(rows) * profile.stolen / max(followed, 1))
    too_early = None
    if held["not_followed"] > followed:
        too_early = "Most of it was not followed."
    elif exits.count < FEWEST_EXITS:
        too_early = f"A habit needs {FEWEST_EXITS} exits to show, and it has {exits.count}."
    elif cashed_out < BEGUN:
        too_early = f"Under {BEGUN:.0%} of it has been cashed out."
    elif cash_out.only_split(rows):
        too_early = "So far it has only been split over a few wallets, none a known service."
    behaviour = None if too_early else _measured(exits, cashed_out)
    named = held["services"] + held["mixed"] > 0
    at_once = exits.until(HALF_DAY + exits.resolution)
    return Summary(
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
        notices=profile.notices + (() if named or too_early else (_NO_SERVICES,)),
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


def as_summary(theft: Profile | Summary) -> Summary:
    return theft if isinstance(theft, Summary) else summarise(theft)


def by_name(summaries: Sequence[Summary]) -> list[Summary]:
    """In the order of their names, so that the order in which they came changes nothing."""
    ordered = sorted(summaries, key=lambda summary: summary.name)
    for first, second in pairwise(ordered):
        if first.name == second.name:
            raise InputError(f"Two cases are named {first.name}. Give each its own name.")
    return ordered


def gathered_notices(summaries: Sequence[Summary], shown: int = 12) -> list[str]:
    """Each notice once, after the names of the cases that have it."""
    cases: dict[str, list[str]] = {}
    for summary in summaries:
        for text in summary.notices:
            cases.setdefault(text, []).append(summary.name)
    lines = [f"{listed(names)}: {text}" for text, names in cases.items()]
    if len(lines) > shown:
        lines[shown:] = [
            f"{len(lines) - shown:,} more notices; `hacktrace profile` shows a case's."
        ]
    return lines


def listed(names: Sequence[str], shown: int = 3) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more
