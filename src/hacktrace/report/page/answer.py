"""The answer that a theft's sheet opens with."""

from dataclasses import asdict, dataclass
from datetime import datetime

import polars as pl

from hacktrace import wording
from hacktrace.case.model import Case
from hacktrace.case.valuation import Valuation, theft_time, value_theft
from hacktrace.report.findings import services_by_name

SHOWN = 3


@dataclass(frozen=True)
class Shortlist:
    largest: list[tuple[str | None, str, int]]
    """The label, address and stolen balance of the first few."""
    count: int
    total: int


@dataclass(frozen=True)
class Overview:
    places: dict[str, int]
    """Where the theft is: the keys of `wording.PLACES` that hold any of it."""
    stolen_at: datetime
    as_of: str
    contact: Shortlist
    watch: Shortlist
    not_followed: dict[str, int]
    """By reason."""
    valuation: Valuation | None


def overview_of(case: Case) -> Overview:
    profile, trace, tip = case.profile, case.trace, case.trace.origin.tip
    held = asdict(trace.balance)
    held[trace.terms.at_rest] = held.pop("unspent")
    resting = trace.unspent.group_by(node="address", maintain_order=True).agg(
        pl.first("label"), balance=pl.sum("stolen")
    )
    return Overview(
        places={place: held[place] for place in wording.PLACES if held.get(place)},
        stolen_at=theft_time(profile),
        as_of=(f"block {tip.height:,}, " if tip else "") + f"{wording.moment(trace.as_of)} UTC",
        contact=_shortlist(services_by_name(profile)),
        watch=_shortlist(resting.sort("balance", descending=True, maintain_order=True)),
        not_followed={wording.CUTS[cut]: amount for cut, amount in trace.not_followed.items()},
        valuation=value_theft(profile, case.prices) if case.prices else None,
    )


def _shortlist(leads: pl.DataFrame) -> Shortlist:
    largest = leads.head(SHOWN).select("label", "node", "balance").rows()
    return Shortlist(largest, leads.height, int(leads["balance"].sum()))
