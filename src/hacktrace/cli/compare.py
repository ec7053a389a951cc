"""`hacktrace compare`: which thefts cash out alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import AmountInPlay, Cases, Json, OutsideFunds, Overwrite, Scheduler
from hacktrace.cli.output import notice, print_json, say, say_table, showing_progress
from hacktrace.cli.reading import with_reading
from hacktrace.tables.options import ReadingOptions
lazy from hacktrace.attribution.results import CAVEAT, Comparison, Score, SharedEvidence
lazy from hacktrace.case.comparison import compare_cases, read_known_groups
lazy from hacktrace.documents.attribution import comparison_document
lazy from hacktrace.profile.model import ProfileSettings
lazy from hacktrace.report.write import report_cases
lazy from hacktrace.runtime import atomic
lazy from hacktrace.runtime.workers import connect
lazy from hacktrace.wording import listed

_CASES_IN_FULL = 12
_ROWS = 20
_METHODS = {
    "ours": "hacktrace",
    "paper.all": "Paper, all features",
    "paper.temporal": "Paper, temporal features",
}


@with_reading
def command(
    cases: Cases,
    reading: ReadingOptions,
    known: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Known groups: a table with the columns case and group."),
    ] = None,
    order: Annotated[float, typer.Option(help="The p of the paper's Wasserstein distances.")] = 1.0,
    outside_funds: OutsideFunds = "cap",
    amount_in_play: AmountInPlay = "net",
    scheduler: Scheduler = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write DIR/report.html.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    matrices: Annotated[
        bool, typer.Option("--matrices", help="Put the distances and similarities in the JSON.")
    ] = False,
) -> None:
    """Group thefts by how they cash out, with the paper's verdicts beside ours.

    \b
    Example:
      hacktrace compare cases/* --out comparison
    """
    page = out and out / "report.html"
    if page:
        atomic.refuse_existing(page, overwrite=overwrite, inputs=[known] if known else ())
    labels = read_known_groups(known, reading.dialect.encoding) if known else None
    settings = ProfileSettings(outside_funds, amount_in_play)
    with connect(scheduler) as workers, showing_progress() as progress:
        comparison = compare_cases(
            cases,
            labels,
            reading=reading,
            settings=settings,
            order=order,
            workers=workers,
            progress=progress,
        )
        if page:
            report_cases(
                cases if len(cases) <= _CASES_IN_FULL else [],
                page,
                reading=reading,
                settings=settings,
                comparison=comparison,
                overwrite=overwrite,
                progress=progress,
            )
    notice(*comparison.notices)
    if as_json or matrices:
        print_json(comparison_document(comparison, matrices=matrices))
        return
    show(comparison)
    say(f"\nReport: {page}" if page else "\nAdd --out DIR for the report with its figures.")


def show(comparison: Comparison) -> None:

    say(("Simulated thefts. " if comparison.simulated else "") + comparison.verdict)
    for at, group in enumerate(comparison.groups):
        label = comparison.group_labels[at]
        say(f"\nGroup {at + 1}{f' ({label})' if label else ''}: {comparison.descriptions[at]}")
        places = {name: comparison.memberships[name] for name in group[:_ROWS]}
        rows = [
            (name, f"{m.under_resampling:.0%}", f"{m.across_rho:.0%}", f"{m.by_chance:.0%}")
            for name, m in places.items()
        ]
        say_table(["Case", "Stays when resampled", "across ρ", "by chance"], rows, right=(1, 2, 3))
        say_rest(len(group))
    if comparison.undecided:
        say("\nToo early to say:")
        say_table(["Case", "Why"], comparison.undecided.items())
    show_shared(comparison.shared)
    if comparison.paper.partitions:
        say("\nThe paper's method, which assumes two groups:")
        for name, verdict in (
            ("all", comparison.paper.all),
            ("temporal", comparison.paper.temporal),
        ):
            say(f"  By {name} features: " + " | ".join(listed(g, 8) for g in verdict.groups))
    show_scores(comparison.scores)
    say(f"\n{CAVEAT}")


def show_shared(shared: Sequence[SharedEvidence]) -> None:

    for title, of_services in (
        ("In more than one case, which is harder evidence than timing", False),
        ("Services in more than one case, which anyone may use", True),
    ):
        if found := [item for item in shared if (item.kind == "service") == of_services]:
            say(f"\n{title}:")
            rows = [(s.kind, listed(s.cases), listed(s.nodes, 1)) for s in found[:_ROWS]]
            say_table(["Kind", "Cases", "Address or cluster"], rows)
            say_rest(len(found))


def show_scores(scores: Mapping[str, Score]) -> None:
    if scores:
        say("\nFinding the known groups without their labels:")
        rows = [
            (_METHODS[method], f"{score.adjusted_rand:.2f}", "yes" if score.exact else "no")
            for method, score in scores.items()
        ]
        say_table(["Method", "Adjusted Rand index", "Exactly right"], rows, right=(1,))


def say_rest(count: int) -> None:
    if count > _ROWS:
        say(f"  and {count - _ROWS:,} more, which --json lists")
