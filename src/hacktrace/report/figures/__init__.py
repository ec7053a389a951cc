"""The figures. Each is defined once, for the report, for files and for notebooks."""

from collections.abc import Iterable
from dataclasses import replace

from hacktrace import wording
from hacktrace.attribution.results import Attribution, Comparison
from hacktrace.errors import InputError
from hacktrace.profile.leads import DEFAULT_RHO, whereabouts
from hacktrace.profile.model import RHO, Profile
from hacktrace.report.figures import curves, matrices, nodes, series
from hacktrace.report.figures.figure import Figure
from hacktrace.report.figures.flow import flow
from hacktrace.report.figures.subnetwork import subnetwork
from hacktrace.report.graph.layout import Layout, lay_out
from hacktrace.report.graph.routes import find_routes

__all__ = ["Figure", "attribution_figures", "comparison_figures", "theft_figures"]


def theft_figures(profile: Profile, rho: float = DEFAULT_RHO) -> dict[str, Figure]:
    """The paper's figures 1 to 9, the graph by time, and the flow to the services, by name."""
    return figures_on(lay_out(profile, find_routes(profile)), profile, rho)


def figures_on(layout: Layout, profile: Profile, rho: float = DEFAULT_RHO) -> dict[str, Figure]:
    if rho not in RHO:
        raise InputError(f"The figures are drawn at ρ = 0.02, 0.04, … 0.98, not at {rho}.")
    step = RHO.index(rho)
    figures = [
        subnetwork(layout, step),
        series.amount_in_play(profile, step),
        series.transfers_per_day(profile, step),
        nodes.log_balance(profile),
        nodes.in_degree(profile),
        nodes.out_degree(profile),
        nodes.terminals_by_rho(profile, step),
        series.aip_deviation(profile),
        nodes.rho_spectrum(profile, step),
        subnetwork(layout, step, by_time=True),
        flow(profile, whereabouts(profile)),
    ]
    if profile.transfers.is_empty():
        figures = [figure for figure in figures if figure.name in ("amount_in_play", "flow")]
    return _named(figures, profile.name, simulated=profile.subnetwork.simulated)


def comparison_figures(comparison: Comparison) -> dict[str, Figure]:
    """The paper's figures 10 and 11, and the two behind our own grouping, by name.

    A figure that would be empty, as the communities of identical thefts are, is left out.
    """
    figures = [
        matrices.communities(comparison),
        matrices.similarity(comparison),
        matrices.behaviour(comparison),
        curves.of_groups(comparison),
    ]
    subject = wording.counted(len(comparison.names), "theft")
    return _named(filter(_has_data, figures), subject, simulated=comparison.simulated)


def attribution_figures(attribution: Attribution) -> dict[str, Figure]:
    """The theft's cash-out curve over those of the library."""
    figures = filter(_has_data, [curves.over_library(attribution)])
    return _named(figures, attribution.name, simulated=attribution.simulated)


def _has_data(figure: Figure) -> bool:
    return any(figure.datasets.values())


def _named(figures: Iterable[Figure], subject: str, *, simulated: bool) -> dict[str, Figure]:
    subject += " (simulated)" * simulated
    return {figure.name: replace(figure, subject=subject) for figure in figures}
