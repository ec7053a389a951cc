"""Importing files of transfers, exporting a case, drafting requests and adding prices."""

from dataclasses import replace
from datetime import date

import polars as pl

from benchmarks.measure import Row, time_call, time_command, time_python
from hacktrace import (
    add_prices,
    export_case,
    import_case,
    save_case,
    simulate_theft,
    write_requests,
)
from hacktrace.money.unit import BITCOIN
from hacktrace.simulate.thefts import plain_transfers

# The peers do less: they keep amounts as floats, and neither check cells nor number the nodes.
PANDAS_IN = """
import sys, pandas
table = pandas.read_{reader}
table["time"] = pandas.to_datetime(table["time"], utc=True)
table.to_parquet(sys.argv[2])
"""
FROM_CASE = """
import sys, pandas
table = pandas.read_parquet(sys.argv[1] + "/transfers.parquet")
"""
NETWORKX_OUT = """
import networkx
table = table.dropna(subset="receiver").astype(str)
graph = networkx.from_pandas_edgelist(table, "sender", "receiver", True, networkx.MultiDiGraph)
networkx.write_{kind}(graph, sys.argv[2])
"""
IMPORTS = {
    "csv": (100_000, "csv(sys.argv[1])", pl.DataFrame.write_csv),
    "parquet": (100_000, "parquet(sys.argv[1])", pl.DataFrame.write_parquet),
    "jsonl": (20_000, "json(sys.argv[1], lines=True)", pl.DataFrame.write_ndjson),
    "xlsx": (3_000, "excel(sys.argv[1])", pl.DataFrame.write_excel),
}
EXPORTS = {
    "csv": (20_000, "pandas", "table.to_csv(sys.argv[2])"),
    "parquet": (20_000, "pandas", "table.to_parquet(sys.argv[2])"),
    "xlsx": (2_000, "pandas, one sheet of five", "table.astype(str).to_excel(sys.argv[2])"),
    "graphml": (5_000, "networkx", NETWORKX_OUT.format(kind="graphml")),
    "gexf": (5_000, "networkx", NETWORKX_OUT.format(kind="gexf")),
}


def theft(size):
    return replace(simulate_theft("steady_leak", 1, transfers=size), unit=BITCOIN)


def case_of(work, size):
    case = work / f"formats-case-{size}"
    if not case.exists():
        save_case(theft(size), case)
    return case


def measured(feature, size, arguments, call, baseline_name, baseline):
    command = time_command(*arguments, "--overwrite", repeat=2)
    api = time_call(call, repeat=2)
    return Row(feature, f"{size:,} transfers", command, api, baseline_name, baseline)


def imports(work):
    out = work / "formats-imported"
    for kind, (small, reader, write) in IMPORTS.items():
        for size in (small, 10 * small):
            path = work / f"formats-{size}.{kind}"
            if not path.exists():
                table = plain_transfers(theft(size))
                write(table.with_columns(pl.col("time").dt.replace_time_zone(None)), path)
            peer = time_python(PANDAS_IN.format(reader=reader), path, work / "peer.pq", repeat=2)
            yield measured(
                f"`import` of {kind}",
                size,
                ("import", path, "--out", out),
                lambda path=path: import_case(path, out, overwrite=True),
                "pandas, to Parquet",
                peer,
            )


def exports(work):
    for kind, (small, name, code) in EXPORTS.items():
        for size in (small, 10 * small):
            case, out = case_of(work, size), work / f"formats-export.{kind}"
            yield measured(
                f"`export --format {kind}`",
                size,
                ("export", case, "--format", kind, "--out", out),
                lambda c=case, k=kind, o=out: export_case(c, k, o, overwrite=True),
                name,
                time_python(FROM_CASE + code, case, out, repeat=1),
            )


def handover(work):
    prices, drafts, pack = work / "formats-prices.csv", work / "formats-drafts", work / "tags.yaml"
    days = pl.date_range(date(2010, 1, 1), date(2026, 1, 1), eager=True)
    pl.DataFrame({"date": days, "USD": range(1, len(days) + 1)}).write_csv(prices)
    for size in (5_000, 50_000):
        case = case_of(work, size)
        features = {
            "`prices`": (
                ("prices", case, prices),
                lambda case=case: add_prices(case, prices, overwrite=True),
            ),
            "`requests`": (
                ("requests", case, "--out", drafts),
                lambda case=case: write_requests(case, drafts, overwrite=True),
            ),
            "`export --format tagpack`": (
                ("export", case, "--format", "tagpack", "--out", pack),
                lambda case=case: export_case(case, "tagpack", pack, overwrite=True),
            ),
        }
        profiling = time_command("profile", case)
        for feature, (arguments, call) in features.items():
            yield measured(feature, size, arguments, call, "`profile` of the case", profiling)


def rows(work):
    yield from imports(work)
    yield from exports(work)
    yield from handover(work)
