import json
import shutil

import pytest

from hacktrace import EsploraLedger, watch_cases
from hacktrace.bitcoin.addresses import address_of
from hacktrace.bitcoin.networks import MAINNET
from hacktrace.case import store
from hacktrace.case.sources import private_folder
from hacktrace.watch import watched
from tests.cases import files_of
from tests.esplora_server import EsploraServer, impatient  # noqa: F401
from tests.loopback import LoopbackServer, Reply
from tests.remote.coins import mint, pay, script

pytestmark = pytest.mark.usefixtures("impatient", "home")

THEFT = mint("thief")
SPLIT = pay([(THEFT, 0)], ("left", 60_000_000), ("right", 39_999_000))
RIVAL = pay([(THEFT, 0)], ("elsewhere", 99_990_000))
DEPOSIT = pay([(SPLIT, 0)], ("exchange", 59_999_000))


def address(name):
    return address_of(script(name), MAINNET)


class Watch:
    def __init__(self, run, server, folder):
        self.run, self.server, self.case = run, server, folder / "case"
        self.labels = folder / "labels.csv"
        self.labels.write_text(f"address,label,category\n{address('exchange')},Acme,exchange\n")
        self.trace(self.case)

    def trace(self, out, *options, seed=THEFT.txid):
        source = ["--esplora", self.server.url, "--labels", self.labels]
        assert self.run("trace", seed, *source, "--out", out, *options).status == 0
        return files_of(out)

    def once(self, *options):
        return self.run("watch", self.case, "--esplora", self.server.url, "--once", *options)

    def alerts(self, *options):
        return self.once("--json", *options).json["alerts"]

    def news(self):
        return brief(self.alerts())


def brief(alerts):
    return [(alert["kind"], alert["txid"], alert["confirmed"]) for alert in alerts]


@pytest.fixture
def server():
    with EsploraServer() as server:
        server.mine([THEFT])
        yield server


@pytest.fixture
def watch(run, server, tmp_path, home):
    return Watch(run, server, tmp_path)


def test_only_what_is_new_is_told(watch, server):
    assert "Nothing new" in watch.once().err
    block = server.mine([SPLIT])
    (moved,) = watch.alerts()
    assert moved["to"] == [address("left"), address("right")]
    assert (moved["stolen"], moved["block_hash"]) == (10**8, block.hash)
    server.mine()
    assert watch.news() == []
    server.mine([DEPOSIT])
    text = watch.once().out
    assert f"0.59999 BTC reached Acme at {address('exchange')} ({DEPOSIT.txid}:0)" in text
    assert "Cash-out got faster: 0.59999 BTC" in text
    assert watch.once().out == ""


def test_a_quiet_look_asks_only_about_what_is_unspent(watch, server):
    server.mine([SPLIT])
    watch.once()
    before = len(server.requests)
    watch.once()
    asked = [path.partition("/tx/")[2] for path in server.requests[before:] if "/tx/" in path]
    assert asked == [f"{SPLIT.txid}/outspends"]


def test_an_unconfirmed_spend_is_marked_and_then_confirmed(watch, server):
    server.mine([SPLIT])
    watch.once()
    server.broadcast(DEPOSIT)
    early = watch.alerts()
    assert brief(early) == [("moved", DEPOSIT.txid, False), ("deposit", DEPOSIT.txid, False)]
    assert all(alert["message"].startswith("Unconfirmed") for alert in early)
    assert (early[1]["label"], early[1]["stolen"]) == ("Acme", 59_999_000)
    assert watch.news() == []
    server.mine([DEPOSIT])
    late = watch.alerts()
    assert brief(late)[:2] == [("moved", DEPOSIT.txid, True), ("deposit", DEPOSIT.txid, True)]
    assert len({alert["id"] for alert in early + late}) == 5


@pytest.mark.parametrize("mined", [False, True])
def test_a_replaced_spend_is_retracted(watch, server, mined):
    server.broadcast(SPLIT)
    (first,) = watch.alerts()
    server.mine([RIVAL]) if mined else server.broadcast(RIVAL)
    retraction, second = watch.alerts()
    assert retraction["retracts"] == first["id"]
    assert f"replaced by {RIVAL.txid}" in retraction["message"]
    assert brief([second]) == [("moved", RIVAL.txid, mined)]


def test_a_spend_that_leaves_and_returns_gets_a_new_id(watch, server):
    server.broadcast(SPLIT)
    (first,) = watch.alerts()
    server.evict(SPLIT.txid)
    assert "left the mempool" in watch.alerts()[0]["message"]
    server.broadcast(SPLIT)
    (again,) = watch.alerts()
    assert again["message"] == first["message"]
    assert again["id"] != first["id"]


def test_a_reorg_retracts_and_the_case_ends_as_a_fresh_trace(watch, server, tmp_path):
    server.mine([SPLIT])
    server.mine([DEPOSIT])
    told = watch.alerts()
    server.reorg(2)
    for transactions in [], [RIVAL], []:
        server.mine(transactions)
    *retractions, moved = watch.alerts()
    assert {alert["retracts"] for alert in retractions} == {alert["id"] for alert in told}
    assert "a reorg replaced block 2" in retractions[0]["message"]
    assert moved["txid"] == RIVAL.txid
    assert files_of(watch.case) == watch.trace(tmp_path / "fresh/case")


def test_a_reorg_retracts_what_the_first_trace_showed(watch, server):
    server.mine([SPLIT])
    watch.trace(watch.case, "--overwrite")
    server.reorg(1)
    server.mine([RIVAL])
    assert watch.news() == [("retracted", SPLIT.txid, True), ("moved", RIVAL.txid, True)]


def test_ids_do_not_depend_on_when_one_looks(watch, server, tmp_path):
    copy = shutil.copytree(watch.case, tmp_path / "copy/case")
    stepwise = []
    for transaction in SPLIT, DEPOSIT:
        server.mine([transaction])
        stepwise += watch.alerts()
    watch.case = copy
    assert watch.alerts("--labels", watch.labels) == stepwise


def test_a_sweep_that_shows_the_deposit_address_is_told_as_that_deposit(watch, server):
    others = [mint(f"customer {n}", 10**7 + n) for n in range(30)]
    server.mine([SPLIT, *others])
    watch.once()
    spent = [(SPLIT, 1), *((each, 0) for each in others)]
    server.mine([pay(spent, ("exchange", 339_000_000))])
    deposit = watch.alerts()[0]
    assert (deposit["kind"], deposit["label"]) == ("deposit", "Acme")
    assert (deposit["address"], deposit["stolen"]) == (address("right"), 39_999_000)


def test_a_deposit_whose_label_is_withdrawn_is_retracted(watch, server):
    server.mine([SPLIT, DEPOSIT])
    (deposit,) = [alert for alert in watch.alerts() if alert["kind"] == "deposit"]
    watch.labels.write_text(f"address,label,category\n{address('other')},Acme,exchange\n")
    server.mine()
    retraction = watch.alerts()[0]
    assert retraction["retracts"] == deposit["id"]
    assert "now counts this output as unspent" in retraction["message"]


def test_a_new_payment_to_a_seed_address_is_told(watch, server):
    watch.trace(watch.case, "--overwrite", seed=address("thief"))
    server.mine([more := mint("thief", 5_000_000)])
    assert watch.news() == [("stolen", more.txid, True)]


def test_entering_a_coinjoin_is_told(watch, server):
    server.mine([ready := pay([(THEFT, 0)], ("pool", 50_000_000), ("rest", 49_999_000))])
    others = [mint(f"peer {n}", 50_000_000 + 1000 * n) for n in range(4)]
    server.mine(others)
    watch.once()
    mix = pay([(each, 0) for each in [ready, *others]], *((f"o{n}", 50_000_000) for n in range(5)))
    server.mine([mix])
    (alert,) = watch.alerts()
    assert alert["kind"] == "mixed"
    assert f"entered the CoinJoin {mix.txid}" in alert["message"]
    server.reorg(1)
    server.mine()
    assert f"a reorg undid {mix.txid}" in watch.alerts()[0]["message"]


@pytest.mark.parametrize("route", ["/outspends", "/blocks/tip", DEPOSIT.txid])
def test_a_failing_server_retracts_nothing_and_spoils_no_case(watch, server, route):
    server.mine([SPLIT])
    server.broadcast(pay([(SPLIT, 1)], ("later", 39_000_000)))
    watch.once()
    before = files_of(watch.case)
    server.mine([DEPOSIT])
    server.fail(route, "ban page")
    outcome = watch.once("--json")
    assert (outcome.status, outcome.json["alerts"]) == (3, [])
    assert "Not up to date" in outcome.err
    assert "Nothing new" not in outcome.err
    assert files_of(watch.case) == before
    server.recover()
    assert [kind for kind, *_ in watch.news()] == ["moved", "deposit", "pace"]


def test_a_server_that_lags_undoes_nothing(watch, server):
    server.mine([SPLIT])
    watch.once()
    server.reorg(1)
    outcome = watch.once()
    assert (outcome.status, outcome.out) == (3, "")
    assert "has only reached block 1" in outcome.err


def test_another_network_is_refused(watch, run):
    with EsploraServer(network="signet") as other:
        outcome = run("watch", watch.case, "--esplora", other.url, "--once")
    assert outcome.status == 1
    assert "traced on mainnet" in outcome.err


def test_a_theft_that_a_reorg_took_back_does_not_end_the_watch(watch, server):
    with EsploraLedger(server.url) as ledger:
        rounds = watch_cases([watch.case], ledger, every=0)
        next(rounds)
        server.reorg(1)
        server.mine()
        assert THEFT.txid in str(next(rounds).failures[0])
        server.mine([THEFT])
        assert [alert.kind for alert in next(rounds).alerts] == ["retracted", "stolen"]


def test_a_case_never_chooses_the_server(watch, server, run):
    before = len(server.requests)
    outcome = run("watch", watch.case, "--once")
    assert outcome.status == 1
    assert "--esplora" in outcome.err
    assert len(server.requests) == before


@pytest.mark.parametrize("step", range(1, 6))
def test_a_kill_at_any_write_loses_no_alert(watch, server, tmp_path, monkeypatch, step):
    server.mine([SPLIT])
    writes, log = iter(range(1, 99)), tmp_path / "alerts.jsonl"

    def dying(write):
        def wrapped(*arguments):
            if next(writes) == step:
                raise KeyboardInterrupt
            write(*arguments)

        return wrapped

    with monkeypatch.context() as patch:
        for module, name in ((watched, "save_state"), (store, "commit")):
            patch.setattr(module, name, dying(getattr(module, name)))
        killed = watch.once("--jsonl", log)
    assert killed.status == 130
    after = watch.once("--jsonl", log)
    assert SPLIT.txid in killed.out + after.out
    assert len({json.loads(line)["id"] for line in log.read_text().splitlines()}) == 1
    assert watch.news() == []


def test_a_webhook_that_is_down_gets_its_alerts_later(watch, server):
    received, statuses = [], [204, 404, 200, 200]

    def receive(path, headers, body):
        status = statuses.pop(0)
        received.extend([json.loads(body)] if status < 300 else [])
        return Reply(status)

    server.mine([SPLIT, pay([(SPLIT, 1)], ("a", 39_000_000)), pay([(SPLIT, 0)], ("b", 59_000_000))])
    with LoopbackServer(receive) as hook:
        first = watch.once("--json", "--webhook", f"{hook.origin}/secret-token")
        assert (first.status, len(received)) == (3, 1)
        assert "secret-token" not in first.err + first.out
        assert "still wait for a webhook" in watch.once().err
        assert watch.alerts("--webhook", f"{hook.origin}/corrected") == []
    assert received == first.json["alerts"]


def test_a_torn_line_does_not_spoil_the_next(watch, server, tmp_path):
    log = tmp_path / "alerts.jsonl"
    log.write_text('{"id": "torn')
    server.mine([SPLIT])
    alerts = watch.alerts("--jsonl", log)
    assert [json.loads(line) for line in log.read_text().splitlines()[1:]] == alerts


def test_rounds_go_on_through_an_outage_and_exclude_a_second_watcher(watch, server):
    with EsploraLedger(server.url) as ledger:
        rounds = watch_cases([watch.case], ledger, every=0)
        assert next(rounds).alerts == ()
        assert "already watching" in watch.once().err
        server.mine([SPLIT])
        server.fail("", "crash")
        assert len(next(rounds).failures) == 1
        server.recover()
        assert [alert.txid for alert in next(rounds).alerts] == [SPLIT.txid]
        rounds.close()
    assert watch.news() == [("moved", SPLIT.txid, True)], "the round was never acknowledged"


def test_blocks_that_a_decision_brought_in_are_still_told(watch, server, run):
    server.mine([SPLIT, pay([(SPLIT, 1)], ("onward", 39_000_000))])
    watch.once()
    server.mine([DEPOSIT])
    decision = ["stop", f"{SPLIT.txid}:1", "--reason", "a test", "--esplora", server.url]
    assert run("decide", watch.case, *decision, "--labels", watch.labels).status == 0
    assert watch.news()[:2] == [("moved", DEPOSIT.txid, True), ("deposit", DEPOSIT.txid, True)]


def test_an_older_copy_of_the_case_is_watched_afresh(watch, server, tmp_path):
    copy = shutil.copytree(watch.case, tmp_path / "copy")
    server.mine([SPLIT])
    first = watch.alerts()
    shutil.copytree(copy, watch.case, dirs_exist_ok=True)
    assert watch.alerts() == first


def test_a_damaged_record_says_what_to_do(watch):
    watch.once()
    (private_folder(watch.case) / "told.parquet").write_bytes(b"damaged")
    outcome = watch.once()
    assert outcome.status == 1
    assert "Delete it to watch on" in outcome.err
