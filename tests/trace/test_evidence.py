import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from hacktrace.case.load import load_subnetwork
from hacktrace.case.store import create_case, read_case_files
from hacktrace.case.tracing import read_trace, retrace, trace_theft
from hacktrace.errors import StoreError
from hacktrace.trace.model import Balance
from tests.trace.chains import BTC, REST, Chain, address, labels_file, labels_of

FORMAT_1 = Path(__file__).parent / "case-format-1"
LABELS = [("hot", "Kraken", "exchange"), ("elsewhere", "A private lead", "exchange")]


def theft():
    chain = Chain()
    (loot,) = chain.fund(("thief", 10 * BTC))
    deposit, premix, rest = chain.spend([loot], ("d", BTC), ("m", 5_010_000), ("rest", REST))
    chain.spend([deposit, *chain.strangers(4)], ("hot", REST))
    chain.whirlpool(premix)
    last, _ = chain.spend([rest, *chain.strangers(1)], ("a", 3 * BTC), ("b", REST))
    return chain, loot, deposit, last


@pytest.fixture
def case(tmp_path):
    chain, loot, *_ = theft()
    trace_theft([str(loot)], chain.memory(), tmp_path / "case", labels=labels_of(tmp_path, *LABELS))
    return tmp_path / "case"


def edit(case, name, change, *, forge_manifest):
    change(pl.read_parquet(case / name)).write_parquet(case / name)
    if forge_manifest:
        create_case(case, read_case_files(case, allow_altered=True).files, overwrite=True)


def last_row(column, value):
    is_last = pl.int_range(pl.len()) == pl.len() - 1
    return lambda t: t.with_columns(pl.when(is_last).then(value).otherwise(column).alias(column))


_, LOOT, DEPOSIT, LAST = theft()
TAMPERING = [
    ("evidence/outputs", last_row("value", pl.col("value") - 1), f"{LAST.txid}:1"),
    ("evidence/inputs", last_row("value", pl.col("value") + 1), LAST.txid),
    ("evidence/outputs", last_row("address", pl.lit(address("hot"))), LAST.txid),
    ("evidence/outputs", last_row("spent_by", pl.lit(LOOT.txid)), LAST.txid),
    ("evidence/outputs", last_row("value", pl.lit(2**62)), LAST.txid),
    ("evidence/inputs", lambda t: t.with_columns(spent_vout=10**9), DEPOSIT.txid),
    ("evidence/transactions", last_row("txid", pl.lit("0" * 64)), LAST.txid),
    ("evidence/transactions", last_row("height", pl.lit(5)), LAST.txid),
    ("evidence/transactions", lambda t: t.head(-1), LAST.txid),
    ("evidence/labels", last_row("label", pl.lit("Binance")), "Binance"),
    ("evidence/named", last_row("vout", pl.lit(7)), "damaged"),
    ("evidence/named", lambda t: t[[0] * 10**6], "rows"),
    ("outputs", last_row("stolen", pl.col("stolen") + 1), f"{LAST.txid}:1"),
    ("outputs", lambda t: t.head(-1), f"{LAST.txid}:1"),
    ("transfers", last_row("amount", pl.col("amount") * 2), LAST.txid),
    ("nodes", last_row("label", pl.lit("Binance")), "Binance"),
]


@pytest.mark.parametrize("name, change, named", TAMPERING)
def test_verify_names_what_was_changed_even_under_a_forged_manifest(case, run, name, change, named):
    edit(case, f"{name}.parquet", change, forge_manifest=True)
    outcome = run("verify", case)
    assert outcome.status == 1
    assert named in outcome.err


def test_verify_names_a_changed_missing_or_unreadable_file(case, run):
    assert run("verify", case, "--json").json["verified"]
    assert "Not checked" in run("verify", case).out
    result = json.loads((case / "trace.json").read_text())
    (case / "trace.json").write_text(json.dumps(result | {"stolen": 5}))
    (case / "spends.parquet").unlink()
    (case / "claims.parquet").write_bytes(b"PAR1")
    outcome = run("verify", case, "--json")
    found = " ".join(json.loads(outcome.out)["differences"])
    assert outcome.status == 1
    for words in ("stolen is 5", "spends.parquet is missing", "claims.parquet: it cannot be read"):
        assert words in found
    with pytest.raises(StoreError):
        read_trace(case)


def test_a_case_holds_only_the_labels_that_it_used(case):
    assert read_trace(case).labels["label"].to_list() == ["Kraken"]


def test_tracing_again_as_the_chain_grows_gives_the_fresh_case(tmp_path, case):
    chain, loot, _, last = theft()
    chain.move(last, "hot")
    trace_theft([str(loot)], chain.memory(), tmp_path / "b", labels=labels_of(tmp_path, *LABELS))
    _, files = retrace(read_case_files(case), chain.memory())
    assert files == read_case_files(tmp_path / "b").files


def test_the_same_inputs_give_the_same_bytes_in_any_process(tmp_path):
    chain, loot, *_ = theft()
    chain.index(tmp_path / "index")
    command = ["trace", str(loot), "--index", "index", "--labels", labels_file(tmp_path, *LABELS)]
    for name in "12":
        subprocess.run(
            [sys.executable, "-m", "hacktrace", *command, "--out", name],
            cwd=tmp_path,
            env=os.environ | {"PYTHONHASHSEED": name, "POLARS_MAX_THREADS": name},
            check=True,
            capture_output=True,
        )
    assert read_case_files(tmp_path / "1").files == read_case_files(tmp_path / "2").files


def test_a_case_of_format_1_still_opens_and_verifies(tmp_path, run):
    case = shutil.copytree(FORMAT_1, tmp_path / "case")
    trace = read_trace(case)
    assert trace.balance == Balance(894_988_100, BTC, 5_010_000, 0, 1_900, 0)
    assert trace.deposits["address", "label"].rows() == [(address("d"), "Kraken")]
    assert load_subnetwork(case).transfers.height == 8
    assert run("verify", case).status == 0
