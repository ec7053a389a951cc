"""`hacktrace undo`"""

from typing import Annotated

import typer

from hacktrace.cli.ledger_options import (
    Cookie,
    Esplora,
    Index,
    LedgerPath,
    Node,
    Proxy,
    named_ledger,
)
from hacktrace.cli.log import show_log
from hacktrace.cli.options import Author, CaseFolder, Json
from hacktrace.cli.output import notice, showing_progress
from hacktrace.cli.trace_summary import present
lazy from hacktrace.case.model import open_case


def command(
    case: CaseFolder,
    entry: Annotated[
        int | None,
        typer.Argument(min=1, help="Its number in `hacktrace log`. By default the newest."),
    ] = None,
    index: Index = None,
    esplora: Esplora = None,
    node: Node = None,
    cookie: Cookie = None,
    ledger: LedgerPath = None,
    proxy: Proxy = None,
    author: Author = None,
    as_json: Json = False,
) -> None:
    """Undo a decision, a note or a state. The log keeps both, and an undo can be undone too.

    \b
    Example:
      hacktrace undo theft
    """
    opened = open_case(case)
    with (
        named_ledger(index, esplora, node, cookie, proxy, ledger) as source,
        showing_progress() as progress,
    ):
        changes = opened.undo(entry, source, author=author, progress=progress)
    notice(f"Entry {opened.log[-1].undoes} is undone. To restore it, undo entry {len(opened.log)}.")
    if changes.after is changes.before:
        show_log(opened, as_json=as_json)
    else:
        present(changes.after, case, changes, as_json=as_json)
