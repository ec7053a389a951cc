"""Profiling one theft, and tracing through an account ledger."""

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


def rows(work):
    polars = time_python("import polars", repeat=10)
    for size in (1_000, 100_000, 1_000_000):
        path = transfers_file(work, size)
        repeat = 10 if size == 1_000 else 3
        command = time_command("profile", path, repeat=repeat)
        api = time_call(lambda p=path: profile_theft(load_subnetwork(p)))
        shared = "`profile`", f"{size:,} transfers", command, api
        if size == 1_000:
            met = command.seconds <= 3 * polars.seconds
            yield Row(*shared, "`import polars`", polars, "at most 3 times", met)
            continue
        loading = time_python(NETWORKX, path, repeat=2)
        met = command.seconds <= loading.seconds / 5 and command.peak_mb < 1000
        target = ("a fifth, under 1 GB", met) if size == 1_000_000 else ()
        yield Row(*shared, "loading into networkx", loading, *target)
    for size in (10_000, 100_000):
        path, out = transfers_file(work, size), work / "accounts-case"
        source = load_subnetwork(path).nodes.filter(role="source")["node"][0]
        settings = AccountSettings((source,))
        yield Row(
            "`trace --ledger`, four rules and the bounds",
            f"{size:,} transfers",
            time_command("trace", source, "--ledger", path, "--out", out, "--overwrite"),
            time_call(lambda p=path, s=settings, o=out: trace_accounts(p, s, o, overwrite=True)),
            "loading into networkx",
            time_python(NETWORKX, path),
        )
