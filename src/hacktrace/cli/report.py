"""`hacktrace report`: one offline HTML file on one theft or several."""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import AmountInPlay, Cases, Json, OutsideFunds, Overwrite
from hacktrace.cli.output import notice, print_json, say, showing_progress
from hacktrace.cli.reading import with_reading
from hacktrace.tables.options import ReadingOptions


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
    from hacktrace.profile.model import ProfileSettings
    from hacktrace.report.write import report_cases
    from hacktrace.wording import exact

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
    profiles = [theft.profile for theft in report.thefts]
    for profile in profiles:
        for text in profile.notices:
            notice(f"{profile.name}: {text}")
    if as_json:
        print_json({"report": str(out), "cases": [profile.name for profile in profiles]})
        return
    for profile in profiles:
        simulated = " (simulated)" * profile.subnetwork.simulated
        say(f"{profile.name}{simulated}: {exact(profile.stolen, profile.subnetwork.unit)} stolen")
    for finding in filter(None, (report.comparison, *report.attributions)):
        say(finding.verdict)
    say(f"Report: {out}")
