"""Profiling one theft, and tracing through an account ledger."""

import polars as pl

from benchmarks.measure import Row, time_call, time_command, time_python
from hacktrace import (
    AccountSettings,
    load_subnetwork,
    profile_theft,
    simulate_theft,
    trace_accounts,
)
from hacktrace.simulate.thefts import write_transfers

NETWORKX = """
import csv, sys, networkx
graph = networkx.MultiDiGraph()
with open(sys.argv[1], newline="") as file:
    rows = csv.reader(file)
    next(rows)
    for time, sender, receiver, amount in rows:
        graph.add_edge(sender, receiver, time=time, amount=float(amount))
"""


def transfers_file(work, size):
    path = work / f"steady-{size}.csv"
    if not path.exists():
        write_transfers(simulate_theft("steady_leak", 1, transfers=size), path)
    return path


def worded_file(work, size):
    """As a bank would export it: names with spaces and accents, and times with an offset."""
    path = work / f"worded-{size}.csv"
    if not path.exists():
        table = pl.read_csv(transfers_file(work, size), infer_schema=False)
        time, sender, receiver, _ = table.columns
        names = pl.col(sender, receiver).str.replace("^", "Müller & Söhne ")
        table.with_columns(names, pl.col(time).str.replace("Z", "+02:00")).write_csv(path)
    return path


def beside_networkx(path, size, target):
    command = time_command("profile", path)
    api = time_call(lambda: profile_theft(load_subnetwork(path)))
    loading = time_python(NETWORKX, path, repeat=2)
    share = command.seconds / loading.seconds
    met = share <= 1 / 6 and command.peak_mb < 1000
    verdict = (f"a sixth ({share:.2f}), under 1 GB", met) if target else ()
    return Row("`profile`", size, command, api, "loading into networkx", loading, *verdict)


def rows(work):
    polars = time_python("import polars", repeat=10)
    path = transfers_file(work, 1_000)
    command = time_command("profile", path, repeat=10)
    api = time_call(lambda: profile_theft(load_subnetwork(path)))
    target = "at most 3 times", command.seconds <= 3 * polars.seconds
    yield Row("`profile`", "1,000 transfers", command, api, "`import polars`", polars, *target)
    for size in (100_000, 1_000_000):
        yield beside_networkx(transfers_file(work, size), f"{size:,} transfers", size > 100_000)
    worded = "1,000,000 transfers, with text names and offsets"
    yield beside_networkx(worded_file(work, 1_000_000), worded, True)
    for size in (10_000, 100_000):
        ledger, out = transfers_file(work, size), work / "accounts-case"
        source = load_subnetwork(ledger).nodes.filter(role="source")["node"][0]
        settings = AccountSettings((source,))
        yield Row(
            "`trace --ledger`, four rules and the bounds",
            f"{size:,} transfers",
            time_command("trace", source, "--ledger", ledger, "--out", out, "--overwrite"),
            time_call(lambda p=ledger, s=settings, o=out: trace_accounts(p, s, o, overwrite=True)),
            "loading into networkx",
            time_python(NETWORKX, ledger),
        )
