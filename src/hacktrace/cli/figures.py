"""`hacktrace figures`: the report's figures as SVG, PNG or PDF files."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import AmountInPlay, Cases, Json, OutsideFunds, Overwrite
from hacktrace.cli.output import notice, print_json, say, showing_progress
from hacktrace.cli.reading import with_reading
from hacktrace.tables.options import ReadingOptions
lazy from hacktrace.case.model import open_cases
lazy from hacktrace.profile.model import ProfileSettings
lazy from hacktrace.report.write import case_figures, profiles_of, write_figures
lazy from hacktrace.runtime.atomic import refuse_existing


class _Format(StrEnum):
    SVG = "svg"
    PNG = "png"
    PDF = "pdf"


@with_reading
def command(
    cases: Cases,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write them to.")],
    reading: ReadingOptions,
    formats: Annotated[
        list[_Format] | None, typer.Option("--format", help="Repeatable. [default: svg]")
    ] = None,
    rho: Annotated[float, typer.Option(help="The threshold to mark: 0.02, 0.04, … 0.98.")] = 0.98,
    outside_funds: OutsideFunds = "cap",
    amount_in_play: AmountInPlay = "net",
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Write the paper's figures as files. Several cases add the figures that compare them.

    \b
    Example:
      hacktrace figures cases/exchange-2024 --out figures --format svg --format pdf
    """
    refuse_existing(out, overwrite=overwrite)
    with showing_progress() as progress:
        settings = ProfileSettings(outside_funds, amount_in_play)
        profiles = profiles_of(open_cases(cases, reading, settings), progress)
        files = write_figures(
            out,
            case_figures(profiles, rho, progress),
            formats=[chosen.value for chosen in formats or [_Format.SVG]],
            overwrite=overwrite,
            progress=progress,
        )
    for profile in profiles:
        for text in profile.notices:
            notice(f"{profile.name}: {text}")
    if as_json:
        print_json({"files": files})
    else:
        say(f"Wrote {len(files):,} files to {out}")
