"""`hacktrace status`"""

from typing import Annotated, Literal

import typer

from hacktrace.cli.options import Author, CaseFolder, Json
from hacktrace.cli.output import notice, print_json, say, say_table
from hacktrace.wording import digits
lazy from hacktrace.case.model import open_case
lazy from hacktrace.documents.trace import status_document


def command(
    case: CaseFolder,
    target: Annotated[
        str | None,
        typer.Argument(help="A deposit, or an address or a service for all of its deposits."),
    ] = None,
    state: Annotated[
        Literal["requested", "frozen", "refused", "returned"] | None,
        typer.Argument(metavar="[STATE]", help="requested, frozen, refused or returned."),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The ticket, letter or order behind the state."),
    ] = None,
    author: Author = None,
    as_json: Json = False,
) -> None:
    """List what became of the request about each deposit, or record it.

    \b
    Example:
      hacktrace status theft Binance requested --reference "Ticket 4711"
      hacktrace status theft TXID:1 frozen
    """
    opened = open_case(case)
    if target is not None:
        if state is None:
            raise typer.BadParameter("add a state: requested, frozen, refused or returned.")
        opened.record_status(target, state, reference, author=author)
    notice(*opened.label_notices)
    document, unit = status_document(opened), opened.subnetwork.unit
    rows = [
        [
            each["service"] if each["current"] else "(no longer a deposit)",
            each["deposit"],
            each["stolen"] and digits(each["stolen"], unit),
            each["state"] or "not requested",
            *(each["reference"], each["author"], each["recorded"] and each["recorded"].date()),
        ]
        for each in document["deposits"]
        .sort("service", maintain_order=True, nulls_last=True)
        .to_dicts()
    ]
    if as_json:
        print_json(document)
    elif rows:
        say_table(
            ["Service", "Deposit", "Stolen", "State", "Reference", "By", "On"], rows, right=[2]
        )
    else:
        say("No stolen money has reached a known service, so there is nothing to request.")
