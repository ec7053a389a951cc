"""The answer that a theft's sheet opens with."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import polars as pl

from hacktrace import wording
from hacktrace.profile.leads import find_leads, whereabouts
from hacktrace.report.findings import Theft, services_by_name
from hacktrace.report.valuation import Valuation, theft_time, value_theft

SHOWN = 3


@dataclass(frozen=True)
class Shortlist:
    largest: list[tuple[str | None, str, int]]
    """The label, address and stolen balance of the first few."""
    count: int
    total: int


@dataclass(frozen=True)
class Answer:
    places: dict[str, int]
    """Where the theft is: the keys of `wording.PLACES` that hold any of it."""
    stolen_at: datetime
    as_of: str
    contact: Shortlist
    watch: Shortlist
    not_followed: dict[str, int]
    """By reason."""
    valuation: Valuation | None
    bounds: dict[str, tuple[int, int]]
    """For a traced theft, the least and the most that a field of its balance can be."""


def answer(theft: Theft) -> Answer:
    profile, traced = theft.profile, theft.trace or theft.accounts
    held = asdict(traced.balance) if traced else whereabouts(profile)
    if theft.accounts:
        held["wallets"] = held.pop("unspent")
    times, stolen_at = profile.transfers["time"], theft_time(profile)
    return Answer(
        places={place: held[place] for place in wording.PLACES if held.get(place)},
        stolen_at=stolen_at,
        as_of=_as_of(theft, times[-1] if len(times) else stolen_at),
        contact=_shortlist(services_by_name(profile)),
        watch=_shortlist(_resting(theft)),
        not_followed=_not_followed(theft, held["not_followed"]),
        valuation=value_theft(profile, theft.prices) if theft.prices else None,
        bounds=traced.bounds if (traced := theft.trace or theft.accounts) else {},
    )


def _shortlist(leads: pl.DataFrame) -> Shortlist:
    largest = leads.head(SHOWN).select("label", "node", "balance").rows()
    return Shortlist(largest, leads.height, int(leads["balance"].sum()))


def _resting(theft: Theft) -> pl.DataFrame:
    if theft.trace:
        return (
            theft.trace.unspent.group_by(node="address", maintain_order=True)
            .agg(pl.first("label"), balance=pl.sum("stolen"))
            .sort("balance", descending=True, maintain_order=True)
        )
    if theft.accounts:
        resting = pl.col("role").is_in(["wallet", "source"]) & (pl.col("stolen") > 0)
        return theft.accounts.holdings.filter(resting).with_columns(balance="stolen")
    return find_leads(theft.profile).wallets


def _as_of(theft: Theft, last_transfer: datetime) -> str:
    if theft.trace:
        tip = theft.trace.origin.tip
        return f"block {tip.height:,}, {wording.moment(datetime.fromtimestamp(tip.time, UTC))} UTC"
    if until := theft.profile.subnetwork.observed_until:
        return f"{wording.moment(until)} UTC"
    return f"the last transfer, {wording.moment(last_transfer)} UTC"


def _not_followed(theft: Theft, total: int) -> dict[str, int]:
    if theft.trace:
        return {wording.CUTS[cut]: amount for cut, amount in theft.trace.not_followed.items()}
    unseen = theft.profile.unseen
    parts = {"Declared stolen, but in no transfer": unseen, "Tracing gave up": total - unseen}
    return {reason: amount for reason, amount in parts.items() if amount}
