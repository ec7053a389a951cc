"""`hacktrace requests`: draft freeze requests and a watch list."""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.options import Case, Json, Overwrite
from hacktrace.cli.output import notice, print_json, say, say_table
from hacktrace.cli.reading import with_reading
from hacktrace.documents.results import requests_document
from hacktrace.tables.options import ReadingOptions
lazy from hacktrace.handover.letter import Letterhead
lazy from hacktrace.handover.requests import Requests, write_requests
lazy from hacktrace.wording import counted, digits


@with_reading
def command(
    case: Case,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the drafts to.")],
    reading: ReadingOptions,
    sender: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Your name, organisation and contact details."),
    ] = None,
    reference: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Your reference for the case.")
    ] = None,
    police_reference: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The police force and its reference.")
    ] = None,
    account: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What happened, in a few sentences.")
    ] = None,
    explorer: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The block explorer to link to. Nothing is sent to it."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Draft a freeze request for each service that received stolen money, and a watch list.

    \b
    Example:
      hacktrace requests theft --out requests --police-reference "CR-2024-0117"
    """
    written = write_requests(
        case,
        out,
        letterhead=Letterhead(sender, reference, police_reference, account),
        explorer=explorer,
        reading=reading,
        overwrite=overwrite,
    )
    notice(*written.notices)
    if as_json:
        print_json(requests_document(written))
    else:
        _summarise(written, out)


def _summarise(written: Requests, out: Path) -> None:

    if written.requests:
        say(f"{counted(len(written.requests), 'draft')} in {out}, to check and send yourself:")
        rows = [
            (r.letter.name, f"{r.deposits:,}", digits(r.stolen, written.unit), r.service)
            for r in written.requests
        ]
        stolen = f"Stolen {written.unit.name}".rstrip()
        say_table(["Draft", "Deposits", stolen, "Service"], rows, right=(1, 2))
        say()
    say(f"Watch list: {written.watch_list} ({counted(written.watched, 'row')})")
