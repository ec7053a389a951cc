"""The sheets of a report: an overview if there are several thefts, and one for each theft."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from hacktrace.attribution.results import Attribution
from hacktrace.case.model import Case
from hacktrace.notices import Notice
from hacktrace.profile.statistics import table_one
from hacktrace.report.figures import Figure, attribution_figures, comparison_figures, figures_on
from hacktrace.report.figures.flow import flow
from hacktrace.report.figures.subnetwork import subnetwork
from hacktrace.report.findings import Report
from hacktrace.report.graph.layout import DETAIL_ROWS, lay_out
from hacktrace.report.graph.routes import find_routes
from hacktrace.report.page.answer import overview_of
from hacktrace.report.page.explorer import explorer_tables
from hacktrace.report.page.group_tables import comparison_tables, shared_table
from hacktrace.report.page.lead_tables import lead_tables, transfers_table
from hacktrace.report.page.table import MAX_ROWS, PageTable
from hacktrace.report.page.trace_tables import trace_tables

_ROWS_A_REPORT = 2 * MAX_ROWS


@dataclass(frozen=True, eq=False)
class Sheet:
    id: str
    name: str
    template: str
    context: dict[str, Any]
    """For the template."""
    figures: dict[str, Figure]
    tables: dict[str, PageTable]
    row_limit: int = MAX_ROWS
    frames: dict[str, pl.DataFrame] = field(default_factory=dict)
    """Further tables for the scripts."""
    values: dict[str, Any] = field(default_factory=dict)
    """Plain data for the scripts."""


def sheets_of(report: Report) -> list[Sheet]:
    limit = min(MAX_ROWS, _ROWS_A_REPORT // max(1, len(report.thefts)))
    sheets = [
        _theft_sheet(f"theft-{number}", theft, report.attribution_of(theft.profile.name), limit)
        for number, theft in enumerate(report.thefts, 1)
    ]
    covered = {sheet.name for sheet in sheets}
    alone = [found for found in report.attributions if found.name not in covered]
    overview = [_overview(report, sheets)] if report.comparison or len(sheets) > 1 else []
    return overview + sheets + [_attribution_sheet(n, found) for n, found in enumerate(alone, 1)]


def _overview(report: Report, thefts: list[Sheet]) -> Sheet:
    comparison = report.comparison
    # A notice about one theft stands on that theft's sheet.
    told = {notice for theft in report.thefts for notice in theft.profile.notices}
    found = map(Notice.from_stored, comparison.notices if comparison else ())
    notices = [n for n in found if n.code != "of_cases" or n.fields["text"] not in told]
    return Sheet(
        "overview",
        "Overview",
        "overview.html",
        {"thefts": thefts, "notices": notices},
        comparison_figures(comparison) if comparison else {},
        comparison_tables(comparison) if comparison else {},
    )


def _attribution_sheet(number: int, attribution: Attribution) -> Sheet:
    return Sheet(
        f"attribution-{number}",
        attribution.name,
        "attribution_alone.html",
        {"attribution": attribution},
        attribution_figures(attribution),
        {"shared": shared_table(attribution.shared)},
    )


def _theft_sheet(sheet_id: str, theft: Case, attribution: Attribution | None, limit: int) -> Sheet:
    profile, answered = theft.profile, overview_of(theft)
    tables = lead_tables(profile) | {"transfers": transfers_table(profile)}
    tables |= trace_tables(theft.trace, theft.prices)
    figures, frames, values = _drawn(theft, limit) if profile.transfers.height else ({}, {}, {})
    figures["flow"] = flow(profile, answered.places)
    if attribution:
        figures |= attribution_figures(attribution)
        tables["shared"] = shared_table(attribution.shared)
    context = {
        "theft": theft,
        "answer": answered,
        "attribution": attribution,
        "statistics": table_one(profile),
    }
    return Sheet(
        sheet_id, profile.name, "theft/sheet.html", context, figures, tables, limit, frames, values
    )


def _drawn(
    theft: Case, limit: int
) -> tuple[dict[str, Figure], dict[str, pl.DataFrame], dict[str, Any]]:
    """The figures, and the frames and values that the graph and the slider work with."""
    profile = theft.profile
    routes = find_routes(profile)
    layouts = [lay_out(profile, routes)]
    figures = figures_on(layouts[0], profile)
    if len(layouts[0].marks) < profile.nodes.height:
        layouts.append(lay_out(profile, routes, DETAIL_ROWS))
        for name, by_time in (("subnetwork", False), ("subnetwork_by_time", True)):
            unfolded = subnetwork(layouts[1], figures[name].params["step"], by_time=by_time)
            figures[f"{name}_unfolded"] = unfolded
    frames, left_out = explorer_tables(theft.trace, layouts, limit)
    values = {
        "unit": profile.subnetwork.unit.name,
        "inPlay": profile.series.aip[:, -1].tolist(),
        "terminalNodes": profile.terminal_nodes.tolist(),
        "folded": [layout.summary for layout in layouts],
        "leftOut": left_out,
    }
    return figures, frames, values
