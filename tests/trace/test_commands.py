from itertools import cycle, islice

import pytest

from benchmarks.accuracy_trace import measure
from hacktrace import build_index, open_index, simulate_chain
from hacktrace.simulate.styles import STYLES
from tests.cases import files_of
from tests.dask_cluster import dask_cluster
from tests.trace.chains import BTC, REST, address, labels_file


@pytest.fixture
def theft(chain, tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    (loot,) = chain.fund(("thief", 10 * BTC))
    deposit, rest = chain.spend([chain.move(loot)], ("deposit", 4 * BTC), ("rest", REST))
    chain.spend([deposit, *chain.strangers(9)], ("hot", REST))
    chain.move(chain.move(rest, "shop"), "other")
    chain.index(tmp_path / "index")
    labels_file(tmp_path, ("hot", "Kraken", "exchange"), ("other", "Bitstamp", "exchange"))
    return loot, deposit


TRACE = "--index", "index", "--labels", "labels.csv"


def test_trace_prints_the_documented_json_and_whole_addresses(run, theft):
    loot, deposit = theft
    found = run("trace", loot, *TRACE, "--out", "case", "--json").json
    assert sum(found["balance"].values()) == found["stolen"] == 10 * BTC
    expected = {"txid": deposit.txid, "vout": 0, "address": address("deposit"), "label": "Kraken"}
    assert found["deposits"][1].items() >= (expected | {"stolen": 4 * BTC}).items()
    assert "--overwrite" in run("trace", loot, *TRACE, "--out", "case").err
    text = run("trace", loot, *TRACE, "--out", "case", "--overwrite").out
    assert str(deposit) in text
    assert address("deposit") in text


def test_exit_statuses(run, theft):
    loot, _ = theft
    assert run("trace", loot, *TRACE, "--out", "a", "--max-hops", 1).status == 3
    assert run("trace", loot, "--out", "b").status == 2
    assert run("trace", loot, *TRACE, "--out", "b", "--scheduler", "tcp://127.0.0.1:1").status == 2
    outside = run("trace", "ab" * 32, *TRACE, "--out", "b")
    assert outside.status == 1
    assert "blocks 800000 to" in outside.err


def test_path_explains_a_lead_by_any_of_its_names(run, theft):
    loot, deposit = theft
    run("trace", loot, *TRACE, "--out", "case")
    for lead in (deposit, address("deposit"), "kraken"):
        (path,) = run("path", "case", lead, "--json").json["paths"]
        assert [hop["hops"] for hop in path] == [0, 1, 2]
        assert (path[0]["txid"], path[-1]["txid"]) == (loot.txid, deposit.txid)
    assert "sweeps it" in run("path", "case", deposit).out
    assert "does not reach" in run("path", "case", address("nobody")).err


def test_decide_uses_the_index_and_the_labels_of_the_trace_again(run, theft):
    run("trace", theft[0], *TRACE, "--out", "case")
    shop = address("shop")
    assert run("decide", "case", "stop", shop).status == 2
    stopped = run("decide", "case", "stop", shop, "--reason", "A known shop", "--json").json
    assert [each["label"] for each in stopped["deposits"]] == ["Kraken"]
    assert "A known shop" in run("decide", "case").out
    again = run("decide", "case", "withdraw", shop, "--json").json
    assert [each["label"] for each in again["deposits"]] == ["Bitstamp", "Kraken"]


def test_many_thefts_give_the_same_cases_here_and_on_a_cluster(run, theft, tmp_path):
    for name, seed in zip(("one", "two", "bad"), (*theft, "ab" * 32), strict=True):
        (tmp_path / f"{name}.txt").write_text(str(seed))
    command = "trace", "one.txt", "two.txt", "--each", *TRACE
    local = run(*command, "bad.txt", "--out", "local")
    assert local.status == 1
    assert "bad: There is no confirmed transaction" in local.err
    with dask_cluster(tmp_path) as cluster:
        found = run(*command, "--out", "dask", "--scheduler", cluster.address, "--json").json
    assert [case["stolen"] for case in found["cases"]] == [10 * BTC, 4 * BTC]
    for name in ("one", "two"):
        here, there = (files_of(tmp_path / out / name) for out in ("local", "dask"))
        assert here == there


def test_simulated_thefts_end_at_their_deposits(tmp_path):
    styles = [*islice(cycle(STYLES), 12)]
    chain = simulate_chain(tmp_path / "chain", transactions=40_000, thefts=styles, seed=0)
    build_index(chain.blocks_folder, tmp_path / "index")
    sums = measure(chain, open_index(tmp_path / "index"), tmp_path)
    assert sums["right"] >= 0.95 * sums["cashed out"] > 0
    assert sums["wrong"] <= 0.01 * sums["stolen"]


def test_a_long_script_is_shortened_for_people_and_whole_in_json(run, data, tmp_path):
    txid = "600dc0b2ee8edd2eae038e918d6c9b124e5c421e13654ed797893983a00dad7a"
    run("index", data / "small/20-long-script", "--index", tmp_path / "index")
    command = "trace", txid, "--index", tmp_path / "index", "--out", tmp_path / "c", "--overwrite"
    assert max(map(len, run(*command).out.split("Saved")[0].splitlines())) < 160
    assert "ac" * 3_900 in run(*command, "--json").out
