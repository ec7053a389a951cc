"""A case's tables and its graph, with amounts as exact decimals in the case's unit."""

from datetime import timedelta
from typing import get_args

import polars as pl

from hacktrace.case.model import Case
from hacktrace.errors import InputError
from hacktrace.handover.choices import ExportTable
from hacktrace.handover.leads import deposits_of, holdings_of, swaps_of
from hacktrace.handover.request_tables import for_spreadsheet, with_values
from hacktrace.money.columns import as_decimal
from hacktrace.profile.model import Profile
from hacktrace.subnetwork.flat_table import flat_table
from hacktrace.trace.settings import CONSERVING


def tables_in(case: Case) -> list[ExportTable]:
    """Off the chain `outputs` would repeat `transfers`, so a workbook leaves it out."""
    trace = case.trace
    has = {
        "outputs": trace.origin.tip,
        "possible-deposits": trace.balance.pooled,
        "swaps": trace.swaps.height,
    }
    return [name for name in get_args(ExportTable) if has.get(name, True)]


def table_of(case: Case, name: ExportTable, *, escaped: bool = False) -> pl.DataFrame:
    if name == "transfers":  # the only table that needs no profile
        return flat_table(case.subnetwork, escaped=escaped)
    profile = case.profile
    if name == "nodes":
        return _nodes(profile)
    if name == "daily":
        return _daily(profile)
    if name == "swaps":
        return for_spreadsheet(swaps_of(case.trace), case)
    if name in ("deposits", "possible-deposits"):
        deposits = deposits_of(case.trace, "services" if name == "deposits" else "pooled")
        return for_spreadsheet(with_values(deposits, case, None), case)
    if name == "watch-list":
        return for_spreadsheet(holdings_of(case.trace), case)
    if name == "outputs":
        amounts = pl.col("value", "stolen", "lower", "upper", *CONSERVING)
        return case.trace.outputs.with_columns(as_decimal(amounts, profile.subnetwork.unit))
    raise InputError(f"{profile.name} has no table {name}, only {', '.join(tables_in(case))}.")


def graph_of(profile: Profile) -> tuple[pl.DataFrame, pl.DataFrame, str]:
    """Nodes, edges, and a sentence on what they are. A fee has no receiver, so it is no edge."""
    subnetwork, unit = profile.subnetwork, profile.subnetwork.unit
    edges = subnetwork.named_transfers().drop_nulls("receiver")
    edges = edges.with_columns(as_decimal(pl.col("amount"), unit))
    meaning = "the stolen parts of transfers" if subnetwork.traced else "whole transfers"
    simulated = " (simulated)" if subnetwork.simulated else ""
    description = f"{profile.name}{simulated}: {meaning}, in {unit.name or 'no stated unit'}."
    return _nodes(profile), edges, description


def _nodes(profile: Profile) -> pl.DataFrame:
    subnetwork = profile.subnetwork
    stolen = profile.nodes.select(
        "node",
        "rho",
        pl.col("received", "sent", "balance").clip(lower_bound=0).name.prefix("stolen_"),
    )
    fees = subnetwork.transfers.filter(pl.col("receiver").is_null())
    paid = fees.group_by(row="sender").agg(fees=pl.sum("amount"))
    return (
        subnetwork.nodes.with_row_index("row")
        .join(stolen, on="node", how="left", maintain_order="left")
        .join(paid, on="row", how="left", maintain_order="left")
        .with_columns(
            pl.col("role").cast(pl.String),
            as_decimal(pl.col(pl.Int128).fill_null(0), subnetwork.unit),
        )
        .drop("row")
    )


def _daily(profile: Profile) -> pl.DataFrame:
    series, last = profile.series, profile.first_day + timedelta(profile.days - 1)
    return pl.DataFrame(
        {
            "date": pl.date_range(profile.first_day, last, eager=True),
            "transfers": series.transfers,
            "aip_mean": series.aip_mean,
            "aip_std": series.aip_std,
            "ttn_mean": series.ttn_mean,
        }
    )
