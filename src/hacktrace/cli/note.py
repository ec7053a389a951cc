"""`hacktrace note`"""

from typing import Annotated

import typer

from hacktrace.cli.log import show_log
from hacktrace.cli.options import Author, CaseFolder, Json
lazy from hacktrace.case.model import open_case


def command(
    case: CaseFolder,
    target: Annotated[
        str | None,
        typer.Argument(help="An output, a txid, an address, a service, or `case` for all of it."),
    ] = None,
    text: Annotated[str | None, typer.Argument(help="The note.")] = None,
    author: Author = None,
    as_json: Json = False,
) -> None:
    """Keep a note in a case, and list its notes. The report shows them.

    \b
    Example:
      hacktrace note theft Binance "Their compliance team answers within a day."
    """
    opened = open_case(case)
    if target is not None:
        if text is None:
            raise typer.BadParameter("a note needs a target and a text. The target can be `case`.")
        opened.note(target, text, author=author)
    show_log(opened, "note", as_json=as_json)
