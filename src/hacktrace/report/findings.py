"""What a report is made from."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from hacktrace.attribution.results import Attribution, Comparison
from hacktrace.case.model import Case
from hacktrace.profile.leads import find_leads
from hacktrace.profile.model import Profile


@dataclass(frozen=True, eq=False)
class Report:
    thefts: Sequence[Case] = ()
    """Each gets a sheet of its own."""
    comparison: Comparison | None = None
    attributions: Sequence[Attribution] = ()

    def attribution_of(self, name: str) -> Attribution | None:
        return next((found for found in self.attributions if found.name == name), None)


def services_by_name(profile: Profile) -> pl.DataFrame:
    """`label`, `node` and `balance`, largest first. Nodes with one label are one service."""
    by_label = pl.Series(profile.subnetwork.by_label, dtype=pl.String).implode()
    name = pl.when(pl.col("node").is_in(by_label)).then("label").otherwise("node")
    return (
        find_leads(profile)
        .services.group_by(name=name, maintain_order=True)
        .agg(pl.first("label", "node"), pl.sum("balance"))
        .sort("balance", descending=True, maintain_order=True)
        .drop("name")
    )
