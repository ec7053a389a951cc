"""`hacktrace trace --ledger`: following stolen money through accounts."""

from pathlib import Path
from typing import TYPE_CHECKING

from hacktrace.cli.output import notice, print_json, say, say_table
from hacktrace.tables.options import Dialect, ReadingOptions

if TYPE_CHECKING:
    from hacktrace.trace.accounts.model import AccountTrace
    from hacktrace.trace.settings import Policy

_SHOWN = 10


def run(
    ledger: Path,
    seeds: list[str],
    *,
    since: str | None,
    opening_balances: Path | None,
    policy: "Policy",
    out: Path,
    overwrite: bool,
    as_json: bool,
    dialect: Dialect,
    services: list[str],
    labels: list[Path],
) -> None:
    from hacktrace.case.accounts import trace_accounts
    from hacktrace.tables.names import gather_nodes
    from hacktrace.tables.times import parse_time
    from hacktrace.trace.accounts.document import account_document
    from hacktrace.trace.accounts.model import AccountSettings

    settings = AccountSettings(
        tuple(gather_nodes(seeds, dialect.encoding)),
        None if since is None else parse_time("--since", since, dialect),
        policy,
    )
    trace = trace_accounts(
        ledger,
        settings,
        out,
        opening_balances=opening_balances,
        reading=ReadingOptions(services=services, labels=labels, dialect=dialect),
        overwrite=overwrite,
    )
    for text in trace.subnetwork.notices:
        notice(text)
    if as_json:
        print_json(account_document(trace))
    else:
        _summarise(trace)
        say(f"\nSaved as {out}. Next: hacktrace report {out} --out report.html")


def _summarise(trace: "AccountTrace") -> None:
    from dataclasses import asdict

    from hacktrace.wording import PLACES, counted, digits, exact

    unit, policy = trace.subnetwork.unit, trace.settings.policy
    transfers = counted(trace.subnetwork.transfers.height, "transfer")
    say(f"{exact(trace.stolen, unit)} stolen, followed through {transfers} under {policy}.\n")
    balances = [asdict(balance) for balance in trace.policies.values()]
    titles = PLACES | {"unspent": "Still in accounts", "not_followed": "Repaid overdrafts"}
    rows = [
        [titles[place], *(digits(balance[place], unit) for balance in balances)]
        for place in balances[0]
        if any(balance[place] for balance in balances)
    ]
    say_table(["Where it is", *trace.policies], rows, right=range(1, 5))
    held = trace.holdings.filter(trace.holdings["stolen"] > 0)
    say(f"\nWho holds it, the largest {min(_SHOWN, held.height)} of {held.height:,}:")
    rows = [
        [n["node"], *(digits(n[part], unit) for part in ("stolen", "lower", "upper")), n["label"]]
        for n in held.head(_SHOWN).iter_rows(named=True)
    ]
    say_table(["Account", "Stolen", "At least", "At most", "Label"], rows, right=(1, 2, 3))
