"""`hacktrace decide`"""

from typing import Annotated, Any, Literal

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
from hacktrace.cli.options import Author, CaseFolder, Json, LabelPaths
from hacktrace.cli.output import print_json, say, say_table, showing_progress
from hacktrace.cli.trace_summary import present
from hacktrace.trace.settings import Decision
lazy from hacktrace.case.model import open_case
lazy from hacktrace.documents.trace import decisions_document

Verb = Literal["stop", "follow", "claim", "service", "seized", "returned", "withdraw"]


def command(
    case: CaseFolder,
    action: Annotated[
        Verb | None, typer.Argument(metavar="[ACTION]", help="Without one, list the decisions.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Argument(help="txid:vout, a txid, an address, an account or a transfer's id."),
    ] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why. It is kept and shown in reports.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The service or authority that holds it.")
    ] = None,
    index: Index = None,
    esplora: Esplora = None,
    node: Node = None,
    cookie: Cookie = None,
    ledger: LedgerPath = None,
    proxy: Proxy = None,
    author: Author = None,
    labels: LabelPaths = None,
    as_json: Json = False,
) -> None:
    """Overrule a trace, and redo it. A ledger is read only if the case's evidence is not enough.

    \b
    stop      do not follow this
    follow    go on through this, whatever it looks like
    claim     this output after a CoinJoin is the thief's
    service   this is a deposit at a service
    seized    an authority holds this (`returned`: the victim does)
    withdraw  take back the decision about this

    \b
    Example:
      hacktrace decide theft seized TXID --label "US government" --reason "Warrant of 2022-01-31"
      hacktrace decide theft claim TXID:3 --reason "Later spent with the theft's change"
    """
    opened = open_case(case)
    if action is None:
        _list(decisions_document(opened), as_json)
        return
    if target is None or (reason is None and action != "withdraw"):
        raise typer.BadParameter(f"`{action}` needs a target and a --reason.")
    with (
        named_ledger(index, esplora, node, cookie, proxy, ledger) as source,
        showing_progress() as progress,
    ):
        if action == "withdraw":
            changes = opened.withdraw(
                target, source, labels=labels, author=author, progress=progress
            )
        else:
            decision = Decision(action, target, reason or "", label, author)
            changes = opened.decide(decision, source, labels=labels, progress=progress)
    present(changes.after, case, changes, as_json=as_json)


def _list(document: dict[str, Any], as_json: bool) -> None:
    rows = [(d.action, d.target, d.label, d.reason, d.author) for d in document["decisions"]]
    if as_json:
        print_json(document)
    elif rows:
        say_table(["Action", "Target", "Holder", "Reason", "By"], rows)
    else:
        say("The case holds no decisions.")
