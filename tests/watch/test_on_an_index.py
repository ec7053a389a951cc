import shutil

import pytest

from hacktrace import build_index, open_index, simulate_chain, watch_cases
from tests.cases import files_of
from tests.esplora_server import EsploraServer, raw_blocks
from tests.remote.sources import FakeNode

pytestmark = pytest.mark.usefixtures("home")


@pytest.fixture(scope="module")
def truth(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched") / "chain"
    styles = ["steady_leak", "wait_then_burst"]
    return simulate_chain(folder, transactions=1500, thefts=styles, exits=8, labelled=1)


def theft_height(truth, tmp_path):
    build_index(truth.blocks_folder, tmp_path / "whole")
    seeds = [seed[:64] for theft in truth.thefts for seed in theft.seeds]
    return max(open_index(tmp_path / "whole").transaction(txid).block.height for txid in seeds)


def trace(run, truth, theft, index, out):
    options = "--index", index, "--labels", truth.labels_file, "--out", out, "--json"
    return run("trace", *theft.seeds, *options).json


def test_watching_two_cases_with_restarts_ends_as_fresh_traces(run, truth, tmp_path):
    index, first = tmp_path / "index", theft_height(truth, tmp_path)
    build_index(truth.blocks_folder, index, to_height=first)
    cases = [tmp_path / theft.name for theft in truth.thefts]
    deposits = {
        (case.name, deposit["txid"], deposit["vout"])
        for theft, case in zip(truth.thefts, cases, strict=True)
        for deposit in trace(run, truth, theft, index, case)["deposits"]
    }
    alerts = []
    for height in [*range(first + 1, truth.blocks, (truth.blocks - first) // 4), None]:
        build_index(truth.blocks_folder, index, to_height=height)
        alerts += run("watch", *cases, "--once", "--json").json["alerts"]
    retracted = {alert["retracts"] for alert in alerts}
    standing = [a for a in alerts if a["kind"] == "deposit" and a["id"] not in retracted]
    assert standing
    assert len({alert["id"] for alert in alerts}) == len(alerts)
    deposits |= {(alert["case"], alert["txid"], alert["vout"]) for alert in standing}
    for theft, case in zip(truth.thefts, cases, strict=True):
        fresh = trace(run, truth, theft, index, tmp_path / "fresh" / case.name)
        deposits ^= {(case.name, each["txid"], each["vout"]) for each in fresh["deposits"]}
        assert files_of(case) == files_of(tmp_path / "fresh" / case.name)
        assert run("verify", case).status == 0
    assert not deposits


def test_block_by_block_through_a_reorg_and_a_restart(run, data, tmp_path):
    raw = list(raw_blocks(data / "blocks/fork"))
    old, new = raw[:5], raw[:3] + raw[5:]
    index, case = tmp_path / "index", tmp_path / "case"
    with FakeNode(old[:2]) as node:

        def grow(chain):
            node.follow(chain)
            build_index(node.url, index)

        grow(old[:2])
        seed = open_index(index).txids([1])[0]
        assert run("trace", seed, "--index", index, "--out", case).status == 0
        rounds, alerts = watch_cases([case], open_index(index), every=0), []
        for length in 3, 4, 5, 5:
            grow(old[:length])
            alerts += next(rounds).alerts
        rounds.close()
        grow(new)
        alerts += [alert for found in watch_cases([case], once=True) for alert in found.alerts]
    assert run("trace", seed, "--index", index, "--out", tmp_path / "fresh/case").status == 0
    assert files_of(case) == files_of(tmp_path / "fresh/case")
    retracted = {alert.retracts for alert in alerts} - {None}
    assert retracted == {a.id for a in alerts if a.block_hash not in node.hashes and not a.retracts}
    assert retracted


def test_a_case_from_elsewhere_needs_its_index_named_once(run, truth, tmp_path):
    build_index(truth.blocks_folder, tmp_path / "index")
    trace(run, truth, truth.thefts[0], tmp_path / "index", tmp_path / "case")
    received = shutil.copytree(tmp_path / "case", tmp_path / "received")
    assert "with --index" in run("watch", received, "--once").err
    assert run("watch", received, "--once", "--index", tmp_path / "absent").status == 1
    assert (
        "labels that are not here"
        in run("watch", received, "--once", "--index", tmp_path / "index").err
    )
    assert run("watch", received, "--once").status == 0


def test_a_large_case_is_not_cut_down_to_a_servers_budget(run, truth, tmp_path, monkeypatch):
    build_index(truth.blocks_folder, tmp_path / "index")
    trace(run, truth, truth.thefts[0], tmp_path / "index", tmp_path / "case")
    monkeypatch.setattr("hacktrace.trace.utxo.engine_inputs.MAX_REMOTE_TRANSACTIONS", 3)
    with EsploraServer(network="regtest") as server:
        outcome = run("watch", tmp_path / "case", "--esplora", server.url)
    assert outcome.status == 1
    assert "cut down to 3" in outcome.err


def test_a_case_that_was_not_traced_is_refused(run, tmp_path):
    (tmp_path / "t.csv").write_text("time,from,to,amount\n2024-01-01,a,b,5\n")
    assert run("import", tmp_path / "t.csv", "--out", tmp_path / "case").status == 0
    outcome = run("watch", tmp_path / "case", "--once")
    assert outcome.status == 1
    assert "holds no trace" in outcome.err
