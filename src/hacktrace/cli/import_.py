"""`hacktrace import`: a case folder from files of transfers."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from hacktrace.cli.options import Force, Json, Overwrite
from hacktrace.cli.output import notice, print_json, say, say_table
from hacktrace.cli.reading import with_reading
from hacktrace.notices import as_options
from hacktrace.tables.options import ReadingOptions
from hacktrace.wording import PLACES, counted, moment
lazy from hacktrace.case.tracing import import_case
lazy from hacktrace.documents.imports import dry_run_document, import_document
lazy from hacktrace.subnetwork.importers.file_reading import FileReading
lazy from hacktrace.subnetwork.sources import UnclearSources


@with_reading
def command(
    files: Annotated[
        list[Path], typer.Argument(help="One theft's transfers: CSV, Excel, Parquet or JSON.")
    ],
    reading: ReadingOptions,
    out: Annotated[Path | None, typer.Option(metavar="CASE", help="The folder to make.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the files would be read, and save nothing.")
    ] = False,
    overwrite: Overwrite = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Make a case from files of transfers. Rows that several files share count once.

    \b
    Example:
      hacktrace import transfers.csv --dry-run
      hacktrace import transfers.csv --sources sources.txt --services exchanges.txt --out theft
    """
    if not (out or dry_run):
        raise typer.BadParameter("name the case with --out, or add --dry-run.")
    show = print_json if as_json else _say_in_full if dry_run else _say_in_brief
    try:
        imported = import_case(
            files, None if dry_run else out, reading, overwrite=overwrite, force=force
        )
    except UnclearSources as error:
        if dry_run:
            show(dry_run_document(error))
        raise
    found = dry_run_document(imported) if dry_run else import_document(imported, out)
    notice(*found["notices"])
    show(found)


def _say_in_brief(found: dict[str, Any]) -> None:
    for file in found["files"]:
        used = [f"{c.read_as} from {c.header!r}" for c in file.columns if c.read_as]
        say(f"{_title(file)}: {', '.join(used)}")
        _say_totals(file)
    _say_subnetwork(found)
    say(f"\nSaved as {found['case']}. Next: hacktrace profile {found['case']}")


def _say_in_full(found: dict[str, Any]) -> None:
    for file in found["files"]:
        say(f"{_title(file)}:")
        rows = [(c.header, c.read_as or "(not used)", c.remark) for c in file.columns]
        say_table(["Column", "Read as", "How"], rows)
        _say_totals(file)
        say()
    if "likely_sources" in found:
        _say_likely_sources(found["likely_sources"])
        return
    _say_subnetwork(found)
    say(f"\nThe theft would be {found['stolen']:,f} {found['unit']}".rstrip() + ":")
    places = [(PLACES[place], f"{held:,f}") for place, held in found["whereabouts"].items() if held]
    say_table(["Where it is", "Amount"], places, right=[1])
    say("\nNothing was saved.")


def _title(file: FileReading) -> str:
    return f"{file.file} ({file.layout})" if file.layout else file.file


def _say_totals(file: FileReading) -> None:
    kept = f"{counted(file.rows, 'row')}, {file.value:,f} {file.unit}" if file.rows else "nothing"
    say(f"  Kept: {kept}".rstrip())
    for left in file.left_out:
        unknown = f" of {left.unit}" if left.unit else ""
        value = unknown if left.value is None else f", {left.value:,f} {left.unit}".rstrip()
        say(f"  Left out: {counted(left.rows, 'row')}{value}. {as_options(left.reason)}")


def _say_likely_sources(likely: Sequence[dict[str, Any]]) -> None:
    if likely:
        rows = [(each["node"], f"{each['own']:,f}") for each in likely]
        say_table(["Likely source", "Sends of its own"], rows, right=[1])


def _say_subnetwork(found: dict[str, Any]) -> None:
    unit = f"in {found['unit']}" if found["unit"] else "in no stated unit (name it with --unit)"
    say(
        f"{counted(found['transfers'], 'transfer')} among {counted(found['nodes'], 'node')}, {unit}"
    )
    if found["fees"]:
        say(f"Also {counted(found['fees'], 'fee')}")
    if found["first_time"]:
        first, last = (
            moment(datetime.fromisoformat(found[f"{e}_time"])) for e in ("first", "last")
        )
        say(f"From {first} to {last} UTC")
    say(f"{counted(found['sources'], 'source')} and {counted(found['services'], 'service')}")
