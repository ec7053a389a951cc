"""What a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from hacktrace.attribution.results import Attribution, Comparison
from hacktrace.money.prices import Prices
from hacktrace.profile.leads import find_leads
from hacktrace.profile.model import Profile
from hacktrace.tables.names import BY_LABEL
from hacktrace.trace.accounts.model import AccountTrace
from hacktrace.trace.model import Trace


@dataclass(frozen=True, eq=False)
class Theft:
    """One theft's profile, and whatever else its case holds."""

    profile: Profile
    trace: Trace | None = None
    accounts: AccountTrace | None = None
    prices: Prices | None = None


@dataclass(frozen=True, eq=False)
class Report:
    thefts: Sequence[Theft] = ()
    """Each gets a sheet of its own."""
    comparison: Comparison | None = None
    attributions: Sequence[Attribution] = ()

    def attribution_of(self, name: str) -> Attribution | None:
        return next((found for found in self.attributions if found.name == name), None)


def services_by_name(profile: Profile) -> pl.DataFrame:
    """`label`, `node` and `balance`, largest first. What a label set gives one name is one service.

    A label in a file of transfers merges nothing: it may be one word for many, such as "terminal".
    """
    name = pl.when(pl.col("reason").str.starts_with(BY_LABEL)).then("label").otherwise("node")
    return (
        find_leads(profile)
        .services.group_by(name=name, maintain_order=True)
        .agg(pl.first("label", "node"), pl.sum("balance"))
        .sort("balance", descending=True, maintain_order=True)
        .drop("name")
    )
