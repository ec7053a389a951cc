"""`hacktrace refresh`"""

from typing import Annotated

import typer

from hacktrace.cli.ledger_options import (
    Cookie,
    Esplora,
    Index,
    LedgerPath,
    MidgardUrl,
    Node,
    Proxy,
    named_ledger,
    open_midgard,
)
from hacktrace.cli.options import CaseFolder, Force, Json, LabelPaths, MaxHops, MaxTransactions
from hacktrace.cli.output import showing_progress
from hacktrace.cli.trace_summary import present
from hacktrace.trace.settings import Policy
lazy from hacktrace.case.model import open_case


def command(
    case: CaseFolder,
    index: Index = None,
    esplora: Esplora = None,
    node: Node = None,
    cookie: Cookie = None,
    ledger: LedgerPath = None,
    midgard: MidgardUrl = None,
    proxy: Proxy = None,
    labels: LabelPaths = None,
    policy: Annotated[Policy | None, typer.Option(help="Change the case's policy.")] = None,
    max_transactions: MaxTransactions = None,
    max_hops: MaxHops = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Trace again with today's ledger, labels and rules, and say what changed.

    Decisions, notes, states and prices are kept. The index or file that the case was traced with is
    read again unless you name another. A server or a node is asked only if you name it.

    \b
    Example:
      hacktrace refresh theft --policy fifo
    """
    opened = open_case(case)
    with (
        named_ledger(index, esplora, node, cookie, proxy, ledger) as source,
        open_midgard(midgard, proxy) as swaps,
        showing_progress() as progress,
    ):
        changes = opened.refresh(
            source,
            labels=labels,
            policy=policy,
            max_transactions=max_transactions,
            max_hops=max_hops,
            midgard=swaps,
            force=force,
            progress=progress,
        )
    present(changes.after, case, changes, as_json=as_json)
