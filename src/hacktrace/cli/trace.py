"""`hacktrace trace`"""

from pathlib import Path
from typing import Annotated

import typer

from hacktrace.cli import trace_accounts, trace_each
from hacktrace.cli.ledger_options import Esplora, Index, Proxy, open_ledger
from hacktrace.cli.options import Json, Overwrite, Scheduler
from hacktrace.cli.output import showing_progress
from hacktrace.cli.reading import with_dialect
from hacktrace.cli.trace_summary import LabelPaths, open_labels, present
from hacktrace.tables.options import Dialect
from hacktrace.trace.settings import Policy, Seeds, TraceSettings


@with_dialect
def command(
    seeds: Annotated[
        list[str],
        typer.Argument(
            metavar="SEED...",
            help="The theft: txid:vout, a txid, an address, or a file of them. "
            "With --ledger, a flagged account.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="CASE", help="The case folder to write.")],
    dialect: Dialect,
    index: Index = None,
    esplora: Esplora = None,
    proxy: Proxy = None,
    ledger: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Follow money through this file of account transfers."),
    ] = None,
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
    max_transactions: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="[200,000 on an index, 5,000 on a server]"),
    ] = None,
    max_hops: Annotated[int | None, typer.Option(min=0, metavar="N", help="[no limit]")] = None,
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
    as_json: Json = False,
) -> None:
    """Follow a theft to its deposits, mixes and unspent coins, and save it as a case.

    \b
    Example:
      hacktrace trace TXID:0 --esplora https://mempool.space/api --out theft
      hacktrace trace seeds.txt --index chain --labels tagpacks --out theft
      hacktrace trace thefts/*.txt --each --index chain --out cases
      hacktrace trace ACC-17 --ledger transfers.csv --since 2024-03-01 --out fraud
    """
    settings = TraceSettings(
        policy, dust, dilution, max_transactions, max_hops, stop_rho, detect_services
    )
    if (each or scheduler) and (not each or not index or esplora or ledger or exclude):
        raise typer.BadParameter(
            "--each needs --index and takes no --exclude, and --scheduler needs --each: "
            "one theft is traced on one machine."
        )
    if ledger is not None:
        if index or esplora or proxy or exclude or settings != TraceSettings(policy):
            raise typer.BadParameter(
                "--ledger takes no --index, --esplora, --exclude, floors or budgets."
            )
        trace_accounts.run(
            ledger,
            seeds,
            since=since,
            opening_balances=opening_balances,
            policy=policy,
            out=out,
            overwrite=overwrite,
            as_json=as_json,
            dialect=dialect,
            services=services or [],
            labels=labels or [],
        )
        return
    if opening_balances or services:
        raise typer.BadParameter(
            "--opening-balances and --services go with --ledger. Name Bitcoin services in --labels."
        )
    from hacktrace.case.sources import remember_sources
    from hacktrace.case.tracing import trace_theft
    from hacktrace.tables.times import parse_time

    start = None if since is None else parse_time("--since", since, dialect)
    theft = Seeds(tuple(seeds), tuple(exclude or ()), start)
    if each and index:
        trace_each.run(
            theft,
            index,
            out,
            settings=settings,
            labels=labels or (),
            dialect=dialect,
            scheduler=scheduler,
            overwrite=overwrite,
            as_json=as_json,
        )
        return
    with open_ledger(index, esplora, proxy) as chain, showing_progress() as progress:
        trace = trace_theft(
            theft,
            chain,
            out,
            settings=settings,
            labels=open_labels(labels or (), dialect),
            dialect=dialect,
            overwrite=overwrite,
            progress=progress,
        )
    remember_sources(out, index, labels or ())
    present(trace, out, as_json=as_json)
