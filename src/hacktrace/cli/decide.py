"""`hacktrace decide`"""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from hacktrace.cli.ledger_options import Esplora, Index, Proxy, open_ledger
from hacktrace.cli.options import Json
from hacktrace.cli.output import print_json, say, say_table, showing_progress
from hacktrace.cli.trace_summary import LabelPaths, open_labels, present
from hacktrace.trace.settings import Decision

Verb = Literal["stop", "follow", "claim", "service", "seized", "returned", "withdraw"]


def command(
    case: Annotated[Path, typer.Argument(help="A case made by `hacktrace trace`.")],
    action: Annotated[
        Verb | None, typer.Argument(metavar="[ACTION]", help="Without one, list the decisions.")
    ] = None,
    target: Annotated[str | None, typer.Argument(help="txid:vout, a txid or an address.")] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why. It is kept and shown in reports.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The service or authority that holds it.")
    ] = None,
    index: Index = None,
    esplora: Esplora = None,
    proxy: Proxy = None,
    labels: LabelPaths = None,
    as_json: Json = False,
) -> None:
    """Overrule a trace, and redo it. The index and labels that it was made with are used again.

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
    from hacktrace.case.decisions import decide, withdraw
    from hacktrace.case.sources import recall_sources, remember_sources
    from hacktrace.case.tracing import read_trace

    if action is None:
        _list(read_trace(case).decisions, as_json)
        return
    if target is None or (reason is None and action != "withdraw"):
        raise typer.BadParameter(f"`{action}` needs a target and a --reason.")
    before = recall_sources(case)
    if not (index or esplora) and before.index and before.index.is_dir():
        index = before.index
    if labels and not (index or esplora):
        raise typer.BadParameter("--labels needs --index or --esplora.")
    label_paths = dict.fromkeys([*filter(Path.exists, before.labels), *(labels or ())])
    known = open_labels(label_paths)
    opened = open_ledger(index, esplora, proxy) if index or esplora else nullcontext()
    with opened as ledger, showing_progress() as progress:
        if action == "withdraw":
            trace = withdraw(case, target, ledger, labels=known, progress=progress)
        else:
            decision = Decision(action, target, reason or "", label)
            trace = decide(case, decision, ledger, labels=known, progress=progress)
    remember_sources(case, index or before.index, label_paths)
    present(trace, case, as_json=as_json)


def _list(decisions: tuple[Decision, ...], as_json: bool) -> None:
    if as_json:
        print_json({"decisions": decisions})
    elif decisions:
        rows = [(each.action, each.target, each.label, each.reason) for each in decisions]
        say_table(["Action", "Target", "Holder", "Reason"], rows)
    else:
        say("The case holds no decisions.")
