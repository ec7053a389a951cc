"""Profiling one theft, and tracing through an account ledger."""

import numpy as np
import polars as pl

from benchmarks.measure import Row, time_call, time_command, time_python
from hacktrace.case.accounts import trace_accounts
from hacktrace.case.load import load_subnetwork
from hacktrace.formats.options import ReadingOptions
from hacktrace.profile.build import profile_theft
from hacktrace.trace.accounts.model import AccountSettings

NETWORKX = """
import csv, sys, networkx
graph = networkx.MultiDiGraph()
with open(sys.argv[1], newline="") as file:
    rows = csv.reader(file)
    next(rows)
    for time, sender, receiver, amount in rows:
        graph.add_edge(sender, receiver, time=time, amount=float(amount))
"""
SOURCE = f"0x{0:040x}"


def transfers_file(work, size):
    """A simulated year of transfers that fan out from one source, mostly to newer wallets."""
    path = work / f"fan-{size}.csv"
    if not path.exists():
        rng = np.random.default_rng(size)
        newest = np.arange(size) // 4
        names = pl.Series([f"0x{n * 0x9E3779B97F4A7C15 << 60:040x}" for n in range(size // 4 + 9)])
        pl.DataFrame(
            {
                "time": pl.from_epoch(pl.Series(1.6e9 + np.sort(rng.random(size)) * 3e7).cast(int)),
                "from": names.gather((newest * rng.random(size) ** 0.5).astype(int)),
                "to": names.gather(newest + rng.integers(1, 9, size)),
                "amount": rng.lognormal(8, 2, size) / np.sqrt(newest + 1) + 0.01,
            }
        ).write_csv(path, float_precision=2, datetime_format="%Y-%m-%d %H:%M:%S")
    return path


def rows(work):
    polars = time_python("import polars", repeat=10)
    for size in (1_000, 100_000, 1_000_000):
        path = transfers_file(work, size)
        reading = ReadingOptions(sources=[SOURCE])
        repeat = 10 if size == 1_000 else 3
        command = time_command("profile", path, "--sources", SOURCE, repeat=repeat)
        api = time_call(lambda p=path, r=reading: profile_theft(load_subnetwork(p, r)))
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
        settings = AccountSettings((SOURCE,))
        yield Row(
            "`trace --ledger`, four rules and the bounds",
            f"{size:,} transfers",
            time_command("trace", SOURCE, "--ledger", path, "--out", out, "--overwrite"),
            time_call(lambda p=path, s=settings, o=out: trace_accounts(p, s, o, overwrite=True)),
            "loading into networkx",
            time_python(NETWORKX, path),
        )
