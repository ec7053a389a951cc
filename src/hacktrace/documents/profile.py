"""A profile and its leads."""

from typing import Any

import polars as pl

from hacktrace.money.columns import as_decimal
from hacktrace.profile.leads import Leads, whereabouts
from hacktrace.profile.model import RHO, Profile
from hacktrace.profile.statistics import table_one
from hacktrace.subnetwork.model import Role


def profile_document(profile: Profile, leads: Leads) -> dict[str, Any]:
    """Amounts are exact decimals in the subnetwork's unit, and each list of leads is a table."""
    unit, series, statistics = profile.subnetwork.unit, profile.series, table_one(profile)

    def table(nodes: pl.DataFrame) -> pl.DataFrame:
        amounts = as_decimal(pl.col("balance", "received", "sent"), unit)
        times = "first_received", "last_received"
        return nodes.select("node", "role", "label", "reason", amounts, "rho", "deposits", *times)

    return {
        "name": profile.name,
        "simulated": profile.subnetwork.simulated,
        "unit": unit.name or None,
        "stolen": unit.decimal(profile.stolen),
        "whereabouts": {place: unit.decimal(held) for place, held in whereabouts(profile).items()},
        "sources": profile.nodes.filter(pl.col("role") == Role.SOURCE.value)["node"].to_list(),
        "nodes": statistics.nodes,
        "edges": statistics.edges,
        "transfers": profile.transfers.height,
        "mean_degree": statistics.mean_degree,
        "clustering_coefficient": statistics.clustering,
        "first_day": profile.first_day,
        "days": profile.days,
        "settings": profile.settings,
        "rho": RHO,
        "terminal_nodes": profile.terminal_nodes,
        "aip_mean": series.aip_mean,
        "aip_std": series.aip_std,
        "ttn_mean": series.ttn_mean,
        "transfers_per_day": series.transfers,
        "features": profile.features,
        "dropped_terms": profile.dropped_terms,
        "leads": {
            "rho": leads.rho,
            "services": table(leads.services),
            "wallets": table(leads.wallets),
            "other": table(leads.other),
        },
        "notices": profile.notices,
    }
