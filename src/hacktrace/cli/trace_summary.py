"""What `trace` and `decide` share: their labels, and how they show a trace."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hacktrace.cli.output import CUT_SHORT, notice, print_json, say, say_table
from hacktrace.tables.options import PLAIN, Dialect

if TYPE_CHECKING:
    import polars as pl

    from hacktrace.labels import Labels
    from hacktrace.trace.model import Trace

_SHOWN = 10

LabelPaths = Annotated[
    list[Path] | None,
    typer.Option(
        "--labels",
        metavar="PATH",
        help="A TagPack, a folder of them, or a CSV with address,label,category. Repeatable. "
        "The sets from `hacktrace labels add` are always used.",
    ),
]


def open_labels(paths: Iterable[Path], dialect: Dialect = PLAIN) -> "Labels":
    from hacktrace.labels import load_labels

    labels = load_labels(paths, dialect=dialect)
    for text in labels.notices:
        notice(text)
    return labels


def present(trace: "Trace", case: Path, *, as_json: bool) -> None:
    """Print the trace, and exit with the status that says whether it was cut short."""
    from hacktrace.documents.trace import trace_document

    if as_json:
        print_json(trace_document(trace))
    else:
        _say_seeds(trace)
        _say_balance(trace)
        _say_ends("Deposits at services", trace.deposits, "service", "reason")
        _say_ends("Unspent", trace.unspent, "label")
        say(f"\nSaved as {case}. Next: hacktrace report {case} --out report.html")
    for text in trace.notices:
        notice(text)
    if trace.cut_short:
        raise typer.Exit(CUT_SHORT)


def btc(satoshis: int) -> str:
    from hacktrace.money.unit import BITCOIN

    return f"{BITCOIN.decimal(satoshis):,f}"


def _say_seeds(trace: "Trace") -> None:
    seeds = trace.seed_outputs
    say(f"Taken as stolen{_part_of(seeds)}:")
    rows = [
        [*_place(row), btc(row["stolen"]), row["note"]]
        for row in seeds.sort("value", descending=True, maintain_order=True).head(_SHOWN).to_dicts()
    ]
    say_table(["Output", "Address", "BTC", ""], rows, right=[2])


def _say_balance(trace: "Trace") -> None:
    from hacktrace.wording import PLACES, counted

    settings, bounds, touched = trace.settings, trace.bounds, trace.touched
    say(
        f"\n{btc(trace.stolen)} BTC, followed through {counted(trace.transactions, 'transaction')} "
        f"under {settings.policy}, as of block {trace.origin.tip.height:,}:"
    )
    others = [policy for policy, balance in trace.policies.items() if balance != trace.balance]
    balances = [asdict(trace.policies[policy]) for policy in (settings.accounting, *others)]
    rows = [
        [
            PLACES[place],
            *(btc(balance[place]) for balance in balances),
            *map(btc, bounds[place]),
            btc(touched[place]) if place in touched else "",
        ]
        for place in bounds
        if bounds[place][1]
    ]
    header = [
        "Where it is",
        settings.accounting,
        *others,
        "At least",
        "At most",
        "Touched (poison)",
    ]
    say_table(header, rows, right=range(1, len(header)))
    for cut, stolen in trace.not_followed.items():
        say(f"  Not followed ({cut}): {btc(stolen)}")


def _say_ends(title: str, ends: "pl.DataFrame", *columns: str) -> None:
    if ends.height:
        say(f"\n{title}{_part_of(ends)}:")
        rows = [
            [*_place(row), btc(row["stolen"]), btc(row["lower"]), *map(row.get, columns)]
            for row in ends.head(_SHOWN).to_dicts()
        ]
        header = ["Output", "Address", "Stolen", "At least", *map(str.capitalize, columns)]
        say_table(header, rows, right=[2, 3])


def _place(output: dict[str, Any]) -> tuple[str, str]:
    return f"{output['txid']}:{output['vout']}", output["address"]


def _part_of(table: "pl.DataFrame") -> str:
    more = table.height > _SHOWN
    return f", the largest {_SHOWN} of {table.height:,} (--json has all)" if more else ""
