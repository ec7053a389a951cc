"""`hacktrace report`: one offline HTML file on one theft or several."""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import AmountInPlay, Cases, Json, OutsideFunds, Overwrite
from hacktrace.cli.output import notice, print_json, say, showing_progress
from hacktrace.cli.reading import with_reading
from hacktrace.documents.results import report_document
from hacktrace.notices import as_options
from hacktrace.tables.options import ReadingOptions
lazy from hacktrace.profile.model import ProfileSettings
lazy from hacktrace.report.write import report_cases
lazy from hacktrace.wording import exact


@with_reading
def command(
    cases: Cases,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The HTML file to write.")],
    reading: ReadingOptions,
    library: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Also attribute: one subfolder of cases a known group."),
    ] = None,
    outside_funds: OutsideFunds = "cap",
    amount_in_play: AmountInPlay = "net",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write a report that opens offline in any browser. Several cases are also compared.

    \b
    Example:
      hacktrace report cases/exchange-2024 --out report.html
    """
    with showing_progress() as progress:
        report = report_cases(
            cases,
            out,
            reading=reading,
            settings=ProfileSettings(outside_funds, amount_in_play),
            library=library,
            overwrite=overwrite,
            progress=progress,
        )
    profiles = [case.profile for case in report.thefts]
    for case in report.thefts:
        notice(*(f"{case.name}: {text}" for text in case.profile.notices), *case.label_notices)
    if as_json:
        print_json(report_document(report, out))
        return
    for profile in profiles:
        simulated = " (simulated)" * profile.subnetwork.simulated
        say(f"{profile.name}{simulated}: {exact(profile.stolen, profile.subnetwork.unit)} stolen")
    for finding in filter(None, (report.comparison, *report.attributions)):
        say(as_options(finding.verdict))
    say(f"Report: {out}")
