"""What a theft was worth: when it happened, and at the newest price."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl

from hacktrace.money.prices import Prices
from hacktrace.notices import Notice
from hacktrace.profile.model import Profile
from hacktrace.subnetwork.model import Role


@dataclass(frozen=True)
class Valuation:
    """What a theft was worth. None stands for a missing price."""

    currency: str
    source: str
    theft_time: datetime
    at_theft: Decimal | None
    latest_time: datetime | None
    """Of the newest price that the case holds."""
    at_latest: Decimal | None
    deposits: int
    """Transfers to services."""
    deposits_priced: int
    notices: tuple[Notice, ...] = ()


def value_theft(profile: Profile, prices: Prices) -> Valuation:
    unit, stolen_at = profile.subnetwork.unit, theft_time(profile)
    latest = prices.latest(datetime.now(UTC))
    to_service = pl.lit(profile.nodes["role"] == Role.SERVICE.value).gather("receiver")
    deposits = prices.at(profile.transfers.filter(to_service)["time"])["price"]
    at_theft = prices.value(profile.stolen, unit, stolen_at)
    unpriced = (Notice("theft_unpriced", date=str(stolen_at.date())),) * (at_theft is None)
    return Valuation(
        prices.currency,
        prices.source,
        stolen_at,
        at_theft,
        latest,
        prices.value(profile.stolen, unit, latest),
        len(deposits),
        deposits.count(),
        (*prices.notices, *unpriced),
    )


def theft_time(profile: Profile) -> datetime:
    """As declared, or when stolen money first moved."""
    firsts = [moves["time"][0] for moves in (profile.transfers, profile.fees) if moves.height]
    return profile.subnetwork.theft_time or min(firsts)
