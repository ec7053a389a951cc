"""`hacktrace attribute`: which known group a theft resembles."""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.compare import show_shared
from hacktrace.cli.options import Case, Json, Overwrite, ReportFile
from hacktrace.cli.output import notice, print_json, say, say_table, showing_progress
from hacktrace.cli.reading import with_reading
from hacktrace.notices import as_options
from hacktrace.tables.options import ReadingOptions
lazy from hacktrace.attribution.attribute import attribute_theft, stated
lazy from hacktrace.attribution.results import CAVEAT, Attribution
lazy from hacktrace.case.library import load_library
lazy from hacktrace.case.summaries import summarise_case
lazy from hacktrace.documents.attribution import attribution_document
lazy from hacktrace.report.write import report_cases
lazy from hacktrace.runtime import atomic


@with_reading
def command(
    case: Case,
    library: Annotated[
        Path, typer.Option(metavar="DIR", help="One subfolder of cases for each known group.")
    ],
    reading: ReadingOptions,
    out: ReportFile = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Say which known group a theft resembles, if any, and why.

    \b
    Example:
      hacktrace attribute new-theft.csv --library known --out report.html
    """
    if out:
        atomic.refuse_existing(out, overwrite=overwrite, inputs=[library])
    with showing_progress() as progress:
        found = attribute_theft(
            summarise_case(case, reading), load_library(library, reading, progress)
        )
        if out:
            report_cases([case], out, reading=reading, attributions=[found], overwrite=overwrite)
    notice(*found.notices)
    if as_json:
        print_json(attribution_document(found))
        return
    _show(found)
    say(f"\nReport: {out}" if out else "\nAdd --out report.html to see the curves overlaid.")


def _show(found: Attribution) -> None:

    say(("Simulated thefts. " if found.simulated else "") + as_options(found.verdict))
    if found.none_probability is not None:
        chances = [*found.probabilities.items(), ("none of them", found.none_probability)]
        say()
        say_table(["Group", "Probability"], [(g, stated(p)) for g, p in chances], right=(1,))
        say("\nFor (+) and against (−) the closest group:")
        for reason in found.reasons:
            say(f"  {'+' if reason.fits else '−'} {reason.text}")
    if found.nearest:
        say("\nNearest cases (about 1 is usual inside a group):")
        rows = [(near.name, near.group, f"{near.distance:.1f}") for near in found.nearest]
        say_table(["Case", "Group", "Distance"], rows, right=(2,))
    show_shared(found.shared)
    say(f"\n{CAVEAT}")
