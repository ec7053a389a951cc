"""`hacktrace import`: a case folder from files of transfers."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import Force, Json, Overwrite
from hacktrace.cli.output import notice, print_json, say
from hacktrace.cli.reading import with_reading
from hacktrace.tables.options import ReadingOptions


@with_reading
def command(
    files: Annotated[
        list[Path], typer.Argument(help="One theft's transfers: CSV, Excel, Parquet or JSON.")
    ],
    out: Annotated[Path, typer.Option(metavar="CASE", help="The case folder to make.")],
    reading: ReadingOptions,
    overwrite: Overwrite = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Make a case from files of transfers. Rows that several files share count once.

    \b
    Example:
      hacktrace import transfers.csv --sources sources.txt --services exchanges.txt --out theft
    """
    from hacktrace.case.tracing import import_case
    from hacktrace.documents.results import import_document
    from hacktrace.wording import counted, moment

    subnetwork = import_case(files, out, reading, overwrite=overwrite, force=force)
    notice(*subnetwork.notices)
    found = import_document(subnetwork, out)
    if as_json:
        print_json(found)
        return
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
    say(f"\nSaved as {out}. Next: hacktrace profile {out}")
