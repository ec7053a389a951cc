"""The tables about several thefts."""

from collections.abc import Sequence

import polars as pl

from hacktrace.attribution.results import Comparison, Consensus, SharedEvidence
from hacktrace.report.groups import group_of_each
from hacktrace.report.page.table import PageColumn, PageTable

_SHARED_KINDS = {
    "source": "A source of each",
    "wallet": "A wallet that passed stolen money on",
    "deposit": "A customer’s deposit address",
    "exit": "An unidentified receiver",
    "service": "A service, which anyone may use",
}


def comparison_tables(comparison: Comparison) -> dict[str, PageTable]:
    return {
        "memberships": _memberships(comparison),
        "paper": _paper(comparison),
        "shared": shared_table(comparison.shared),
    }


def shared_table(shared: Sequence[SharedEvidence]) -> PageTable:
    rows = [
        (node, _SHARED_KINDS[evidence.kind], ", ".join(evidence.cases))
        for evidence in shared
        for node in evidence.nodes
    ]
    return PageTable(
        "Addresses that thefts share",
        "Harder evidence than timing, and kept apart from it.",
        pl.DataFrame(rows, dict.fromkeys(["node", "kind", "cases"], pl.String), orient="row"),
        (
            PageColumn("Address or cluster", "code", "node"),
            PageColumn("What it is", "text", "kind"),
            PageColumn("Thefts", "text", "cases"),
        ),
    )


def _memberships(comparison: Comparison) -> PageTable:
    shares = {
        "under_resampling": "Under resampling",
        "across_rho": "Across ρ",
        "by_chance": "By chance",
    }
    rows = [
        {"name": name, "group": group, "why": comparison.undecided.get(name)}
        | {share: getattr(comparison.memberships.get(name), share, None) for share in shares}
        for name, group in group_of_each(comparison).items()
    ]
    schema = dict.fromkeys(["name", "group", "why"], pl.String) | dict.fromkeys(shares, pl.Float64)
    return PageTable(
        "How firmly each theft is placed",
        "How often it kept its place when every theft’s exits were resampled, and when ρ was "
        "changed, beside how often it would by chance.",
        pl.DataFrame(rows, schema),
        (
            PageColumn("Theft", "text", "name"),
            PageColumn("Group", "text", "group"),
            PageColumn("Why", "text", "why", below=""),
            *(PageColumn(title, "share", share) for share, title in shares.items()),
        ),
    )


def _paper(comparison: Comparison) -> PageTable:
    paper = comparison.paper

    def columns(title: str, verdict: Consensus) -> tuple[PageColumn, ...]:
        side = {name: f"Side {n}" for n, group in enumerate(verdict.groups, 1) for name in group}
        share = pl.col("name").replace_strict(verdict.p, default=None, return_dtype=pl.Float64)
        return (
            PageColumn(f"{title}: with {verdict.anchor}", "share", share),
            PageColumn("Verdict", "text", pl.col("name").replace_strict(side, default=None)),
        )

    return PageTable(
        "The paper’s two verdicts",
        "The share of the partitions that put each theft with the anchor, and the side that it "
        "therefore falls on.",
        pl.DataFrame({"name": paper.names}, {"name": pl.String}),
        (
            PageColumn("Theft", "text", "name"),
            *columns("All features", paper.all),
            *columns("Temporal features", paper.temporal),
        ),
    )
