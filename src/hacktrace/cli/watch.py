"""hacktrace watch"""

import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli.ledger_options import Cookie, Esplora, Index, Node, Proxy, open_ledger
from hacktrace.cli.options import LabelPaths
from hacktrace.cli.output import CUT_SHORT, notice, print_json, say
from hacktrace.documents.results import round_document
from hacktrace.errors import InputError, SourceError
from hacktrace.money.unit import BITCOIN
lazy from hacktrace.watch.rounds import Round, watch_cases


def command(
    cases: Annotated[list[Path], typer.Argument(help="Cases made by `hacktrace trace`.")],
    index: Index = None,
    esplora: Esplora = None,
    node: Node = None,
    cookie: Cookie = None,
    once: Annotated[bool, typer.Option("--once", help="Look once and stop, as for cron.")] = False,
    every: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            min=0,
            max=86_400,
            help="Pause between looks.  [default: 10 on an index, 30 on a node, 300 on a server]",
        ),
    ] = None,
    jsonl: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also append each alert to this file.")
    ] = None,
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", help="Also POST each alert there as JSON.")
    ] = None,
    labels: LabelPaths = None,
    proxy: Proxy = None,
    as_json: Annotated[
        bool,
        typer.Option("--json", help="Print JSON: one document with --once, else an alert a line."),
    ] = False,
) -> None:
    """Follow new blocks, extend the cases, and say what moved.

    Without --index, --esplora or --node, a case is watched on the index that it was traced on, and
    without --labels, with the same labels. Keep the index growing with `hacktrace index`.

    \b
    Example:
      hacktrace watch case --once
    """
    status, told = 0, list[str]()
    with ExitStack() as stack:
        is_named = index or esplora or node or cookie
        named = open_ledger(index, esplora, node, cookie, proxy) if is_named else None
        ledger = stack.enter_context(named) if named else None
        rounds = watch_cases(
            cases,
            ledger,
            labels=labels or (),
            jsonl=jsonl,
            webhook=webhook,
            proxy=proxy,
            every=every,
            once=once,
        )
        for number, found in enumerate(stack.enter_context(closing(rounds))):
            _print_alerts(found, as_json, once)
            for failure in found.failures if number == 0 else ():
                if isinstance(failure, InputError):
                    raise failure  # later on, one case's trouble must not end the others' watch
            failures = list(dict.fromkeys(map(str, found.failures)))
            if number == 0 or [*failures, *found.notices] != told:
                _print_standing(found, failures, once)
            status, told = _status(found), [*failures, *found.notices]
    raise typer.Exit(status)


def _print_alerts(found: Round, as_json: bool, once: bool) -> None:
    if as_json and once:
        print_json(round_document(found))
    elif as_json:
        for alert in found.alerts:
            print_json(alert)
    else:
        for alert in found.alerts:
            say(" ".join(f"{alert.case} [{alert.id}] {alert.message}".split()))
    sys.stdout.flush()  # they count as delivered next


def _print_standing(found: Round, failures: list[str], once: bool) -> None:
    notice(*found.notices)
    for failure in failures:
        notice(f"Not up to date: {failure}")
    for folder, trace in found.traces.items():
        unspent, height = BITCOIN.format(trace.balance.unspent), trace.source.tip.height
        short = " The trace is cut short." if trace.cut_short else ""
        pooled = f" and {BITCOIN.format(trace.balance.pooled)} pooled" * bool(trace.balance.pooled)
        notice(f"{folder}: {unspent} unspent{pooled} at block {height}.{short}")
    if not once:
        notice("Watching. Stop with Ctrl-C.")
    elif not found.alerts and not failures:
        notice("Nothing new.")


def _status(found: Round) -> int:
    if not all(isinstance(failure, SourceError) for failure in found.failures):
        return 1
    return CUT_SHORT if found.cut_short else 0
