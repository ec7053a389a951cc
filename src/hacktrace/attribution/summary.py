"""All that comparing needs of one theft. It is small, whatever the size of the theft."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from hacktrace.attribution.behaviour import FEWEST_EXITS, FINISHED, Behaviour, measure_behaviour
from hacktrace.attribution.exits import EXIT_RHO, CashOut, Exits
from hacktrace.attribution.results import ExitCurve
from hacktrace.attribution.routes import HOPS
from hacktrace.attribution.shared import touched_nodes
from hacktrace.errors import InputError
from hacktrace.profile.leads import whereabouts
from hacktrace.profile.model import Floats, Profile
from hacktrace.subnetwork.model import Role

TRIED_RHO = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9)
BEGUN = 0.1
_FIRST_SPLIT = 12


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
        return measure_behaviour(seen, self.cashed_out * seen.weights.sum() / self.exits.weights.sum())


def summarise(profile: Profile, addresses: pl.DataFrame | None = None) -> Summary:
    """For a traced theft, `addresses` has each `node` with each `address` that it stands for."""
    cash_out = CashOut(profile)
    rows = cash_out.rows()
    exits = cash_out.exits(rows)
    share = {place: held / profile.stolen for place, held in whereabouts(profile).items()}
    followed = 1 - share["seized"] - share["fees"] - share["not_followed"]
    cashed_out = min(1.0, cash_out.share(rows) / followed) if followed > 0 else 0.0
    too_early = _too_early(profile, exits, cashed_out, share["not_followed"] > followed)
    behaviour, by_rho = None, []
    if too_early is None:
        behaviour = measure_behaviour(exits, cashed_out)
        # Exits only grow with ρ, so equal counts mean equal exits.
        measured = {len(rows): behaviour}
        for rho in TRIED_RHO:
            others = rows if rho == EXIT_RHO else cash_out.rows(rho)
            if len(others) not in measured:
                found = cash_out.exits(others)
                enough = found.count >= FEWEST_EXITS
                measured[len(others)] = measure_behaviour(found, cashed_out) if enough else behaviour
            by_rho.append(measured[len(others)].traits)
    return Summary(
        name=profile.name,
        features=profile.features,
        exits=exits,
        curve=cash_out.curve(rows) if len(rows) else None,
        cashed_out=cashed_out,
        observed_days=cash_out.last_day(),
        too_early=too_early,
        behaviour=behaviour,
        traits_by_rho=np.array(by_rho),
        nodes=touched_nodes(profile, addresses),
        notices=profile.notices,
        simulated=profile.subnetwork.simulated,
    )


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


def _too_early(profile: Profile, exits: Exits, cashed_out: float, lost: bool) -> str | None:
    if lost:
        return "Most of it was not followed."
    if exits.count < FEWEST_EXITS:
        return f"A habit needs {FEWEST_EXITS} exits to show, and it has {exits.count}."
    if cashed_out < BEGUN:
        return f"Under {BEGUN:.0%} of it has been cashed out."
    unnamed = not profile.nodes["role"].is_in([Role.SERVICE.value, Role.MIXED.value]).any()
    direct = exits.routes[:, HOPS].max() <= 2
    if unnamed and direct and exits.count <= _FIRST_SPLIT and exits.days[-1] <= 1:
        return "So far it has only been split over a few wallets, none known to be a service."
    return None
