"""Reading and looking up labels, explaining transactions, and simulating a chain."""

import json
import os
import shutil
from random import Random
from unittest.mock import patch

from benchmarks.measure import Row, time_call, time_command, time_python
from hacktrace import add_label_set, explain_file, load_labels, simulate_chain
from hacktrace.bitcoin.address_batches import owner_names
from hacktrace.bitcoin.networks import MAINNET
from hacktrace.bitcoin.scripts import p2pkh_script, witness_script

PYYAML = "import sys, yaml; yaml.load(open(sys.argv[1]), yaml.CSafeLoader)"
CHECKING_ROWS = """
import csv, sys
from embit.script import address_to_scriptpubkey
rows = csv.DictReader(open(sys.argv[1], newline=""))
labels = {address_to_scriptpubkey(row["address"]).data: row for row in rows}
"""
NAMING_SCRIPTS = """
import json, sys
from embit.script import Script
for transaction in map(json.loads, open(sys.argv[1])):
    for output in [each["prevout"] for each in transaction["vin"]] + transaction["vout"]:
        Script(bytes.fromhex(output["scriptpubkey"])).address()
"""
HASHING = """
import hashlib, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    hashlib.sha256(path.read_bytes())
"""


def scripts(random, count):
    hashes = (random.randbytes(20) for _ in range(count))
    return [witness_script(0, each) if each[0] % 2 else p2pkh_script(each) for each in hashes]


def addresses(count):
    return owner_names(scripts(Random(1), count), MAINNET)


def tagpack(work, size):
    tags = (f"- address: {a}\n  label: Service {n % 500}\n" for n, a in enumerate(addresses(size)))
    path = work / f"pack-{size}.yaml"
    path.write_text("category: exchange\nconfidence: service_data\ntags:\n" + "".join(tags))
    return path


def table(work, size):
    lines = (f"{a},Service {n % 500},exchange\n" for n, a in enumerate(addresses(size)))
    path = work / f"labels-{size}.csv"
    path.write_text("address,label,category\n" + "".join(lines))
    return path


def esplora_file(work, size):
    random, path = Random(2), work / f"transactions-{size}.jsonl"

    def outputs(count):
        made = scripts(random, count)
        return [{"scriptpubkey": each.hex(), "value": random.randrange(10**8)} for each in made]

    with path.open("w") as file:
        for _ in range(size):
            txid = random.randbytes(32).hex()
            spent = [{"txid": txid, "vout": 0, "prevout": each} for each in outputs(2)]
            print(json.dumps({"txid": txid, "vin": spent, "vout": outputs(3)}), file=file)
    return path


def adding(feature, path, size, baseline_name, baseline):
    return Row(
        feature,
        f"{size:,} labels",
        time_command("labels", "add", path, "--name", "set", "--overwrite", repeat=2),
        time_call(lambda: add_label_set(path, "set", overwrite=True), repeat=2),
        baseline_name,
        time_python(baseline, path, repeat=1),
    )


def label_rows(work):
    for size in (10_000, 100_000):
        yield adding("`labels add`, TagPack", tagpack(work, size), size, "PyYAML in C", PYYAML)
    wanted = addresses(1_000)
    for size in (50_000, 500_000):
        path = table(work, size)
        yield adding("`labels add`, CSV", path, size, "csv and embit", CHECKING_ROWS)
        yield Row(
            "`labels show`, 1,000 addresses",
            f"{size:,} stored labels",
            time_command("labels", "show", *wanted, "--json"),
            time_call(lambda: load_labels().verdicts(wanted)),
            "`import polars`",
            time_python("import polars"),
        )


def rows(work):
    with patch.dict(os.environ, HACKTRACE_HOME=str(work / "labels-home")):
        yield from label_rows(work)
        shutil.rmtree(work / "labels-home")
        for size in (3_000, 30_000):
            path = esplora_file(work, size)
            yield Row(
                "`tx FILE`",
                f"{size:,} transactions",
                time_command("tx", path, "--json", repeat=2),
                time_call(lambda p=path: explain_file(p), repeat=2),
                "json and embit, addresses only",
                time_python(NAMING_SCRIPTS, path, repeat=1),
            )
    out = work / "simulated-chain"
    for size in (50_000, 500_000):
        arguments = "--out", out, "--transactions", size, "--thefts", 0, "--overwrite"
        yield Row(
            "`simulate chain`",
            f"{size:,} transactions",
            time_command("simulate", "chain", *arguments, repeat=1),
            time_call(lambda n=size: simulate_chain(out, transactions=n, overwrite=True), repeat=1),
            "one SHA-256 pass over its files",
            time_python(HASHING, out / "blocks"),
        )
    shutil.rmtree(out)
