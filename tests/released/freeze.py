"""Records what a release stores and prints, so that later releases can be held to it.

    python tests/released/freeze.py CHECKOUT_OF_THE_RELEASE ARCHIVE.zip

The release must be installed in its checkout's `.venv`. All the data is simulated or made up.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FILES = {
    "bank.csv": "id,time,from,to,amount,currency\n"
    "t0,2024-02-28,employer,mule,50,ETH\nt1,2024-03-01,victim,mule,30,ETH\n"
    "t2,2024-03-02,aunt,mule,20,ETH\nt3,2024-03-03,mule,shop,25,ETH\n"
    "t4,2024-03-04,mule,exchange,65,ETH\nt5,2024-03-05,other,stranger,7,ETH\n",
    "balances.csv": "account,balance\nmule,0\nshop,-5\n",
    "moves.csv": "time,from,to,amount,currency,txid\n"
    "2024-03-01 10:00,thief,a,10.000000000000000001,ETH,0x01\n2024-03-02 10:00,a,b,6,ETH,0x02\n"
    "2024-03-03 10:00,b,hot,4,ETH,0x03\n2024-03-04 10:00,a,desk,3,ETH,0x04\n",
    "names.csv": "address,label,category\nhot,Example Exchange,exchange\n",
    "eth-usd.csv": "date,price\n2024-03-01,3400\n2024-03-03,3500\n2024-03-04,3600\n",
    "btc-usd.csv": "date,price\n" + "".join(f"2020-{m:02}-28,{m}000\n" for m in range(1, 13)),
}
INDEX = "--index", "index"


def main(checkout, archive):
    with tempfile.TemporaryDirectory(prefix="frozen-") as work:
        os.chdir(work)
        record(checkout)
        for scratch in ("index", "scratch", "home/cache"):
            shutil.rmtree(scratch)
        for path in Path("home").rglob("*.json"):
            path.write_text(path.read_text().replace(work, "ROOT"))
        shutil.make_archive(str(archive.with_suffix("")), "zip")


def record(checkout):
    calls = []

    def run(*words):
        words = [*map(str, words), "--json"]
        done = subprocess.run(
            [checkout / ".venv/bin/hacktrace", *words],
            env=os.environ | {"HACKTRACE_HOME": "home"},
            capture_output=True,
            text=True,
        )
        assert done.returncode in (0, 3), (words, done.stderr)
        printed = done.stdout.replace(str(Path.cwd()), "ROOT")
        calls.append({"words": words, "printed": printed})
        return json.loads(printed)

    for name, text in FILES.items():
        Path(name).write_text(text)
    record_chain(run)
    record_transfers(run)
    record_others(run)
    Path("calls.json").write_text(json.dumps(calls))
    pages = [checkout / "README.md", *sorted(checkout.glob("docs/*.md"))]
    examples = {
        page.name: {
            kind: "".join(re.findall(rf"^```{kind}\n(.*?)^```", page.read_text(), re.M | re.S))
            for kind in ("sh", "python")
        }
        for page in pages
    }
    Path("examples.json").write_text(json.dumps(examples))


def record_chain(run):
    styles = "--style", "steady_leak", "--style", "mixer_first"  # with this seed, it mixes
    size = "--transactions", 700, "--thefts", 2, "--exits", 8, "--services", 3, "--seed", 1
    run("simulate", "chain", "--out", "chain", *size, *styles)
    leak, mixer = sorted(Path("chain/seeds").iterdir(), reverse=True)
    run("labels", "add", "chain/labels.csv", "--name", "exchanges")
    run("index", "chain/blocks", "--index", "scratch/whole")
    whole = run("trace", leak, "--index", "scratch/whole", "--out", "scratch/leak")
    heights = sorted(deposit["height"] for deposit in whole["deposits"])
    run("index", "chain/blocks", *INDEX, "--to-height", heights[1])
    run("trace", leak, *INDEX, "--out", "cases/watched")
    run("index", "chain/blocks", *INDEX, "--to-height", heights[4])
    run("watch", "cases/watched", "--once")
    (state,) = (p.parent for p in Path("home/data/watch").glob("*/told.parquet"))
    shutil.copytree(state, "home/watch-state")
    run("index", "chain/blocks", *INDEX)

    found = run("trace", mixer, *INDEX, "--policy", "fifo", "--out", "cases/traced")
    mix = next(stop["spent_by"] for stop in found["stops"] if stop["fate"] == "mixed")
    run("tx", mix, *INDEX)
    run("decide", "cases/traced", "claim", f"{mix}:0", "--reason", "It is spent with the change")
    held = found["deposits"][-1]
    seizure = "--label", "Example Police", "--reason", "A warrant"
    run("decide", "cases/traced", "seized", f"{held['txid']}:{held['vout']}", *seizure)
    run("prices", "cases/traced", "btc-usd.csv")
    run("trace", leak, *INDEX, "--max-hops", 4, "--policy", "poison", "--out", "cases/cut-short")
    run("trace", leak, *INDEX, "--stop-rho", 0.9, "--out", "cases/by-rho")
    run("trace", leak, mixer, "--each", *INDEX, "--out", "scratch/each")
    run("cluster", whole["deposits"][0]["address"], *INDEX)
    run("labels", "show", Path("chain/labels.csv").read_text().split("\n")[1].split(",")[0])
    run("labels", "list")
    run("decide", "cases/traced")
    run("path", "cases/traced")


def record_transfers(run):
    ledger = "--ledger", "bank.csv", "--opening-balances", "balances.csv", "--services", "exchange"
    run("trace", "victim:mule", *ledger, "--policy", "lifo", "--out", "cases/accounts")
    roles = "--sources", "thief", "--services", "desk", "--labels", "names.csv"
    run("import", "moves.csv", *roles, "--out", "cases/imported")
    for name in ("accounts", "imported"):
        run("prices", f"cases/{name}", "eth-usd.csv")
    for name in ("traced", "accounts", "imported"):
        case = f"cases/{name}"
        run("profile", case)
        run("requests", case, "--out", f"requests/{name}")
        for kind in ("csv", "parquet", "xlsx"):
            run("export", case, "--format", kind, "--out", f"exported/{name}.{kind}")
    for name in ("traced", "accounts"):
        run("verify", f"cases/{name}")


def record_others(run):
    run("simulate", "styles")
    run("simulate", "thefts", "--out", "scratch/known", "--transfers", 200)
    files = sorted(Path("scratch/known").glob("*/*.csv"))
    run("compare", *files, "--matrices")
    run("attribute", files[0], "--library", "scratch/known")
    run("evaluate", "scratch/known")
    run("report", "cases/imported", "--out", "scratch/report.html")
    run("figures", "cases/imported", "--out", "scratch/figures")
    run("demo", "--out", "scratch/demo")


if __name__ == "__main__":
    main(*(Path(word).resolve() for word in sys.argv[1:]))
