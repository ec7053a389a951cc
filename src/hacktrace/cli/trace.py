"""`hacktrace trace`"""

from dataclasses import astuple, fields
from pathlib import Path
from typing import Annotated, Any

import typer

from hacktrace.cli.ledger_options import (
    Cookie,
    Esplora,
    Index,
    LedgerPath,
    MidgardUrl,
    Node,
    Proxy,
    open_ledger,
    open_midgard,
)
from hacktrace.cli.options import (
    Force,
    Json,
    LabelPaths,
    MaxHops,
    MaxTransactions,
    Overwrite,
    Scheduler,
)
from hacktrace.cli.output import CUT_SHORT, notice, print_json, say_table, showing_progress
from hacktrace.cli.reading import with_dialect
from hacktrace.cli.trace_summary import present
from hacktrace.money.unit import BITCOIN
from hacktrace.tables.options import Dialect, ReadingOptions
from hacktrace.trace.settings import AccountSettings, Policy, Seeds, TraceSettings
from hacktrace.wording import PLACES, digits
lazy from hacktrace.case.tracing import trace_accounts, trace_theft
lazy from hacktrace.case.tracing_many import Traced, one_theft_each, trace_thefts
lazy from hacktrace.runtime.workers import connect
lazy from hacktrace.tables.times import parse_time
lazy from hacktrace.trace.model import Balance


@with_dialect
def command(
    seeds: Annotated[
        list[str],
        typer.Argument(
            metavar="SEED...",
            help="The theft: txid:vout, a txid, an address, a file of them, or the victim's "
            "wallet history. With --ledger, a flagged account.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="CASE", help="The case folder to write.")],
    dialect: Dialect,
    index: Index = None,
    esplora: Esplora = None,
    node: Node = None,
    cookie: Cookie = None,
    midgard: MidgardUrl = None,
    proxy: Proxy = None,
    ledger: LedgerPath = None,
    labels: LabelPaths = None,
    policy: Annotated[
        Policy, typer.Option(help="How stolen coins are shared out where they meet clean ones.")
    ] = "haircut",
    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OUTPUT",
            help="An output or address that is not stolen, like the victim's change. Repeatable.",
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="What a seed address or account got earlier is clean."),
    ] = None,
    all_payments: Annotated[
        bool,
        typer.Option(
            "--all-payments",
            help="Every payment in a wallet's history, from --since on, is stolen.",
        ),
    ] = False,
    dust: Annotated[
        int | None,
        typer.Option(min=0, metavar="SAT", help="Leave spends that carry less stolen. [546]"),
    ] = None,
    dilution: Annotated[
        float | None,
        typer.Option(
            min=0,
            metavar="SHARE",
            help="Leave spends with a smaller stolen share. [0.01; the default floors never cut "
            "a ten-thousandth of the theft]",
        ),
    ] = None,
    max_transactions: MaxTransactions = None,
    max_hops: MaxHops = None,
    stop_rho: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="SHARE", help="Stop at nodes that send on at most this share (ρ)."
        ),
    ] = None,
    detect_services: Annotated[
        bool, typer.Option(help="Stop at unlabelled wallets that behave like a service.")
    ] = True,
    opening_balances: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With --ledger: what each account held at the start."),
    ] = None,
    services: Annotated[
        list[str] | None,
        typer.Option(metavar="NODE|FILE", help="With --ledger: accounts at which to stop."),
    ] = None,
    each: Annotated[
        bool,
        typer.Option("--each", help="Each SEED is a theft of its own; --out gets a case for each."),
    ] = False,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Follow a theft to its deposits, mixes and unspent coins, and save it as a case.

    \b
    Example:
      hacktrace trace TXID:0 --esplora https://mempool.space/api --out theft
      hacktrace trace seeds.txt --index chain --labels tagpacks --out theft
      hacktrace trace thefts/*.txt --each --index chain --out cases
      hacktrace trace ACC-17 --ledger transfers.csv --since 2024-03-01 --out fraud
      hacktrace trace ACC-17:ACC-42 --ledger victim.csv --ledger mule.csv --out fraud
    """
    settings = TraceSettings(
        policy, dust, dilution, max_transactions, max_hops, stop_rho, detect_services
    )
    if (each or scheduler) and (
        not each or not index or esplora or node or ledger or exclude or midgard
    ):
        raise typer.BadParameter(
            "--each needs --index and takes no --exclude or --midgard, and --scheduler needs "
            "--each: one theft is traced on one machine."
        )
    if ledger and (
        index
        or esplora
        or node
        or cookie
        or proxy
        or midgard
        or exclude
        or settings != TraceSettings(policy)
    ):
        raise typer.BadParameter(
            "--ledger takes no --index, --esplora, --node, --exclude, floors or budgets."
        )
    if not ledger and (opening_balances or services):
        raise typer.BadParameter(
            "--opening-balances and --services go with --ledger. Name Bitcoin services in --labels."
        )

    start = None if since is None else parse_time("`since`", since, dialect)
    theft = Seeds(tuple(seeds), tuple(exclude or ()), start, all_payments)
    saving = {"overwrite": overwrite, "force": force}
    how: dict[str, Any] = {"settings": settings, "labels": labels, "dialect": dialect, **saving}
    if ledger:
        reading = ReadingOptions(services=services or (), labels=labels or (), dialect=dialect)
        accounts = AccountSettings(theft.given, start, policy)
        found = trace_accounts(
            ledger, accounts, out, opening_balances=opening_balances, reading=reading, **saving
        )
        present(found, out, as_json=as_json)
    elif each and index:
        with connect(scheduler) as workers, showing_progress() as progress:
            results = trace_thefts(
                one_theft_each(theft), index, out, workers=workers, progress=progress, **how
            )
        _present_each(results, as_json)
    else:
        with (
            open_ledger(index, esplora, node, cookie, proxy) as chain,
            open_midgard(midgard, proxy) as swaps,
            showing_progress() as progress,
        ):
            trace = trace_theft(theft, chain, out, midgard=swaps, progress=progress, **how)
        present(trace, out, as_json=as_json)


def _present_each(results: list[Traced], as_json: bool) -> None:
    rows = [
        [each.case.name, *(digits(held, BITCOIN) for held in (each.stolen, *astuple(each.balance)))]
        for each in results
        if each.balance
    ]
    notice(*dict.fromkeys(text for each in results for text in each.notices))
    notice(*(f"Error: {each.case.name}: {each.error}" for each in results if each.error))
    if as_json:
        print_json({"cases": results})
    else:
        places = [PLACES[field.name] for field in fields(Balance)]
        say_table(["Case", "Stolen", *places], rows, right=range(1, len(places) + 2))
    if len(rows) < len(results) or any(each.cut_short for each in results):
        raise typer.Exit(1 if len(rows) < len(results) else CUT_SHORT)
