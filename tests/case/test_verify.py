import json
import os
import shutil
import subprocess
import sys

import polars as pl
import pytest

from hacktrace import Decision, StoreError, decide, open_case, read_trace, trace_theft, verify_case
from hacktrace.notices import CATALOGUE
from tests.cases import codes, files_of, forge, rewrite_manifest
from tests.trace.chains import BTC, REST, Chain, address, labels_file, labels_of

LABELS = [("hot", "Kraken", "exchange"), ("elsewhere", "A private lead", "exchange")]


def theft():
    chain = Chain()
    (loot,) = chain.fund(("thief", 10 * BTC))
    deposit, premix, rest = chain.spend([loot], ("d", BTC), ("m", 5_010_000), ("rest", REST))
    chain.spend([deposit, *chain.strangers(9)], ("hot", REST))
    chain.whirlpool(premix)
    last, _ = chain.spend([rest, *chain.strangers(1)], ("a", 3 * BTC), ("b", REST))
    return chain, loot, deposit, last


@pytest.fixture
def case(tmp_path):
    chain, loot, *_ = theft()
    trace_theft([str(loot)], chain.memory(), tmp_path / "case", labels=labels_of(tmp_path, *LABELS))
    return tmp_path / "case"


def last_row(column, value):
    is_last = pl.int_range(pl.len()) == pl.len() - 1
    return lambda t: t.with_columns(pl.when(is_last).then(value).otherwise(column).alias(column))


_, LOOT, DEPOSIT, LAST = theft()


def at_the_deposit(column, value):
    chosen = pl.when(fate="services").then(pl.lit(value)).otherwise(column)
    return lambda table: table.with_columns(chosen.alias(column))


TAMPERING = [
    ("evidence/outputs", last_row("value", pl.col("value") - 1), f"{LAST.txid}:1"),
    ("evidence/inputs", last_row("value", pl.col("value") + 1), LAST.txid),
    ("evidence/outputs", last_row("address", pl.lit(0)), LAST.txid),
    ("evidence/outputs", last_row("address", pl.lit(10**6)), LAST.txid),
    ("evidence/outputs", last_row("spender", pl.lit(0)), LAST.txid),
    ("evidence/outputs", last_row("spender", pl.lit(10**6)), LAST.txid),
    ("evidence/outputs", last_row("value", pl.lit(2**62)), LAST.txid),
    ("evidence/inputs", lambda t: t.with_columns(vout=10**9), DEPOSIT.txid),
    (
        "evidence/transactions",
        lambda t: t.with_columns(pl.col("txid").replace(LAST.txid, "0" * 64)),
        LAST.txid,
    ),
    ("evidence/transactions", lambda t: t.with_columns(pl.col("height").reverse()), "damaged"),
    ("evidence/transactions", lambda t: t.with_columns(pl.col("height") + 1), DEPOSIT.txid),
    ("evidence/transactions", lambda t: t.filter(pl.col("txid") != LAST.txid), "damaged"),
    (
        "evidence/transactions",
        lambda t: t.with_columns(coinjoin=pl.lit(None, pl.String)),
        "CoinJoin",
    ),
    (
        "evidence/addresses",
        lambda t: t.with_columns(pl.col("address").replace(address("d"), address("x"))),
        DEPOSIT.txid,
    ),
    ("evidence/labels", last_row("label", pl.lit("Binance")), "Kraken"),
    ("evidence/named", last_row("vout", pl.lit(7)), "damaged"),
    ("evidence/named", lambda t: t[[0] * 10**6], "rows"),
    ("result/amounts", last_row("haircut", pl.col("haircut") + 1), f"{LAST.txid}:1"),
    ("result/amounts", lambda t: t.head(-1), f"{LAST.txid}:1"),
    ("result/fees", last_row("fifo", pl.col("fifo") + 1), LAST.txid),
    ("result/seeds", last_row("output", pl.col("output") + 1), "no seed names it"),
    ("result/stops", at_the_deposit("service", "Binance"), "Binance"),
    ("result/stops", at_the_deposit("reason", "decision"), "not in the log"),
    ("result/stops", lambda t: t.filter(pl.col("fate") != "services"), DEPOSIT.txid),
    ("deposits", last_row("address", pl.lit(address("x"))), DEPOSIT.txid),
    ("transfers", last_row("amount", pl.col("amount") * 2), LAST.txid),
    ("nodes", last_row("label", pl.lit("Binance")), "Binance"),
]


@pytest.mark.parametrize("name, change, named", TAMPERING)
def test_verify_names_what_was_changed_even_under_a_forged_manifest(case, run, name, change, named):
    forge(case, f"{name}.parquet", change)
    outcome = run("verify", case)
    assert outcome.status == 1
    assert named in outcome.err


def rename_the_exchange(case):
    for name in ("result/stops", "deposits", "nodes", "transfers"):
        forge(
            case,
            f"{name}.parquet",
            lambda t: t.with_columns(pl.col(pl.String).replace("Kraken", "Forged")),
        )


def test_a_stop_needs_its_label_however_well_the_results_agree(case):
    rename_the_exchange(case)
    assert "unsupported_label" in codes(verify_case(case).differences)


def test_a_stop_needs_its_decision(case):
    decide(case, Decision("seized", str(LAST), "A warrant", "The police"))
    (case / "log.json").write_text("[]")
    rewrite_manifest(case)
    assert codes(verify_case(case).differences) == ["unsupported_decision"]


def test_a_forged_case_in_pending_is_never_read(case, run, tmp_path):
    genuine, forged = verify_case(case), shutil.copytree(case, tmp_path / "forged")
    rename_the_exchange(forged)
    shutil.copytree(forged, case / ".pending")
    assert verify_case(case) == genuine
    written = run("requests", case, "--out", tmp_path / "drafts", "--json").json
    assert [request["service"] for request in written["requests"]] == ["Kraken"]
    before = files_of(case)
    open_case(case).note("case", "The next change must not move it into place.")
    assert files_of(case, but=["log.json"]) == before


def test_a_genuine_case_in_pending_does_not_cover_for_a_forged_one(case, tmp_path):
    genuine = shutil.copytree(case, tmp_path / "genuine")
    rename_the_exchange(case)
    shutil.copytree(genuine, case / ".pending")
    found = verify_case(case)
    assert not found.verified
    assert found.manifest_sha256 != verify_case(genuine).manifest_sha256


def test_verify_passes_only_once_other_programs_see_the_verified_bytes(case, monkeypatch):
    before = files_of(case)
    shutil.copytree(case, case / ".pending")
    (case / "transfers.parquet").write_bytes(b"forged")

    def refuse(*_):
        raise PermissionError

    with monkeypatch.context() as read_only:
        read_only.setattr(os, "replace", refuse)
        assert codes(verify_case(case).differences) == ["file_not_in_place"]
    assert verify_case(case).verified
    assert files_of(case) == before


def test_no_rewording_fails_a_case_and_the_new_words_are_shown(case, monkeypatch):
    for code, sentence in CATALOGUE.items():
        monkeypatch.setitem(CATALOGUE, code, f"Reworded: {sentence}")
    found = verify_case(case)
    assert (found.differences, found.judged_otherwise) == ((), ())
    assert read_trace(case).deposits["detail"][0].startswith("Reworded: ")


def test_another_rule_fails_no_case_but_is_pointed_out(case, monkeypatch):
    monkeypatch.setattr("hacktrace.labels.verdict.TRUSTED_LEVEL", 101)
    found = verify_case(case)
    assert found.verified
    assert found.judged_otherwise[0].fields == {
        "subject": f"output {DEPOSIT}",
        "stored": "services, sweep, Kraken",
        "today": f"pooled, sweep, Possible service {address('hot')}",
    }


def test_verify_names_a_changed_missing_or_unreadable_file(case, run):
    assert run("verify", case, "--json").json["verified"]
    assert "Not checked" in run("verify", case).out
    result = json.loads((case / "trace.json").read_text())
    (case / "trace.json").write_text(json.dumps(result | {"stolen": 5}))
    (case / "deposits.parquet").unlink()
    (case / "transfers.parquet").write_bytes(b"PAR1")
    assert run("verify", case, "--json").status == 1
    found = {(each.code, each.fields["file"]) for each in verify_case(case).differences}
    assert found == {
        ("file_changed", "trace.json"),
        ("value_differs", "trace.json"),
        ("file_missing", "deposits.parquet"),
        ("file_changed", "transfers.parquet"),
        ("file_unreadable", "transfers.parquet"),
    }
    with pytest.raises(StoreError):
        read_trace(case)


def test_a_case_holds_only_the_labels_that_it_used(case):
    assert read_trace(case).labels["label"].to_list() == ["Kraken"]


def test_tracing_again_as_the_chain_grows_gives_the_fresh_case(tmp_path, case):
    chain, loot, _, last = theft()
    chain.move(last, "hot")
    trace_theft([str(loot)], chain.memory(), tmp_path / "b", labels=labels_of(tmp_path, *LABELS))
    open_case(case).refresh(chain.memory())
    assert files_of(case) == files_of(tmp_path / "b")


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
    assert files_of(tmp_path / "1") == files_of(tmp_path / "2")
