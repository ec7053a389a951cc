"""How the commands show a trace, and what tracing again changed."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import typer
lazy import polars as pl

from hacktrace.cli.output import CUT_SHORT, notice, print_json, say, say_table
from hacktrace.wording import CUTS, PLACES, clipped, counted, digits, exact
lazy from hacktrace.case.changes import Changes
lazy from hacktrace.documents.trace import trace_document
lazy from hacktrace.trace.model import Trace

_SHOWN = 10
_LONGEST_TEXT = 120


def present(trace: Trace, case: Path, changes: Changes | None = None, *, as_json: bool) -> None:
    """Print the trace, and exit with the status that says whether it was cut short."""
    if as_json:
        print_json(trace_document(trace, changes))
    else:
        show = partial(digits, unit=trace.subnetwork.unit)
        _say_flagged(trace, show)
        seeds = trace.seed_outputs.sort("value", "stolen", descending=True, maintain_order=True)
        _say_rows(trace, "Taken as stolen", seeds, seeds.height, "stolen", "note")
        _say_balance(trace, show)
        _say_ends(trace, show)
        if changes:
            _say_changes(changes, show)
        say(f"\nSaved as {case}. Next: hacktrace report {case} --out report.html")
    notice(*trace.saving_notices, *(changes.notices if changes else ()), *trace.notices)
    if trace.cut_short:
        raise typer.Exit(CUT_SHORT)


def place_of(row: dict[str, Any]) -> str | None:
    """An output, or a transfer's id."""
    return row["txid"] if row["vout"] is None else f"{row['txid']}:{row['vout']}"


def _title(trace: Trace, place: str) -> str:
    return PLACES[trace.terms.at_rest if place == "unspent" else place]


def _say_flagged(trace: Trace, show: Callable[[int], str]) -> None:
    if count := trace.flagged.height:
        kind = "sanctioned or abusive"
        say(f"Stolen money reached {counted(count, f'{kind} address', f'{kind} addresses')}:")
        rows = [
            (
                r["address"],
                show(r["stolen"]),
                "sanctioned" if r["sanctioned"] else r["category"],
                clipped(r["label"], _LONGEST_TEXT),
            )
            for r in trace.flagged.head(_SHOWN).to_dicts()
        ]
        say_table(["Address", "Stolen", "Known as", "Label"], rows, right=[1])
        say()


def _say_ends(trace: Trace, show: Callable[[int], str]) -> None:
    def largest(fate: str, title: str, *columns: str) -> None:
        ends, count = trace.ends_in(fate, _SHOWN), trace.count_ends(fate)
        _say_rows(trace, f"\n{title}", ends, count, "stolen", "lower", *columns)

    def listed(table: pl.DataFrame, title: str, *columns: str) -> None:
        _say_rows(trace, f"\n{title}", table, table.height, *columns)

    if trace.count_ends("services") > (services := trace.services).height:
        say(_titled("\nBy service", services.height))
        totals = services.head(_SHOWN)["service", "deposits", "stolen", "grade"].rows()
        rows = [(clipped(s, _LONGEST_TEXT), f"{n:,}", show(held), g) for s, n, held, g in totals]
        say_table(["Service", "Deposits", "Stolen", "Grade"], rows, right=[1, 2])
    largest("services", "Deposits at services", "service", "grade", "reason")
    listed(trace.swaps, "Swaps", "stolen", "protocol", "asset", "destination", "grade")
    largest("pooled", "Possible deposits, on one sign alone", "reason")
    listed(
        trace.beyond, "Where those coins went if they are no deposits", "stolen", "fate", "service"
    )
    listed(trace.suggested_seeds, "Suggested seeds, which are spent together with a seed", "value")
    largest("unspent", PLACES[trace.terms.at_rest], "label", "remark")


def _titled(title: str, count: int) -> str:
    return title + (
        f", the largest {_SHOWN} of {count:,} (--json has all):" if count > _SHOWN else ":"
    )


def _say_balance(trace: Trace, show: Callable[[int], str]) -> None:
    tip, touched = trace.origin.tip, trace.touched
    followed = counted(trace.transactions, "transaction" if tip else "transfer")
    say(
        f"\n{exact(trace.stolen, trace.subnetwork.unit)}, followed through {followed} under "
        f"{trace.policy}" + (f", as of block {tip.height:,}:" if tip else ":")
    )
    shown = [p for p, b in trace.policies.items() if b != trace.balance]
    balances = [asdict(trace.policies[policy]) for policy in (trace.accounting, *shown)]
    rows = [
        [
            _title(trace, place),
            *(show(balance[place]) for balance in balances),
            *(map(show, trace.bounds[place]) if trace.bounds else (None, None)),
            show(touched[place]) if place in touched else None,
        ]
        for place, held in balances[0].items()
        if trace.bounds.get(place, (0, held))[1]
    ]
    header = ["Where it is", trace.accounting, *shown, "At least", "At most", "Touched (poison)"]
    say_table(header, rows, right=range(1, len(header)))
    for cut, stolen in trace.not_followed.items():
        say(f"  Not followed ({CUTS[cut].lower()}): {show(stolen)}")


def _say_rows(trace: Trace, title: str, table: pl.DataFrame, count: int, *columns: str) -> None:
    if not count:
        return
    say(_titled(title, count))
    unit = trace.subnetwork.unit
    rows = [
        [
            place_of(row),
            row["address"],
            *(
                digits(row[c], unit)
                if isinstance(row[c], int)
                else row[c] and clipped(row[c], _LONGEST_TEXT)
                for c in columns
            ),
        ]
        for row in table.head(_SHOWN).to_dicts()
    ]
    names = [
        trace.terms.step,
        trace.terms.holder,
        *("at least" if c == "lower" else c for c in columns),
    ]
    amounts = [at for at, name in enumerate(columns, 2) if name in ("stolen", "lower", "value")]
    say_table([name.capitalize() for name in names], rows, right=amounts)


def _say_changes(changes: Changes, show: Callable[[int], str]) -> None:
    before, after = changes.before, changes.after
    then, now = asdict(before.balance), asdict(after.balance)
    tips = [trace.origin.tip.height for trace in (before, after) if trace.origin.tip]
    pairs = {
        "The last block": tips or [0, 0],
        "The policy": (before.policy, after.policy),
        "The theft": (show(before.stolen), show(after.stolen)),
        **{_title(after, p): (show(then[p]), show(now[p])) for p in now},
    }
    lines = [
        f"{name}: {old} before, {new} now." for name, (old, new) in pairs.items() if old != new
    ]
    if any(changes.labels):
        lines.append("Labels in the case: {:,} added, {:,} removed.".format(*changes.labels))
    lines += [
        f"{old} is now {new}, for {counted(deposits, 'deposit')}."
        for old, new, deposits in changes.renamed.rows()
    ]
    for title, deposits in (
        ("New", changes.new_deposits),
        ("No longer a", changes.former_deposits),
    ):
        found = deposits["deposit", "service", "stolen"].head(_SHOWN).rows()
        lines += [
            f"{title} deposit at {name}: {show(held)} in {place}" for place, name, held in found
        ]
        lines += [f"and {deposits.height - _SHOWN:,} more"] * (deposits.height > _SHOWN)
    say("\n  ".join(["\nWhat changed:", *lines]) if lines else "\nNothing changed in the result.")
